"""Taking posts out of the Parquet files, beside a run that goes on writing."""

import polars as pl
from pyarrow import ArrowInvalid

from deadpan.cli.forget.request import Plan
from deadpan.errors import StoreUnavailable, StreamError
from deadpan.store.checking import reading
from deadpan.store.erasing import (
    OLD_FILES_KEPT_HOURS,
    erase_deleted,
    erase_old_versions,
    erase_raw,
    remove_old_files,
)
from deadpan.store.identity import ROW, is_among
from deadpan.store.location import Where
from deadpan.store.overlap import restore_dropped_columns
from deadpan.store.parquet import opened
from deadpan.store.rewriting import rewrite_rows
from deadpan.store.sieve import sift
from deadpan.store.table import ResultTable


def forget(results: Where, plan: Plan) -> list[str]:
    """Hide the posts, then erase them. Returns the uncommitted files that still hold any."""
    table = ResultTable(results)
    table.append(plan.deletions)
    keys = {row["key"] for row in plan.deletions}
    has_key = is_among(pl.col("key"), pl.Series(list(keys), dtype=pl.String))
    is_meant = ROW.is_in(plan.posts["row"].implode()) | has_key
    try:
        with reading(results):
            restore_dropped_columns(table)
            erase_deleted(table)  # First, while the rows still tell which replies repeat them.
            rewrite_rows(table, "post", is_meant, lambda rows: rows.remove(is_meant))
            erase_raw(table, plan.traces)
            remove_old_files(table, replaced_hours=0, stray_hours=OLD_FILES_KEPT_HOURS)
            sift(table)
    except StoreUnavailable as error:
        raise StreamError(f"Not all is erased yet. Run this again. {error}") from None
    if versions_stay := erase_old_versions(table):
        raise StreamError(f"The posts are out of the table. {versions_stay}")
    strays = (file.name for file in table.unlisted_files("post"))
    return [table.files.uri(name) for name in strays if _holds(table, name, keys)]


def _holds(table: ResultTable, name: str, keys: set[str]) -> bool:
    try:
        with opened(table.files, name) as file:
            return not keys.isdisjoint(file.read(["key"], use_threads=False)["key"].to_pylist())
    except (OSError, ArrowInvalid):  # Gone, or still being written.
        return False
