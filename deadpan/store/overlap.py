"""Undoing what a run of release 0.1 does to the later columns, while it shares a table with us.

To store a late explanation, it rewrites a file with only the columns that it knows. The replaced
file stays for hours, so the values are taken back from there.
"""

from datetime import UTC, datetime
from urllib.parse import unquote

import polars as pl

from deadpan.store.identity import ROW
from deadpan.store.log import MOST_FOLLOWED, Entry
from deadpan.store.rewriting import rewrite_rows
from deadpan.store.schema import COLUMNS, ERASED
from deadpan.store.table import ResultTable

_CHECKED = "columns-restored"
_LATER = [column.name for column in COLUMNS if column.since > 1]
_HAS_LATER = pl.any_horizontal(pl.col(_LATER).is_not_null())


def restore_dropped_columns(table: ResultTable) -> None:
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
        mark = Entry(datetime.now(UTC), positions={_CHECKED: last}, is_append=False)
        table.transact(lambda: mark)
