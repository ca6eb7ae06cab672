"""A results folder as input: its current posts and its deletions, to be scored again."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from deadpan.errors import PictureUnavailable, StreamError
from deadpan.inputs.archives.disk import Meter
from deadpan.inputs.archives.folders import DiskFolder, Place
from deadpan.inputs.archives.record import Record
from deadpan.inputs.archives.unpacking import MEMBER_SEPARATOR, Entry, entries_of_file
from deadpan.inputs.formats import to_message
from deadpan.inputs.formats.times import time_or_none
from deadpan.records import PICTURES_FINE, Deletion, Item, Post
from deadpan.store.location import Where
from deadpan.store.parquet import opened
from deadpan.store.schema import FILE_SCHEMA
from deadpan.store.table import ResultTable
from deadpan.store.view import current_posts

_NO_ROWS = pl.DataFrame(FILE_SCHEMA.empty_table())
_VERSION = ["key", "processed_at"]
"""Together these tell a post's current row from its others."""


def stored_files(folder: Where) -> list[tuple[str, str, int]]:
    """The kind, name and size of each file of posts or deletions, in the order of writing."""
    return _listed(ResultTable(folder))


def _listed(table: ResultTable) -> list[tuple[str, str, int]]:
    return [(f.kind, f.name, f.size) for f in table.data_files() if f.kind != "rejected"]


def stored_records(folder: Where, image_root: Path | None, meter: Meter) -> Iterator[Record]:
    table = ResultTable(folder)
    # Only this list grows with the table. The posts themselves stream, file by file.
    shown = current_posts(table)
    has_parent = pl.col("reply_to_text").is_not_null().alias("has_parent")
    current = shown.select(*_VERSION, "watches", has_parent).collect().sort("processed_at")
    # All rows get one source, so a deletion must not carry an id that a spared post has too.
    deleted_ids = table.rows().filter(kind="delete").select("id")
    spared = shown.select("id").join(deleted_ids, on="id", how="semi").collect()["id"]
    is_spared = pl.col("id").is_in(spared.implode())
    unshared = pl.when(~is_spared.fill_null(False)).then(pl.col("id", "author")).name.keep()
    offset = 0
    with closing(_Origins(image_root)) as origins:
        for kind, name, size in _listed(table):
            with opened(table.files, name) as file:
                for batch in file.iter_batches(1000, use_threads=False):
                    rows = pl.concat([_NO_ROWS, pl.DataFrame(batch)], how="diagonal")
                    rows = _among(rows, current) if kind == "post" else rows.with_columns(unshared)
                    for row in rows.to_dicts():
                        offset += 1
                        item = _item(Post if kind == "post" else Deletion, row)
                        load = partial(origins.load_picture, row["source"], row["image_status"])
                        yield Record(
                            str(table.folder), offset, to_message(item), partial(list, [item]), load
                        )
                    meter.count_read(size * len(batch) // file.metadata.num_rows)


def _among(rows: pl.DataFrame, current: pl.DataFrame) -> pl.DataFrame:
    times, batch_times = current["processed_at"], rows["processed_at"]
    start = times.search_sorted(batch_times.sort().head(1), "left")[0]
    end = times.search_sorted(batch_times.sort().tail(1), "right")[0]
    rows = rows.drop("watches").join(current[start:end], on=_VERSION, maintain_order="left")
    return rows.with_columns(pl.when("has_parent").then("reply_to_text"))


def _item(kind: type[Post] | type[Deletion], row: dict[str, Any]) -> Item:
    values = {f.name: row[f.name] for f in fields(kind) if row.get(f.name) is not None}
    for name, value in values.items():
        if isinstance(value, list):
            values[name] = tuple(value)
        elif name.endswith("_at"):
            values[name] = time_or_none(value)
        elif name == "extra":
            values[name] = orjson.loads(value)
    if kind is Post and row["created_at"] and not values["created_at"]:
        values["extra"] = values.get("extra", {}) | {"created_at": row["created_at"].isoformat()}
    return kind(**values)


class _Origins:
    """Finds pictures in the archives that rows came from, keeping the latest one open."""

    def __init__(self, image_root: Path | None) -> None:
        self._image_root = image_root
        self._entries: Generator[Entry, None, None] | None = None
        self._entry: Entry | None = None
        self._archive = ""
        self._missing: set[str] = set()

    def load_picture(self, source: str | None, status: str | None, name: str) -> bytes:
        if status not in (*PICTURES_FINE, "skipped"):  # Asking twice must not undo a refusal.
            raise PictureUnavailable(status or "gone", "as when it was first scored")
        path = Path(source or "")
        if not path.is_absolute():  # Kafka or standard input.
            return self._place(None).load_picture(name)
        if path.is_file():
            return self._place(path.parent).load_picture(name)
        if not (self._entry and self._entry.source == source):
            self._entry = self._advance(str(path)) or self._reopen(str(path))
        if self._entry is None:
            raise PictureUnavailable("gone", f"{source} no longer exists")
        return self._entry.place.load_picture(name)

    def close(self) -> None:
        if self._entries:
            self._entries.close()

    def _place(self, root: Path | None) -> Place:
        return Place(DiskFolder(root, self._image_root), image_root=self._image_root)

    def _advance(self, source: str) -> Entry | None:
        same_archive = self._entry and source.startswith(self._archive)
        entries = self._entries if same_archive else None
        return next((entry for entry in entries or () if entry.source == source), None)

    def _reopen(self, source: str) -> Entry | None:
        self.close()
        parts = source.split(MEMBER_SEPARATOR)
        paths = (Path(MEMBER_SEPARATOR.join(parts[:end])) for end in range(1, len(parts)))
        if source in self._missing or not (path := next(filter(Path.is_file, paths), None)):
            return None
        self._archive = f"{path}{MEMBER_SEPARATOR}"
        meter = Meter(str(path), path.stat().st_size)
        self._entries = entries_of_file(path, self._place(path.parent), meter, is_member=False)
        with suppress(StreamError):
            for entry in self._entries:
                if entry.source == source:
                    return entry
        self._missing.add(source)
        return None
