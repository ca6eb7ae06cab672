"""The Delta table that holds the results, and with them the only record of progress."""

import random
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeVar

import orjson
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, Schema
from deltalake.exceptions import CommitFailedError, DeltaError

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.store.files import Files, MayHaveLanded
from deadpan.store.location import Location, Where
from deadpan.store.log import LOG_FOLDER, DataFile, Entry, Log, entry_name
from deadpan.store.parquet import STATISTICS, write_file
from deadpan.store.schema import (
    FILE_SCHEMA,
    FORMAT_PROPERTY,
    FORMAT_VERSION,
    PARTITIONS,
    SCHEMA,
    Row,
)

if TYPE_CHECKING:
    import polars as pl

CHECKPOINT_EVERY = 100

_PROPERTIES = {
    FORMAT_PROPERTY: str(FORMAT_VERSION),
    "delta.dataSkippingStatsColumns": ",".join(STATISTICS),
    "delta.deletedFileRetentionDuration": "interval 1 days",
    "delta.logRetentionDuration": "interval 1 days",
}
_MOST_RACES = 40
_RACING_SECONDS = 20
_UNCOMMITTED_AT_MOST = timedelta(minutes=10)
_LOOK_BACK = 20

T = TypeVar("T")


@dataclass(frozen=True)
class Span:
    """The rows that move a lane's stored position from `start` to `end`.

    A lane is an ordered stream, such as a Kafka partition. `start` is `None` when nothing
    was stored for it yet.
    """

    start: int | None
    end: int
    rows: Sequence[Row]


