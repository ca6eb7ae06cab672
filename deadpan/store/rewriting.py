"""Changing and merging stored files, beside a run that goes on writing."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import polars as pl
import pyarrow as pa

from deadpan.errors import StoreUnavailable
from deadpan.store.files import STATE_FOLDER, Busy
from deadpan.store.identity import FILE, ROW, file_ids
from deadpan.store.log import DataFile, Entry
from deadpan.store.parquet import batches, write_file
from deadpan.store.table import ResultTable

_TURN_SECONDS = 20
_FILE_BYTES = 64 << 20
_GROUP_ROWS = 50_000
_SMALL_FILE_ROWS = 1000

Change = Callable[[pl.DataFrame], pl.DataFrame]


class Survey:
    """Which rows pass a test, and which files hold them. It looks at each file once."""

    def __init__(self, table: ResultTable, kind: str, test: pl.Expr) -> None:
        self._table, self._kind, self._test = table, kind, test
        self._files: list[DataFile] = []
        self._found = self._look_at([])

    def rows(self) -> pl.DataFrame:
        """Their `file`, `row` and `processed_at`, as of the table's last `refresh`."""
        live, seen = self._table.data_files(self._kind), set(self._files)
        if live != self._files:
            kept = self._found.filter(pl.col("file").is_in(file_ids(live).implode()))
            new = self._look_at([file for file in live if file not in seen])
            self._files, self._found = live, pl.concat([kept, new], rechunk=True)
        return self._found

    def holders(self, rows: pl.Series | None = None) -> list[DataFile]:
        """The files of all those rows, or of some."""
        found = self.rows().filter(rows is None or pl.col("row").is_in(rows.implode()))
        holds = file_ids(self._files).is_in(found["file"].implode())
        return [file for file, does in zip(self._files, holds, strict=True) if does]

    def _look_at(self, files: Sequence[DataFile]) -> pl.DataFrame:
        rows = self._table.scan(files).filter(self._test)
        return rows.select(FILE, ROW, "processed_at").collect(engine="streaming")


def rewrite_rows(table: ResultTable, kind: str, test: pl.Expr, change: Change) -> None:
    """Apply `change` to each file in which a row passes `test`. None may pass it afterwards."""
    survey = Survey(table, kind, test)
    table.refresh()
    while survey.holders():
        with turn_to_rewrite(table, insist=True):
            replace_files(table, lambda: next(_lots(survey.holders()), []), change)


def merge_files(table: ResultTable) -> None:
    def still_live() -> list[DataFile]:
        return lot if set(lot) <= set(table.data_files()) else []

    for lot in _lots(table.data_files()):
        if len(lot) > 1:
            with turn_to_rewrite(table, insist=True):
                replace_files(table, still_live, lambda rows: rows, operation="OPTIMIZE")


def replace_files(
    table: ResultTable,
    choose: Callable[[], list[DataFile]],
    change: Change,
    shed: pl.Expr | None = None,
    operation: str = "UPDATE",
) -> None:
    """In one commit. Those that fit in one file become one."""
    chosen: list[DataFile] = []

    def plan() -> Entry | None:
        chosen[:] = choose()
        return Entry(operation, removed=[file.path for file in chosen]) if chosen else None

    def write(entry: Entry) -> None:
        for lot in _lots(chosen):
            entry.added += write_changed(table, lot, change, shed)

    table.transact(plan, write)


def write_changed(
    table: ResultTable, lot: Sequence[DataFile], change: Change, shed: pl.Expr | None = None
) -> Iterator[DataFile]:
    """Rows that pass `shed` leave a large file for small ones."""
    schema, kind, day = table.file_schema, lot[0].kind, lot[0].day
    empty = pl.DataFrame(schema.empty_table())
    leaving = [empty]

    def staying() -> Iterator[pa.Table]:
        for group in _row_groups(table, lot):
            rows = change(pl.concat([empty, *group], how="diagonal", rechunk=True))
            if shed is not None and len(rows) > _SMALL_FILE_ROWS:
                leaving.append(rows.filter(shed))
                rows = rows.remove(shed)
            yield rows.to_arrow()

    yield from write_file(table.files, kind, day, staying(), schema)
    for rows in pl.concat(leaving).sort("processed_at").iter_slices(_SMALL_FILE_ROWS):
        yield from write_file(table.files, kind, day, [rows.to_arrow()], schema)


def _row_groups(table: ResultTable, lot: Sequence[DataFile]) -> Iterator[list[pl.DataFrame]]:
    """The files' rows, as many at a time as compress well and fit in memory."""
    group: list[pl.DataFrame] = []
    rows = size = 0
    for file in lot:
        for batch in batches(table.files, file.name):
            group.append(pl.DataFrame(batch))
            rows, size = rows + len(batch), size + batch.nbytes
            if rows >= _GROUP_ROWS or size >= _FILE_BYTES:
                yield group
                group, rows, size = [], 0, 0
    yield group


def _lots(files: Sequence[DataFile]) -> Iterator[list[DataFile]]:
    """Neighbours of one kind and day, as many as fit in one file."""
    lot, room = list[DataFile](), _FILE_BYTES
    for file in sorted(files, key=lambda file: file.folder):
        if lot and (file.size > room or file.folder != lot[0].folder):
            yield lot
            lot, room = [], _FILE_BYTES
        lot.append(file)
        room -= file.size
    if lot:
        yield lot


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
                held.enter_context(table.files.lock(f"{STATE_FOLDER}/turn-to-rewrite.lock"))
                break
            except Busy:
                if time.monotonic() < deadline:
                    time.sleep(0.1)
                elif insist:
                    break
                else:
                    raise StoreUnavailable(f"Upkeep is rewriting {table.folder}.") from None
        yield
