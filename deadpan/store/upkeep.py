"""Keeping a table small and its deleted posts off the disk."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from deadpan.errors import StreamError
from deadpan.store.checking import reading
from deadpan.store.erasing import (
    OLD_FILES_KEPT_HOURS,
    erase_deleted,
    erase_old_versions,
    expire_raw,
    remove_old_files,
)
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.location import Where
from deadpan.store.overlap import OldRunsLock, restore_dropped_columns
from deadpan.store.rewriting import merge_files
from deadpan.store.sieve import sift
from deadpan.store.table import ResultTable

RAW_KEPT = timedelta(days=7)


@dataclass(frozen=True)
class Upkeep:
    files_before: int
    files_after: int
    posts_erased: int
    versions_stay: str | None
    """Why the bucket may still hold what is deleted."""


def keep_up(
    folder: Where, *, erase: bool = True, at_once: bool = False, is_last: bool = False
) -> Upkeep:
    """Merge small files, erase deleted posts, and remove old files.

    `is_last` says that no later upkeep may come, so the files that this one replaces go now.
    `at_once` also spares no uncommitted file and no `raw`, so nobody may be using the table.
    """
    is_in_use = Heartbeat.read(folder) is not None
    if at_once and is_in_use:
        raise StreamError(f"A run is writing to {folder}. Stop it first, or drop --erase-now.")
    table, today = ResultTable(folder), datetime.now(UTC).date()
    files_before, erased = len(table.data_files()), (0, 0)
    with reading(folder):
        restore_dropped_columns(table)
        try:
            table.upgrade()
            merge_files(table)
            sift(table)
            if erase:
                expire_raw(table, today if at_once else today - RAW_KEPT)
                if any(erased := erase_deleted(table)):
                    sift(table)
        finally:  # On a disk too full for a rewrite, this is what makes room.
            stray_hours = 0 if at_once else OLD_FILES_KEPT_HOURS
            goes_now = is_last and (any(erased) or not is_in_use)
            remove_old_files(
                table, replaced_hours=0 if goes_now else stray_hours, stray_hours=stray_hours
            )
        table.delta.create_checkpoint()
        table.delta.cleanup_metadata()
    versions_stay = erase_old_versions(table)
    return Upkeep(files_before, len(table.data_files()), erased[0], versions_stay)


class HourlyUpkeep:
    """For a live run. It erases once a day, since that rewrites old files."""

    def __init__(self, folder: Where) -> None:
        self._folder, self._old_runs_lock = folder, OldRunsLock(folder)
        self._due = datetime.now(UTC) + timedelta(minutes=10)
        self._erased_on: date | None = None
        self.failure: str | None = None
        """Why the last one failed, until one succeeds."""

    def step(self) -> None:
        self._old_runs_lock.keep()
        now = datetime.now(UTC)
        if now < self._due:
            return
        self._due = now + timedelta(hours=1)
        try:
            done = keep_up(self._folder, erase=self._erased_on != now.date())
        except Exception as error:
            self.failure = str(error) if isinstance(error, StreamError) else f"Upkeep: {error!r}"
            raise
        self._erased_on, self.failure = now.date(), done.versions_stay