class ResultTable:
    """One handle on the table. It is not thread-safe; any number of handles may write at once.

    A store that is full or out of reach raises `StoreUnavailable`, and the handle stays usable.
    """

    def __init__(self, folder: Where) -> None:
        self.files = Files.at(folder)
        self.folder = self.files.location
        if not self.files.has_folder(LOG_FOLDER):
            raise StreamError(
                f"{self.folder} holds no results. `deadpan run` and `deadpan replay` write them."
            )
        self.id = ""
        self._delta: DeltaTable | None = None
        self._options: dict[str, str] | None = None
        self._in_doubt: list[tuple[int, Entry]] = []
        """Commits that reported failure, by the version that each may have become."""
        self._landed: dict[str, int] = {}
        """The positions that such commits did store, until the caller offers them again."""
        self._last_commit_at: datetime | None = None
        self._looked_back = False
        self._start_over()

    @classmethod
    def create(cls, folder: Where) -> "ResultTable":
        """Open the table in `folder`, making it first if the folder is new or empty."""
        files = Files.at(folder)
        if not _holds_table(files):
            files.probe()
            try:
                if files.location.is_local:
                    files.location.path.mkdir(parents=True, exist_ok=True)
                files.create(entry_name(0), _first_entry())  # Unless another launcher is first.
            except (OSError, DeltaError) as error:
                raise StoreUnavailable(
                    f"Cannot create results in {folder}: {brief(error)}"
                ) from None
        table = cls(folder)
        table.upgrade()
        return table

    @staticmethod
    def exists(folder: Where) -> bool:
        return Files.at(folder).has_folder(LOG_FOLDER)

    @classmethod
    def probe_location(cls, folder: Where) -> None:
        """Raise unless a run could store results there. It makes no table, and leaves nothing."""
        files = Files.at(folder)
        if _holds_table(files):
            cls(folder)
        files.probe()

    def probe(self) -> None:
        """Raise unless the table can be read and written. It leaves nothing."""
        self.refresh()
        self.files.probe()

    @property
    def version(self) -> int:
        """As of the last `refresh` or `commit`, like everything else that a handle tells."""
        return self._log.version

    @property
    def delta(self) -> DeltaTable:
        """delta-rs's handle, at `version` or later. Bringing it up to date lists the log."""
        if self._options != self.files.delta_options():
            self._delta = None
        if self._delta is not None and self._delta.version() < self.version:
            try:
                self._delta.update_incremental()
            except (OSError, DeltaError):  # The log may be cleaned up past its version.
                self._delta = None
        if self._delta is None:
            self._delta = self._load()
        return self._delta

    @property
    def last_commit_at(self) -> datetime | None:
        """When rows or positions were last stored. Upkeep and other rewrites do not count."""
        if self._last_commit_at is None and not self._looked_back:
            self._last_commit_at, self._looked_back = self._find_last_commit(), True
        return self._last_commit_at

    def refresh(self) -> None:
        if (entries := self._log.advance()) is None:
            self._start_over()
        for entry in entries or ():
            self._note(entry)
        self._settle_doubts()

    def position(self, lane: str) -> int | None:
        """The lane's stored position as of the last `refresh` or `commit`."""
        if lane not in self._positions:
            self._positions[lane] = self._ask(lambda delta: delta.transaction_version(lane))
        return self._positions[lane]

    def rows(self) -> "pl.LazyFrame":
        """Every stored row, with today's columns whichever release made the table."""
        import polars as pl

        rows = self.files.scan_table(self.delta)
        if missing := self._missing_columns():
            types = pl.Schema(missing).items()
            rows = rows.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in types)
        return rows.select(SCHEMA.names)

    def upgrade(self) -> None:
        """Add the columns that an earlier release's table lacks.

        Its format version stays, since a run of that release would stop on seeing a later one.
        That run's merging goes by the table's columns, and so keeps the new ones.
        """
        for _ in self.races():
            if not (missing := self._missing_columns()):
                return
            try:
                self._load().alter.add_columns(Schema.from_arrow(missing).fields)
            except CommitFailedError:
                pass
            except (OSError, DeltaError) as error:
                self.refresh()
                if self._missing_columns():  # Or another writer has added them.
                    raise StoreUnavailable(
                        f"Cannot upgrade {self.folder}: {brief(error)}"
                    ) from None
            self.refresh()

    def _missing_columns(self) -> pa.Schema:
        return pa.schema(field for field in SCHEMA if field.name not in self._columns)

    def data_files(self) -> list[DataFile]:
        """In the order of their oldest rows."""
        actions = self._add_actions()
        if not len(actions):
            return []
        times = actions["min.processed_at"]
        order = pc.sort_indices(
            pa.table({"time": times, "path": actions["path"].cast(pa.string())}),
            [("time", "ascending"), ("path", "ascending")],
        ).to_pylist()
        columns = actions.select(["path", "partition.kind", "partition.day", "size_bytes"])
        rows = columns.to_pylist()
        return [DataFile(*rows[at].values()) for at in order]

    def commit(self, spans: Mapping[str, Span]) -> set[str]:
        """Store rows and their lanes' new positions in one log entry. Returns the refused lanes.

        A lane is refused when its stored position is not its span's start: someone else has
        stored those records, so the caller drops its work and goes on from `position`.

        After `StoreUnavailable`, offer the same spans again. If they were stored after all,
        they are neither stored twice nor refused.
        """
        return self._commit(spans, [])

    def append(self, rows: Sequence[Row]) -> None:
        """Store rows that belong to no lane. Repeating it after an error may store them twice."""
        self._commit({}, rows)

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
            self.discard(entry)
            raise
        self._note(entry)
        with suppress(StoreUnavailable, OSError, DeltaError):  # The commit stands without these.
            self._settle_doubts()
            if version % CHECKPOINT_EVERY == 0:
                self._load().create_checkpoint()
        return True

    def can_offer_again(self, entry: Entry) -> bool:
        """Whether an entry that lost a race still has its files. Upkeep removes old strays."""
        is_recent = entry.at is not None and datetime.now(UTC) - entry.at < _UNCOMMITTED_AT_MOST
        return is_recent and all(self.files.stamp(file.name) for file in entry.added)

    def discard(self, entry: Entry | None) -> None:
        """Remove the files of an entry that will never be committed."""
        self.files.discard(file.name for file in (entry.added if entry else ()))

    def races(self) -> Iterator[None]:
        """Paces the attempts at one commit, and raises when there have been too many."""
        deadline = time.monotonic() + _RACING_SECONDS
        for attempt in range(1, _MOST_RACES + 1):
            yield
            time.sleep(random.uniform(0, 0.005 * attempt))
            if attempt > 1 and time.monotonic() > deadline:
                break
        raise StoreUnavailable(f"Other writers to {self.folder} won {attempt} commits in a row.")

    def _commit(self, spans: Mapping[str, Span], laneless: Sequence[Row]) -> set[str]:
        entry: Entry | None = None
        self.upgrade()
        try:
            for _ in self.races():
                # A commit takes the number after the entry that this check saw, or fails.
                self.refresh()
                due = {lane: s for lane, s in spans.items() if self.position(lane) == s.start}
                ends = {lane: span.end for lane, span in due.items()}
                if entry and not (entry.positions == ends and self.can_offer_again(entry)):
                    self.discard(entry)
                    entry = None
                if not due and not laneless:
                    break
                if entry is None:
                    now = datetime.now(UTC)
                    entry = Entry(now, positions=ends)
                    self._write(entry, now, [*laneless, *(r for s in due.values() for r in s.rows)])
                offered, entry = entry, None
                if self.try_commit(offered):
                    break
                entry = offered
        finally:
            self.discard(entry)
        landed = {lane for lane, span in spans.items() if self._landed.pop(lane, None) == span.end}
        return set(spans) - set(due) - landed

    def _write(self, entry: Entry, now: datetime, rows: Sequence[Row]) -> None:
        by_kind = defaultdict(list)
        for order, row in enumerate(rows):
            # Distinct times keep two versions of a post in order within one commit.
            by_kind[row["kind"]].append(row | {"processed_at": now + timedelta(microseconds=order)})
        for kind, group in by_kind.items():
            table = pa.Table.from_pylist(group, FILE_SCHEMA)
            entry.added += write_file(self.files, kind, now.date(), [table])

    def _note(self, entry: Entry) -> None:
        self._positions.update(entry.positions)
        if entry.is_append:
            self._last_commit_at = entry.at

    def _settle_doubts(self) -> None:
        """A request may land long after it failed, so its files stay until its number is taken."""
        for doubt in [doubt for doubt in self._in_doubt if doubt[0] <= self.version]:
            version, ours = doubt
            stored = Entry.read(self.files, version)
            if stored and stored.id != ours.id:
                self.discard(ours)
            elif stored:
                # An entry under a number that upkeep had freed is no part of the table.
                self._landed |= {
                    lane: end for lane, end in ours.positions.items() if self.position(lane) == end
                }
            self._in_doubt.remove(doubt)

    def _start_over(self) -> None:
        delta = self._load()
        self._log, self._delta = Log(self.files, delta.version()), delta
        self._positions: dict[str, int | None] = {}
        self._last_commit_at, self._looked_back = None, False

    def _load(self) -> DeltaTable:
        self._delta = None
        if self.id and not self.files.has_folder(LOG_FOLDER):
            raise StoreUnavailable(f"The results in {self.folder} are gone. Is the disk mounted?")
        self._options = self.files.delta_options()
        with self._reading():
            delta = DeltaTable(str(self.folder), storage_options=self._options)
            about = delta.metadata()
        _check_format(self.folder, about.configuration.get(FORMAT_PROPERTY))
        if self.id not in ("", str(about.id)):
            raise StreamError(f"{self.folder} now holds another table than before. Start again.")
        self.id, self._columns = str(about.id), {field.name for field in delta.schema().fields}
        return delta

    def _ask(self, question: Callable[[DeltaTable], T]) -> T:
        with suppress(OSError, DeltaError):  # It reads the log, which may be cleaned up by now.
            return question(self.delta)
        self._delta = None
        with self._reading():
            return question(self.delta)

    def _add_actions(self) -> pa.Table:
        return self._ask(lambda delta: pa.table(delta.get_add_actions(flatten=True)))

    def _find_last_commit(self) -> datetime | None:
        for version in range(self.version, max(self.version - _LOOK_BACK, 0), -1):
            if (entry := Entry.read(self.files, version)) and entry.is_append:
                return entry.at
        actions = self._add_actions()
        if not len(actions):
            return None
        newest = pc.max(actions["max.processed_at"]).as_py()
        return newest and newest.astimezone(UTC)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, DeltaError) as error:
            raise StoreUnavailable(
                f"Cannot read the results in {self.folder}: {brief(error)}"
            ) from None


