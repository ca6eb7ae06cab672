"""Reading only those deletions that may concern a stored post.

A watch on Bluesky stores the whole network's deletions, since a replay may bring any of those
posts later. Upkeep saves the few that share a name with a stored post. A query then reads a large
file of deletions only if a newer post is named in it.

This is a cache beside the table: where it is missing or stale, more is read.
"""

import io
from contextlib import suppress

import polars as pl
import pyarrow as pa
from pydantic import BaseModel

from deadpan.store import index
from deadpan.store.deletions import DELETION_COLUMNS
from deadpan.store.log import DataFile
from deadpan.store.parquet import opened
from deadpan.store.reader import TableReader

_SAVED = f"{index.FOLDER}/deletions.{index.VERSION}"


class _Sifted(BaseModel):
    """Which files of deletions were held against which files of posts."""

    table: str
    posts: set[str] = set()
    deletions: set[str] = set()


def relevant_deletions(table: TableReader) -> pl.LazyFrame:
    """Every delete row that concerns a stored post, some twice, and some that concern none."""
    sifted, matched = _load(table)
    return pl.concat([*matched, table.scan(_unsifted(table, sifted)).select(DELETION_COLUMNS)])


def sift(table: TableReader) -> None:
    """Bring this cache and the files' indexes up to date."""
    large = [file for file in table.data_files() if index.is_large(file)]
    for file in large:
        index.index_of(table.files, file, save=True)
    if deletions := {file.name for file in large if file.kind == "delete"}:
        before, matched = _load(table)
        posts = [file.name for file in table.data_files("post")]
        if unsifted := [file.name for file in _unsifted(table, before) if file.name in deletions]:
            is_named = index.is_known_by("delete", _names(table, posts))
            matched.append(table.files.scan(unsifted).filter(is_named).select(DELETION_COLUMNS))
        after, saved = _Sifted(table=table.id, posts=set(posts), deletions=deletions), io.BytesIO()
        rows = pl.concat(matched).unique().collect(engine="streaming")
        rows.write_parquet(saved, metadata={"sifted": after.model_dump_json()})
        table.files.write(_SAVED, saved.getvalue())
    stored = {f"{index.FOLDER}/{name}" for name in table.files.children(index.FOLDER)}
    table.files.discard(stored - {_SAVED, *map(index.index_name, large)})


def _load(table: TableReader) -> tuple[_Sifted, list[pl.LazyFrame]]:
    with suppress(OSError, ValueError, pa.ArrowException), opened(table.files, _SAVED) as file:
        sifted = _Sifted.model_validate_json(file.metadata.metadata[b"sifted"])
        if sifted.table == table.id:
            return sifted, [pl.LazyFrame(file.read(use_threads=False))]
    return _Sifted(table=table.id), []


def _unsifted(table: TableReader, sifted: _Sifted) -> list[DataFile]:
    """The files of deletions that are new, or that name a post which is."""
    files = table.data_files("delete")
    posts = [file.name for file in table.data_files("post") if file.name not in sifted.posts]
    if not (posts and sifted.deletions):
        return [file for file in files if file.name not in sifted.deletions]
    names = _names(table, posts)
    return [
        file
        for file in files
        if file.name not in sifted.deletions
        or index.contains(index.index_of(table.files, file), names).any()
    ]


def _names(table: TableReader, posts: list[str]) -> index.Index:
    return index.hashes(table.files.scan(posts), [*index.OWN_NAMES, *index.REFERENCES])
