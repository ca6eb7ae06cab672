"""Keeping a table small and its deleted posts off the disk."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import count
from time import sleep

from deltalake import CommitProperties, WriterProperties
from deltalake.exceptions import DeltaError

from deadpan.backoff import Backoff
from deadpan.errors import StreamError
from deadpan.store.checking import reading
from deadpan.store.erasing import OLD_FILES_KEPT_HOURS, erase_deleted, expire_raw, remove_old_files
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.location import Where
from deadpan.store.overlap import restore_dropped_columns
from deadpan.store.rewriting import turn_to_rewrite
from deadpan.store.sieve import sift
from deadpan.store.table import ResultTable

RAW_KEPT = timedelta(days=7)
_FILE_BYTES = 64 << 20
_MERGE_ATTEMPTS = 3


@dataclass(frozen=True)
class Upkeep:
    files_before: int
    files_after: int
    posts_erased: int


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
            _merge_files(table)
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
    return Upkeep(files_before, len(table.data_files()), erased[0])


def _merge_files(table: ResultTable) -> None:
    backoff = Backoff()
    for attempt in count(1):
        try:
            with turn_to_rewrite(table, insist=True):
                table.refresh()
                table.rows()  # It names a file that is cut short.
                table.delta.optimize.compact(
                    target_size=_FILE_BYTES,
                    max_concurrent_tasks=1,
                    writer_properties=WriterProperties(compression="ZSTD"),
                    # delta-rs takes longer over an attempt than a live writer, and so loses many.
                    commit_properties=CommitProperties(max_commit_retries=200),
                )
            table.refresh()
            return
        except (OSError, DeltaError):  # Another rewrite may have got in its way.
            if attempt == _MERGE_ATTEMPTS:
                raise
            sleep(backoff.failed())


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
