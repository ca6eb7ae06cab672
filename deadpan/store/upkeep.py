"""Keeping a table small and its deleted posts off the disk."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import polars as pl
from deltalake.exceptions import DeltaError

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.location import Where
from deadpan.store.rewriting import COMPRESSED, PATIENT, post_predicates, rewrite
from deadpan.store.schema import Role, names
from deadpan.store.sieve import sift
from deadpan.store.table import ResultTable, brief
from deadpan.store.view import deleted_posts

RAW_KEPT = timedelta(days=7)
# Long enough for any query or commit in flight; short enough to keep "within two days".
_OLD_FILES_KEPT_HOURS = 12
_FILE_BYTES = 64 << 20
# As we and delta-rs name data files, whole or half written. Any other file is the user's.
_UUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_OUR_FILE = re.compile(
    rf"kind=\w+/day=[\d-]+/({_UUID}|part-\d+-{_UUID}-c\d+(\.zstd|\.snappy)?)\.parquet"
    r"(\.[0-9a-f]{32}\.tmp|#\d+)?"
)

# An erased row keeps what says where it came from and why it is hidden.
_ERASED = dict.fromkeys(names(Role.CONTENT), "NULL") | {"status": "'erased'"}


@dataclass(frozen=True)
class Upkeep:
    files_before: int
    files_after: int
    posts_erased: int


def keep_up(folder: Where, *, erase: bool = True, at_once: bool = False) -> Upkeep:
    """Merge small files, erase the deleted posts of past days, and remove old files.

    `at_once` also erases today's and spares no old file, so nobody may be using the table.
    """
    if at_once and Heartbeat.read(folder):
        raise StreamError(f"A run is writing to {folder}. Stop it first, or drop --erase-now.")
    table, now = ResultTable(folder), datetime.now(UTC)
    table.upgrade()
    files_before, erased = len(table.data_files()), 0
    try:
        try:
            rewrite(table, lambda: _merge_files(table))
            table.refresh()
            sift(table)
            if erase:
                last_day = now.date() if at_once else now.date() - timedelta(days=1)
                erased = _erase_deleted_posts(table, last_day, now)
                _expire_raw(table, now.date() if at_once else now.date() - RAW_KEPT)
                table.refresh()
                sift(table)
        finally:  # On a disk too full for a rewrite, this is what makes room.
            _clean(table, 0 if at_once else _OLD_FILES_KEPT_HOURS)
    except (OSError, DeltaError, pl.exceptions.PolarsError) as error:
        raise StoreUnavailable(f"Upkeep of {folder} failed: {brief(error)}") from error
    return Upkeep(files_before, len(table.data_files()), erased)


def _clean(table: ResultTable, hours: int) -> None:
    table.refresh()
    # `full` also lists what a crash left uncommitted, and with that every file of the user's.
    unused = table.delta.vacuum(hours, dry_run=True, enforce_retention_duration=False, full=True)
    for name in filter(_OUR_FILE.fullmatch, unused):
        table.files.delete(name)
    table.delta.create_checkpoint()
    table.delta.cleanup_metadata()


def _merge_files(table: ResultTable) -> None:
    table.delta.optimize.compact(
        target_size=_FILE_BYTES,
        max_concurrent_tasks=1,
        writer_properties=COMPRESSED,
        commit_properties=PATIENT,
    )


def _erase_deleted_posts(table: ResultTable, last_day: date, now: datetime) -> int:
    deleted = (
        deleted_posts(table)
        .filter(pl.col("day") <= last_day, pl.col("status").ne_missing("erased"))
        .select("day", "key")
        .unique()
        .collect(engine="streaming")
    )
    for day, keys in deleted.group_by("day").agg("key").iter_rows():
        for predicate in post_predicates(day, keys, now):
            _update(table, _ERASED, predicate)
    return deleted["key"].n_unique()


def _expire_raw(table: ResultTable, last_day: date) -> None:
    """An unreadable record may be a post that was deleted since, and nothing can match them."""
    predicate = f"kind = 'rejected' AND day <= '{last_day}' AND raw IS NOT NULL"
    _update(table, {"raw": "NULL"}, predicate)


def _update(table: ResultTable, values: dict[str, str], predicate: str) -> None:
    rewrite(
        table,
        lambda: table.delta.update(
            values, predicate=predicate, writer_properties=COMPRESSED, commit_properties=PATIENT
        ),
    )


class HourlyUpkeep:
    """For a live run. It erases once a day, since that rewrites old files."""

    def __init__(self, folder: Where) -> None:
        self._folder = folder
        self._due = datetime.now(UTC) + timedelta(minutes=10)
        self._erased_on: date | None = None
        self.failure: str | None = None
        """Why the last one failed, until one succeeds."""

    def step(self) -> None:
        now = datetime.now(UTC)
        if now < self._due:
            return
        self._due = now + timedelta(hours=1)
        try:
            keep_up(self._folder, erase=self._erased_on != now.date())
        except Exception as error:
            self.failure = str(error) if isinstance(error, StreamError) else f"Upkeep: {error!r}"
            raise
        self._erased_on, self.failure = now.date(), None
