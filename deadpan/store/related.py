"""The rows that bear on some posts, found without reading the whole table."""

from collections.abc import Sequence

import polars as pl

from deadpan.store import index
from deadpan.store.deletions import DELETION_COLUMNS
from deadpan.store.identity import ROW
from deadpan.store.log import DataFile
from deadpan.store.reader import TableReader

_COLUMNS = [*DELETION_COLUMNS, "repost_of", "reply_to", "quote_of", "reply_to_text"]
_COLUMNS += ["mentions", "watches", "status"]
_TEXT = pl.when(pl.col("platform").is_null()).then("text")  # Only there can it tell posts apart.
_KINDS = ("post", "delete")
_SPARE_NAMES = 1_000_000


class Related:
    """Holds the rows of small files, and those of large files that have been asked for by name.

    Files never change, so a later call reads only new files, and what new names lead to.
    """

    def __init__(self) -> None:
        self._table = ""

    def rows(self, table: TableReader, keys: pl.Series) -> tuple[pl.LazyFrame, pl.LazyFrame]:
        """Post rows and delete rows, among them all that decide how these keys show."""
        if table.id != self._table or len(self._asked) > _SPARE_NAMES + 10 * len(keys):
            self._asked, self._files = pl.Series(dtype=pl.UInt64), set[DataFile]()
            self._indexes: dict[DataFile, index.Index] = {}
            self._held = {kind: _read(table, []).collect() for kind in _KINDS}
        self._table = ""  # So that a failure halfway starts it over.
        self._follow_files(table)
        self._ask(table, index.hashes(keys.to_frame("key").lazy(), [index.BARE_KEY]))
        # Their references, then all names of what those led to, until nothing new is found.
        due = self._take("followed", pl.col("key").is_in(keys.implode()))
        names = index.hashes(due, [*index.OWN_NAMES, *index.REFERENCES])
        while len(names):
            self._ask(table, names)
            due = self._take("named", index.is_known_by("post", self._asked))
            names = index.hashes(due, index.OWN_NAMES)
        self._table = table.id
        return self._held["post"].lazy(), self._held["delete"].lazy().select(DELETION_COLUMNS)

    def _follow_files(self, table: TableReader) -> None:
        live = {file for file in table.data_files() if file.kind in _KINDS}
        if gone := self._files - live:
            ids = pl.DataFrame({"file": [file.name for file in gone]}).select(_FILE_ID).to_series()
            is_live = ~pl.col("file").is_in(ids.implode())
            self._held = {kind: rows.filter(is_live) for kind, rows in self._held.items()}
            self._indexes = {file: found for file, found in self._indexes.items() if file in live}
        new, self._files = live - self._files, live
        large = [file for file in new if index.is_large(file)]
        self._indexes |= {file: index.index_of(table.files, file) for file in large}
        for kind in _KINDS:
            small = [file for file in new if file.kind == kind and file not in self._indexes]
            self._hold(kind, _read(table, small).collect(engine="streaming"))
        self._fetch(table, large, self._asked)

    def _ask(self, table: TableReader, names: pl.Series) -> None:
        names = names.filter(~names.is_in(self._asked.implode()))
        self._fetch(table, list(self._indexes), names)
        self._asked = pl.concat([self._asked, names])

    def _fetch(self, table: TableReader, files: Sequence[DataFile], names: pl.Series) -> None:
        hit = [file for file in files if index.holds_any(self._indexes[file], names)]
        for kind in {file.kind for file in hit}:
            rows = _read(table, [file for file in hit if file.kind == kind], kind, names)
            held = self._held[kind].lazy()
            new = rows.join(held, on=["file", "row"], how="anti")
            self._hold(kind, new.collect(engine="streaming"))

    def _hold(self, kind: str, rows: pl.DataFrame) -> None:
        held = pl.concat([self._held[kind], rows])
        self._held[kind] = held.rechunk() if held.n_chunks() > 64 else held

    def _take(self, flag: str, test: pl.Expr) -> pl.LazyFrame:
        """The held posts that pass the test, each only once."""
        posts = self._held["post"]
        is_due = posts.select(~pl.col(flag) & test).to_series()
        self._held["post"] = posts.with_columns(pl.col(flag) | is_due)
        return posts.filter(is_due).lazy()


# The last part of a name is unique, and polars may spell the rest in its own way.
_FILE_ID = pl.col("file").str.slice(-52).str.split("/").list.last().hash()


def _read(
    table: TableReader, files: Sequence[DataFile], kind: str = "", names: pl.Series | None = None
) -> pl.LazyFrame:
    rows = table.files.scan([file.name for file in files], include_file_paths="file")
    rows = rows if names is None else rows.filter(index.is_known_by(kind, names))
    return rows.select(*_COLUMNS, _TEXT, ROW, _FILE_ID, followed=False, named=False)
