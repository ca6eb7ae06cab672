"""The rows that bear on some posts, found without reading the whole table."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from deadpan.store import index
from deadpan.store.deletions import DELETION_COLUMNS
from deadpan.store.identity import FILE, ROW, file_ids
from deadpan.store.log import DataFile
from deadpan.store.reader import TableReader
from deadpan.store.schema import FILE_SCHEMA

_COLUMNS = [*DELETION_COLUMNS, "repost_of", "reply_to", "quote_of", "reply_to_text"]
_COLUMNS += ["mentions", "watches", "status"]
_TEXT = pl.when(pl.col("platform").is_null()).then("text")  # Only there can it tell posts apart.
_KINDS = ("post", "delete")
_SPARE_NAMES = 1_000_000
_MOST_CHUNKS = 64


class Related:
    """Holds the rows of small files, and those of large files that have been asked for by name.

    Files never change, so a later call reads only new files, and what new names lead to.
    """

    _table: str
    _asked: index.Index

    def __init__(self) -> None:
        self._forget_all()

    def rows(self, table: TableReader, keys: pl.Series) -> tuple[pl.LazyFrame, pl.LazyFrame]:
        """Post rows and delete rows, among them all that decide how these keys show."""
        if table.id != self._table or len(self._asked) > _SPARE_NAMES + 10 * len(keys):
            self._forget_all()
        self._table = ""  # So that a failure halfway starts it over.
        self._follow_files(table)
        names = index.hashes(keys.to_frame("key").lazy(), [index.BARE_KEY])
        self._ask(table, names)
        # What they refer to, then all names of what that led to, until nothing new is found.
        due = self._take("followed", names, [index.BARE_KEY])
        names = index.hashes(due, [*index.OWN_NAMES, *index.REFERENCES])
        while len(names):
            self._ask(table, names)
            due = self._take("named", self._asked, index.KNOWN_BY["post"])
            names = index.hashes(due, index.OWN_NAMES)
        self._table = table.id
        return self._held["post"].lazy(), self._held["delete"].lazy().select(DELETION_COLUMNS)

    def _forget_all(self) -> None:
        self._table = ""
        self._asked = np.empty(0, np.uint64)
        self._files: set[DataFile] = set()
        self._indexes: dict[DataFile, index.Index] = {}
        nothing = pl.DataFrame(FILE_SCHEMA.empty_table()).with_columns(file=pl.lit(""))
        self._held = dict.fromkeys(_KINDS, _needed(nothing.lazy()).collect())

    def _follow_files(self, table: TableReader) -> None:
        live = {file for file in table.data_files() if file.kind in _KINDS}
        if gone := self._files - live:
            is_live = ~pl.col("file").is_in(file_ids(gone).implode())
            self._held = {kind: rows.filter(is_live) for kind, rows in self._held.items()}
            self._indexes = {file: found for file, found in self._indexes.items() if file in live}
        new, self._files = live - self._files, live
        large = [file for file in new if index.is_large(file)]
        self._indexes |= {file: index.index_of(table.files, file) for file in large}
        self._hold(table, [file for file in new if file not in self._indexes], None)
        self._hold(table, large, self._asked)

    def _ask(self, table: TableReader, names: index.Index) -> None:
        if len(names := names[~index.contains(self._asked, names)]):
            self._hold(table, list(self._indexes), names)
            self._asked = np.insert(self._asked, self._asked.searchsorted(names), names)

    def _hold(
        self, table: TableReader, files: Sequence[DataFile], names: index.Index | None
    ) -> None:
        if names is not None:
            files = [file for file in files if index.contains(self._indexes[file], names).any()]
        for kind in {file.kind for file in files}:
            held, rows = self._held[kind], table.scan(file for file in files if file.kind == kind)
            rows = rows if names is None else rows.filter(index.is_known_by(kind, names))
            new = _needed(rows).collect(engine="streaming")
            again = held.select("file", "row").filter(pl.col("row").is_in(new["row"].implode()))
            held = pl.concat([held, new.join(again, on=again.columns, how="anti")])
            self._held[kind] = held.rechunk() if held.n_chunks() > _MOST_CHUNKS else held

    def _take(self, flag: str, names: index.Index, known_by: list[pl.Expr]) -> pl.LazyFrame:
        """The held posts that have one of the names, each only once."""
        posts = self._held["post"]
        waiting = posts.with_row_index("at").filter(~pl.col(flag))
        own = (waiting.select(name.hash()).to_series().to_numpy() for name in known_by)
        due = waiting.filter(np.logical_or.reduce([index.contains(names, each) for each in own]))
        self._held["post"] = posts.with_columns(posts[flag].clone().scatter(due["at"], True))
        return due.lazy()


def _needed(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(*_COLUMNS, _TEXT, ROW, FILE, followed=False, named=False)
