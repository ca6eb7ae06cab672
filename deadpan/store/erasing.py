"""Taking what deleted posts said off the disk."""

from datetime import date, datetime

import polars as pl

from deadpan.errors import StoreUnavailable
from deadpan.store.identity import ROW
from deadpan.store.parquet import OUR_FILE
from deadpan.store.rewriting import rewrite_rows
from deadpan.store.schema import COLUMNS, ERASED, Role, names
from deadpan.store.table import ResultTable
from deadpan.store.view import visibility

# Long enough for any query or commit in flight; short enough to keep "within two days".
OLD_FILES_KEPT_HOURS = 12

# An earlier release that erased the row knew nothing of the later columns.
_HAS_CONTENT = pl.any_horizontal(
    pl.col("status").ne_missing(ERASED),
    *(pl.col(c.name).is_not_null() for c in COLUMNS if c.role is Role.CONTENT and c.since > 1),
)


def erase_deleted(table: ResultTable) -> tuple[int, int]:
    """Returns how many posts lost their content, and how many replies their parent's text."""
    table.refresh()
    found = visibility(table, table.rows().filter(kind="post"))
    if not len(found.deleted) and not len(found.orphans):
        return 0, 0
    is_deleted = ROW.is_in(found.deleted.implode()) & _HAS_CONTENT
    is_orphan = ROW.is_in(found.orphans.implode()) & pl.col("reply_to_text").is_not_null()
    posts, replies = set[str](), set[str]()

    def erase(rows: pl.DataFrame) -> pl.DataFrame:
        posts.update(rows.filter(is_deleted)["key"])
        replies.update(rows.filter(is_orphan)["key"])
        rows = rows.with_columns(_nulled(is_orphan, "reply_to_text"))
        status = pl.when(is_deleted).then(pl.lit(ERASED)).otherwise("status").alias("status")
        return rows.with_columns(_nulled(is_deleted, *names(Role.CONTENT)), status)

    rewrite_rows(table, "post", is_deleted | is_orphan, erase)
    return len(posts), len(replies)


def erase_raw(table: ResultTable, which: pl.Expr) -> None:
    test = (which & pl.col("raw").is_not_null()).fill_null(False)
    rewrite_rows(table, "rejected", test, lambda rows: rows.with_columns(_nulled(test, "raw")))


def expire_raw(table: ResultTable, last_day: date) -> None:
    """An unreadable record may be a post that was deleted since, and nothing can match them."""
    erase_raw(table, pl.col("processed_at").dt.date() <= last_day)


def remove_old_files(table: ResultTable, *, replaced_hours: int, stray_hours: int) -> None:
    """Those that a rewrite replaced, and those that were never committed, each past its age."""
    table.refresh()
    # `full` also lists what a crash left, and with that every file of the user's.
    for hours, full in ((replaced_hours, False), (stray_hours, True)):
        unused = table.delta.vacuum(hours, True, enforce_retention_duration=False, full=full)
        for name in filter(OUR_FILE.fullmatch, unused):
            table.files.delete(name)


def erase_old_versions(table: ResultTable) -> str | None:
    """A bucket with versioning keeps what is removed. Returns why that stays, if it does."""
    try:
        table.refresh()
        needed = {file.name for file in table.data_files()}
        created = (table.delta.metadata().created_time or 0) // 1000

        def may_erase(name: str, removed_at: datetime) -> bool:
            # Of a needed file, or of an earlier table's, the old version is the only copy.
            is_spent = name not in needed and removed_at.timestamp() >= created
            return is_spent and bool(OUR_FILE.fullmatch(name))

        table.files.erase_removed(may_erase)
    except StoreUnavailable as error:
        return (
            f"What was erased may remain in the bucket's old versions. {error} Allow "
            "s3:ListBucketVersions and s3:DeleteObjectVersion, then run `deadpan compact`."
        )
    return None


def _nulled(test: pl.Expr, *columns: str) -> pl.Expr:
    return pl.when(~test).then(pl.col(columns)).name.keep()
