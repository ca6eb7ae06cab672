"""Changing stored rows beside a run that goes on writing."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate

import polars as pl
import pyarrow as pa

from deadpan.errors import StoreUnavailable
from deadpan.store.files import STATE_FOLDER, Busy, Files
from deadpan.store.log import DataFile, Entry
from deadpan.store.parquet import opened, write_file
from deadpan.store.schema import FILE_SCHEMA
from deadpan.store.table import ResultTable

_TURN_SECONDS = 20
_BYTES_AT_ONCE = 64 << 20
_BATCH_ROWS = 20_000
_SMALL_FILE_ROWS = 1000

Change = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class Holder:
    """A file, with the number and the times of its rows that pass a test."""

    file: DataFile
    count: int
    oldest: datetime
    newest: datetime


class Survey:
    """Which files hold rows that pass a test. It looks at each file once."""

    def __init__(self, table: ResultTable, kind: str, test: pl.Expr) -> None:
        self._table, self._kind, self._test = table, kind, test
        self._found: dict[DataFile, Holder | None] = {}

    def holders(self) -> list[Holder]:
        """As of the table's last `refresh`."""
        live = self._table.data_files(self._kind)
        found = self._look_at([file for file in live if file not in self._found])
        self._found = {file: self._found.get(file) or found.get(file) for file in live}
        return [holder for holder in self._found.values() if holder]

    def _look_at(self, files: Sequence[DataFile]) -> dict[DataFile, Holder]:
        if not files:
            return {}
        # The last part of a name is unique, and polars may spell the rest in its own way.
        named = {file.name.rpartition("/")[2]: file for file in files}
        time = pl.col("processed_at")
        found = (
            self._table.files.scan([file.name for file in files], include_file_paths="file")
            .filter(self._test)
            .group_by("file")
            .agg(pl.len(), oldest=time.min(), newest=time.max())
            .collect(engine="streaming")
        )
        holders = (Holder(named[uri.rpartition("/")[2]], *rest) for uri, *rest in found.rows())
        return {holder.file: holder for holder in holders}


def rewrite_rows(table: ResultTable, kind: str, test: pl.Expr, change: Change) -> None:
    """Apply `change` to each file in which a row passes `test`. None may pass it afterwards."""
    survey = Survey(table, kind, test)

    def next_files() -> list[DataFile]:
        files = [holder.file for holder in survey.holders()]
        before = accumulate((file.size for file in files), initial=0)
        return [file for file, size in zip(files, before, strict=False) if size < _BYTES_AT_ONCE]

    table.refresh()
    while survey.holders():
        with turn_to_rewrite(table, insist=True):
            replace_files(table, next_files, change)


def replace_files(
    table: ResultTable,
    choose: Callable[[], Sequence[DataFile]],
    change: Change,
    shed: pl.Expr | None = None,
) -> None:
    """In one commit. Rows that pass `shed` leave a large file for small ones."""
    chosen: list[DataFile] = []

    def plan() -> Entry | None:
        chosen[:] = choose()
        paths = [file.path for file in chosen]
        return Entry(datetime.now(UTC), removed=paths, is_append=False) if paths else None

    def write(entry: Entry) -> None:
        for file in chosen:
            _write_changed(table.files, entry, file, change, shed)

    table.transact(plan, write)


def _write_changed(
    files: Files, entry: Entry, source: DataFile, change: Change, shed: pl.Expr | None
) -> None:
    leaving: list[pl.DataFrame] = []
    with opened(files, source.name) as file:
        # Columns of a later release are carried along.
        unknown = [field for field in file.schema_arrow if field.name not in FILE_SCHEMA.names]
        schema = pa.schema([*FILE_SCHEMA, *unknown])
        empty = pl.DataFrame(schema.empty_table())

        def staying() -> Iterator[pa.Table]:
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                rows = change(pl.concat([empty, pl.DataFrame(batch)], how="diagonal"))
                if shed is not None and file.metadata.num_rows > _SMALL_FILE_ROWS:
                    leaving.append(rows.filter(shed))
                    rows = rows.remove(shed)
                yield rows.to_arrow()

        entry.added += write_file(files, source.kind, source.day, staying(), schema)
    for rows in pl.concat([empty, *leaving]).sort("processed_at").iter_slices(_SMALL_FILE_ROWS):
        entry.added += write_file(files, source.kind, source.day, [rows.to_arrow()], schema)


@contextmanager
def turn_to_rewrite(table: ResultTable, *, insist: bool) -> Iterator[None]:
    """Of two rewrites of one file the slower fails, so frequent short ones would starve a long one.

    Nothing depends on the lock to be correct. If its holder takes long, or is frozen, a caller
    that insists goes ahead without it.
    """
    deadline = time.monotonic() + _TURN_SECONDS
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(table.files.lock(f"{STATE_FOLDER}/rewriting.lock"))
                break
            except Busy:
                if time.monotonic() < deadline:
                    time.sleep(0.1)
                elif insist:
                    break
                else:
                    raise StoreUnavailable(f"Upkeep is rewriting {table.folder}.") from None
        yield