def check_outside(results: Where, file: Path) -> None:
    folder = Location(results)
    if folder.is_local and file.resolve().is_relative_to(folder.path.resolve()):
        raise StreamError(f"{file} is in the results folder, whose upkeep removes other files.")


def brief(error: Exception) -> str:
    """delta-rs's messages run over many lines, in colour."""
    return " ".join(re.sub(r"\x1b\[[0-9;]*m|↳", "", str(error)).split())[:400]


def _first_entry() -> bytes:
    """Made aside: delta-rs, on losing the race for it, would commit a second table after it."""
    with TemporaryDirectory() as scratch:
        DeltaTable.create(
            scratch,
            SCHEMA,
            partition_by=PARTITIONS,
            name="deadpan",
            configuration=_PROPERTIES,
            raise_if_key_not_exists=False,
        )
        lines = Path(scratch, entry_name(0)).read_bytes().splitlines()
    # That line only describes the scratch folder.
    return b"\n".join(line for line in lines if "commitInfo" not in orjson.loads(line))


def _holds_table(files: Files) -> bool:
    """Raises if it holds something else: that is most likely a mistyped folder."""
    names = files.children()
    # A launcher that died, or is a moment ahead of us, has made the log's folder and no entry.
    if any(files.stamp(name) for name in (entry_name(0), f"{LOG_FOLDER}/_last_checkpoint")):
        return True
    if any(not name.startswith((".", "_")) and name != "lost+found" for name in names):
        raise StreamError(f"{files.location} holds other files. Choose a new or empty folder.")
    return False


def _check_format(folder: Location, stored: str | None) -> None:
    if stored is None:
        raise StreamError(f"{folder} is a Delta table, but not one of deadpan's.")
    if int(stored) > FORMAT_VERSION:
        raise StreamError(
            f"{folder} has format version {stored}, and this deadpan reads up to "
            f"{FORMAT_VERSION}. Upgrade deadpan."
        )
