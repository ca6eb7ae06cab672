"""Reading only those deletions that may concern a stored post.

A watch on Bluesky stores the whole network's deletions, since a replay may bring any of those
posts later. Upkeep saves the few that share a name with a stored post, and for each large file
the sorted hashes of its names. A query then reads such a file only if a newer post is named in it.

All of this is a cache beside the table: where it is missing or stale, more is read.
"""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import BaseModel

from deadpan.store.files import STATE_FOLDER
from deadpan.store.log import DataFile
from deadpan.store.table import ResultTable

LARGE_FILE_BYTES = 64 << 10

_FOLDER = f"{STATE_FOLDER}/deletions"
_SAVED = f"{_FOLDER}/matched.parquet"
_COLUMNS = ["key", "source", "platform", "id", "author", "created_at", "processed_at"]


def did(column: str) -> pl.Expr:
    """The account in a Bluesky id. A regular expression is several times slower."""
    path = pl.when(pl.col(column).str.starts_with("at://")).then(pl.col(column).str.slice(5))
    return path.str.slice(0, path.str.find("/", literal=True))


# Without its platform, a key is mostly the id again, which halves the hashes.
_BARE_KEY = pl.col("key").str.slice(pl.col("key").str.find(":", literal=True).fill_null(-1) + 1)
_AUTHOR = pl.col("author").str.to_lowercase()
_IDS = ("id", "repost_of", "reply_to")
_POST_NAMES = [_BARE_KEY, _AUTHOR, *map(pl.col, _IDS), *map(did, _IDS)]
_DELETION_NAMES = [_BARE_KEY, pl.coalesce("id", _AUTHOR)]


class _Sifted(BaseModel):
    """Which files of deletions were held against which files of posts."""

    table: str
    polars: str = pl.__version__
    """Its hashes differ between versions."""
    posts: set[str] = set()
    deletions: dict[str, int] = {}
    """With the number of each one's hashes."""


def relevant_deletions(table: ResultTable) -> pl.LazyFrame:
    """Every delete row that concerns a stored post, some twice, and some that concern none."""
    sifted, matched = _load(table)
    if not sifted.deletions:
        return table.rows().filter(kind="delete").select(_COLUMNS)
    files = table.data_files()
    return pl.concat([*matched, *_rows(table, _unsifted(table, files, sifted))])


def sift(table: ResultTable) -> None:
    """Bring the cache up to date."""
    files = table.data_files()
    large = [file for file in files if file.kind == "delete" and file.size >= LARGE_FILE_BYTES]
    if not large:
        return
    before, matched = _load(table)
    posts = [file for file in files if file.kind == "post"]
    after = _Sifted(table=table.id, posts={file.name for file in posts})
    after.deletions = {
        f.name: before.deletions[f.name] for f in large if f.name in before.deletions
    }
    if unsifted := [file for file in _unsifted(table, files, before) if file in large]:
        names = pl.Series(_hashes(table, posts, _POST_NAMES)).implode()
        is_named = pl.any_horizontal(name.hash().is_in(names) for name in _DELETION_NAMES)
        for file in unsifted:
            matched += [rows.filter(is_named) for rows in _rows(table, [file])]
            hashes = _hashes(table, [file], _DELETION_NAMES)
            table.files.write(_hashes_name(file), hashes.tobytes())
            after.deletions[file.name] = len(hashes)
    saved = io.BytesIO()
    rows = pl.concat(matched).unique().collect(engine="streaming")
    rows.write_parquet(saved, metadata={"sifted": after.model_dump_json()})
    table.files.write(_SAVED, saved.getvalue())
    stored = {f"{_FOLDER}/{name}" for name in table.files.children(_FOLDER)}
    table.files.discard(stored - {_SAVED, *map(_hashes_name, large)})


def _load(table: ResultTable) -> tuple[_Sifted, list[pl.LazyFrame]]:
    nothing: tuple[_Sifted, list[pl.LazyFrame]] = _Sifted(table=table.id), []
    if (saved := table.files.read(_SAVED)) is None:
        return nothing
    try:
        file = pq.ParquetFile(pa.BufferReader(saved))
        sifted = _Sifted.model_validate_json(file.metadata.metadata[b"sifted"])
        rows = pl.DataFrame(file.read(use_threads=False))
    except (OSError, ValueError):
        return nothing
    is_ours = (sifted.table, sifted.polars) == (table.id, pl.__version__)
    return (sifted, [rows.lazy()]) if is_ours else nothing


def _unsifted(table: ResultTable, files: Sequence[DataFile], sifted: _Sifted) -> list[DataFile]:
    """The files of deletions that are new, or that name a post which is."""
    new_posts = [file for file in files if file.kind == "post" and file.name not in sifted.posts]
    names = _hashes(table, new_posts if sifted.deletions else [], _POST_NAMES)

    def names_new_post(file: DataFile) -> bool:
        if not len(names):
            return False
        content = table.files.mapped(_hashes_name(file))
        if content is None or len(content) != sifted.deletions[file.name] * names.itemsize:
            return True
        hashes = np.frombuffer(content, np.uint64)
        return bool((hashes.take(hashes.searchsorted(names), mode="clip") == names).any())

    deletions = (file for file in files if file.kind == "delete")
    return [f for f in deletions if f.name not in sifted.deletions or names_new_post(f)]


def _rows(table: ResultTable, files: Sequence[DataFile]) -> list[pl.LazyFrame]:
    return [table.files.scan([file.name for file in files]).select(_COLUMNS)] if files else []


def _hashes(
    table: ResultTable, files: Sequence[DataFile], names: Sequence[pl.Expr]
) -> NDArray[np.uint64]:
    """Sorted, and each only once."""
    if not files:
        return np.empty(0, np.uint64)
    rows = table.files.scan([file.name for file in files])
    columns = {
        str(at): pl.when(name.is_not_null()).then(name.hash()) for at, name in enumerate(names)
    }
    hashed = rows.select(**columns).collect(engine="streaming")
    return pl.concat(column.drop_nulls() for column in hashed).unique().sort().to_numpy()


def _hashes_name(file: DataFile) -> str:
    return f"{_FOLDER}/{file.name.rpartition('/')[2]}.{pl.__version__}.hashes"
