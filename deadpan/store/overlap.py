"""Guarding the later columns against a run of release 0.1 that shares a table with us.

To store a late explanation, such a run rewrites a file with only the columns that it knows.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from urllib.parse import unquote

import polars as pl

from deadpan.errors import StreamError
from deadpan.store.files import STATE_FOLDER
from deadpan.store.identity import ROW
from deadpan.store.location import Where
from deadpan.store.log import MOST_FOLLOWED, Entry
from deadpan.store.reader import TableReader
from deadpan.store.rewriting import rewrite_rows
from deadpan.store.schema import COLUMNS, ERASED
from deadpan.store.table import ResultTable

_CHECKED = "columns-restored"
_LATER = [column.name for column in COLUMNS if column.since > 1]
_HAS_LATER = pl.any_horizontal(pl.col(_LATER).is_not_null())


class OldRunsLock:
    """It needs this lock for that rewrite. So a live run holds it, and does all the explaining."""

    def __init__(self, folder: Where) -> None:
        self._folder, self._held = folder, ExitStack()
        self._is_safe: Callable[[], bool] = lambda: False

    def keep(self) -> None:
        """Call it again and again: another may hold it for now, and on S3 it can run out."""
        if not self._is_safe():
            self._held.close()
            with suppress(StreamError):
                table = TableReader(self._folder)
                lock = table.files.lock(f"{STATE_FOLDER}/rewriting.lock")
                is_old = table.format_version == 1
                self._is_safe = self._held.enter_context(lock) if is_old else lambda: True


def restore_dropped_columns(table: ResultTable) -> None:
    """For the times when no such run was up. The values are still in the replaced files."""
    if table.format_version > 1:
        return
    checked, last, replaced = table.position(_CHECKED) or 0, table.version, list[str]()
    for version in range(last, checked, -1):
        if (entry := Entry.read(table.files, version)) is None:
            break
        if entry.engine == "deadpan":  # Later releases add their format version.
            replaced += filter(table.files.stamp, map(unquote, entry.removed))
    before = table.files.scan(replaced).filter(_HAS_LATER).select(ROW, *_LATER).unique("row")
    if len(values := before.collect(engine="streaming")):
        is_kept = pl.col("status").ne_missing(ERASED)
        lacks = ROW.is_in(values["row"].implode()) & ~_HAS_LATER & is_kept

        def restore(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.with_columns(row=pl.when(lacks).then(ROW)).update(values, "row").drop("row")

        rewrite_rows(table, "post", lacks, restore)
    if last - checked > MOST_FOLLOWED:
        table.transact(lambda: Entry("UPDATE", positions={_CHECKED: last}))
