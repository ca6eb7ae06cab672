"""Committing to the Delta table that holds the results, and the only record of progress."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from deltalake import Schema
from deltalake.exceptions import DeltaError

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.store.creating import holds_table, start_table
from deadpan.store.files import MayHaveLanded, files_at
from deadpan.store.location import Where
from deadpan.store.log import Entry
from deadpan.store.parquet import write_file
from deadpan.store.reader import TableReader, brief
from deadpan.store.schema import Row, storable

CHECKPOINT_EVERY = 100
KAFKA_LANE = "kafka:"

_PLACE = ("partition", "offset", "key")
_MOST_RACES = 40
_RACING_SECONDS = 20
_UNCOMMITTED_AT_MOST = timedelta(minutes=10)


@dataclass(frozen=True)
class Span:
    """The rows that move a lane's stored position from `start` to `end`.

    A lane is an ordered stream, such as a Kafka partition. `start` is `None` when nothing
    was stored for it yet.
    """

    start: int | None
    end: int
    rows: Sequence[Row]


def read_before(topic: object, partition: object) -> str:
    """Names the position up to which a partition had rows at the last repair."""
    return f"read-before:{topic}:{partition}"


class ResultTable(TableReader):
    """Any number of handles may write at once."""

    def __init__(self, folder: Where) -> None:
        super().__init__(folder)
        self._in_doubt: list[tuple[int, Entry]] = []
        """Commits that reported failure, by the version that each may have become."""
        self._landed: dict[str, int] = {}
        """The positions that such commits did store, until the caller offers them again."""

    @classmethod
    def create(cls, folder: Where) -> Self:
        """Open the table in `folder` for writing, making it first if the folder is new or empty."""
        files = files_at(folder)
        is_new = not holds_table(files)
        files.probe()
        if is_new:
            start_table(files)
        table = cls(folder)
        table.upgrade()
        return table

    @classmethod
    def probe_location(cls, folder: Where) -> None:
        """Raise unless a run could store results there. It makes no table, and leaves nothing."""
        files = files_at(folder)
        if holds_table(files):
            cls(folder)
        files.probe()

    def refresh(self) -> None:
        super().refresh()
        self._settle_doubts()

    def upgrade(self) -> None:
        """Add the columns that an earlier release's table lacks.

        Its format version stays, since a run of that release would stop on seeing a later one.
        That run's merging goes by the table's columns, and so keeps the new ones.
        """
        failure = None
        for _ in range(_MOST_RACES):
            if not self._missing_columns:
                return
            try:
                self.delta.alter.add_columns(Schema.from_arrow(self._missing_columns).fields)
            except (OSError, DeltaError) as error:  # Another writer may have added them.
                failure = brief(error)
            self.refresh()
        raise StoreUnavailable(f"Cannot add new columns to {self.folder}: {failure}")

    def commit(self, spans: Mapping[str, Span]) -> set[str]:
        """Store rows and their lanes' new positions in one log entry. Returns the refused lanes.

        A lane is refused when its stored position is not its span's start: someone else has
        stored those records, so the caller drops its work and goes on from `position`.

        After `StoreUnavailable`, offer the same spans again. If they were stored after all,
        they are neither stored twice nor refused.
        """

        def plan() -> Entry | None:
            due = {lane: s.end for lane, s in spans.items() if self.position(lane) == s.start}
            return Entry("WRITE", positions=due) if due else None

        def write(entry: Entry) -> None:
            unstored = (self._unstored(lane, spans[lane]) for lane in entry.positions)
            self._write(entry, [row for rows in unstored for row in rows])

        stored = self.transact(plan, write)
        landed = {lane for lane, span in spans.items() if self._landed.pop(lane, None) == span.end}
        return set(spans) - set(stored.positions if stored else ()) - landed

    def append(self, rows: Sequence[Row]) -> None:
        """Store rows that belong to no lane. Repeating it after an error may store them twice."""
        if rows:
            self.transact(lambda: Entry("WRITE"), lambda entry: self._write(entry, rows))

    def transact(
        self, plan: Callable[[], Entry | None], write: Callable[[Entry], None] = lambda _: None
    ) -> Entry | None:
        """Commit the entry that `plan` makes of the latest version, with files from `write`.

        An entry takes the number after the version that `plan` saw, or else is planned again.
        """
        self.upgrade()
        entry: Entry | None = None
        try:
            for _ in self._races():
                self.refresh()
                if (wanted := plan()) is None:
                    break
                if entry is None or not self._still_serves(entry, wanted):
                    self._discard(entry)
                    write(entry := wanted)
                offered, entry = entry, None
                if self.try_commit(offered):
                    return offered
                entry = offered
        finally:
            self._discard(entry)
        return None

    def try_commit(self, entry: Entry) -> bool:
        """Make this the next entry, unless anything was committed since `refresh`.

        If it raises, the entry's files are taken care of.
        """
        version = self.version + 1
        try:
            if not self._log.append(entry):
                return False
        except MayHaveLanded:
            self._in_doubt.append((version, entry))
            raise
        except StreamError:
            self._discard(entry)
            raise
        self._note(entry)
        with suppress(StoreUnavailable, OSError, DeltaError):  # The commit stands without these.
            self._settle_doubts()
            if version % CHECKPOINT_EVERY == 0:
                self.delta.create_checkpoint()
        return True

    def _races(self) -> Iterator[None]:
        """Paces the attempts at one commit, and raises when there have been too many."""
        yield  # The first may take long, since it writes the files.
        deadline = time.monotonic() + _RACING_SECONDS
        for attempt in range(2, _MOST_RACES + 1):
            time.sleep(random.uniform(0, 0.005 * attempt))
            yield
            if time.monotonic() > deadline:
                break
        raise StoreUnavailable(f"Other writers to {self.folder} won {attempt} commits in a row.")

    def _still_serves(self, entry: Entry, wanted: Entry) -> bool:
        """Whether an entry that lost a race can be offered again. Upkeep removes old strays."""
        return (
            (entry.positions, entry.removed) == (wanted.positions, wanted.removed)
            and datetime.now(UTC) - entry.at < _UNCOMMITTED_AT_MOST
            and all(self.files.stamp(file.name) for file in entry.added)
        )

    def _discard(self, entry: Entry | None) -> None:
        self.files.discard(file.name for file in (entry.added if entry else ()))

    def _unstored(self, lane: str, span: Span) -> Sequence[Row]:
        """Of records that Kafka gives again after a repair, only the lost ones are stored."""
        if not (span.rows and lane.startswith(KAFKA_LANE)):
            return span.rows
        source, partition = (span.rows[0].get(name) for name in ("source", "partition"))
        if (span.start or 0) >= (self.position(read_before(source, partition)) or 0):
            return span.rows
        import polars as pl

        nearby = self.rows().filter(pl.col("offset").is_between(span.start or 0, span.end))
        stored = set(nearby.select(_PLACE).collect().rows())
        return [row for row in span.rows if tuple(map(row.get, _PLACE)) not in stored]

    def _write(self, entry: Entry, rows: Sequence[Row]) -> None:
        by_kind = defaultdict(list)
        for order, row in enumerate(rows):
            # Distinct times keep two versions of a post in order within one commit.
            at = entry.at + timedelta(microseconds=order)
            by_kind[row["kind"]].append(row | {"processed_at": at})
        for kind, group in by_kind.items():
            for stored_kind, part in storable(kind, group).items():
                entry.added += write_file(self.files, stored_kind, entry.at.date(), [part])

    def _settle_doubts(self) -> None:
        """A request may land long after it failed, so its files stay until its number is taken."""
        for doubt in [doubt for doubt in self._in_doubt if doubt[0] <= self.version]:
            version, ours = doubt
            stored = Entry.read(self.files, version)
            if stored and stored.id != ours.id:
                self._discard(ours)
            elif stored:
                # An entry under a number that upkeep had freed is no part of the table.
                self._landed |= {
                    lane: end for lane, end in ours.positions.items() if self.position(lane) == end
                }
            self._in_doubt.remove(doubt)
