"""The Delta table that holds the results, and with them the only record of progress."""

import json
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, Transaction
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import AddAction

from deadpan.streaming.errors import StreamError
from deadpan.streaming.results.schema import (
    FORMAT_PROPERTY,
    FORMAT_VERSION,
    PARTITIONS,
    SCHEMA,
    Row,
)

STATE_FOLDER = "_deadpan"
"""For what lives beside the table. Delta's vacuum leaves names with a leading _ alone."""

# Statistics go into the log, where text would outlive its post's deletion.
_STATISTICS = ("partition", "offset", "created_at", "processed_at", "score")
_PROPERTIES = {
    FORMAT_PROPERTY: str(FORMAT_VERSION),
    "delta.dataSkippingStatsColumns": ",".join(_STATISTICS),
    "delta.deletedFileRetentionDuration": "interval 1 days",
    "delta.logRetentionDuration": "interval 1 days",
}
_FILE_SCHEMA = pa.schema([column for column in SCHEMA if column.name not in PARTITIONS])
_ATTEMPTS = 10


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
    """One handle on the table. It is not thread-safe; any number of handles may write at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder).absolute()
        self.delta = self._load()
        stored = self.delta.metadata().configuration.get(FORMAT_PROPERTY)
        if stored is None:
            raise StreamError(f"{folder} is a Delta table, but not one of deadpan's.")
        if int(stored) > FORMAT_VERSION:
            raise StreamError(
                f"{folder} has format version {stored}, and this deadpan reads up to "
                f"{FORMAT_VERSION}. Upgrade deadpan."
            )
        self.id = str(self.delta.metadata().id)

    @classmethod
    def create(cls, folder: Path) -> "ResultTable":
        """Open the table in `folder`, making it first if the folder is new or empty."""
        if "://" in str(folder) or ":/" in str(folder)[2:8]:
            raise StreamError(f"Results go to a local or mounted folder, which {folder} is not.")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            names = {path.name for path in folder.iterdir() if not path.name.startswith((".", "_"))}
            if names - {"lost+found"} and not cls.exists(folder):
                # Delta's upkeep removes files that it does not know.
                raise StreamError(f"{folder} holds other files. Choose a new or empty folder.")
            DeltaTable.create(
                folder.absolute(),
                SCHEMA,
                mode="ignore",
                partition_by=PARTITIONS,
                name="deadpan",
                configuration=_PROPERTIES,
                raise_if_key_not_exists=False,
            )
        except (OSError, DeltaError) as error:
            if not cls.exists(folder):  # Otherwise another launcher was first.
                raise StreamError(f"Cannot create results in {folder}: {error}") from None
        return cls(folder)

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / "_delta_log").is_dir()

    def refresh(self) -> None:
        try:
            self.delta.update_incremental()
        except DeltaError:  # The log was cleaned up past this handle's version.
            self.delta = self._load()

    def position(self, lane: str) -> int | None:
        """The lane's stored position as of the last `refresh` or `commit`."""
        return self.delta.transaction_version(lane)

    def commit(self, spans: Mapping[str, Span]) -> set[str]:
        """Store rows and their lanes' new positions in one log entry. Returns the refused lanes.

        A lane is refused when its stored position is not its span's start: someone else has
        stored those records, so the caller drops its work and goes on from `position`.
        """
        return self._commit(spans, [])

    def append(self, rows: Sequence[Row]) -> None:
        """Store rows that belong to no lane."""
        self._commit({}, rows)

    def _commit(self, spans: Mapping[str, Span], laneless: Sequence[Row]) -> set[str]:
        for attempt in range(_ATTEMPTS):
            # Delta does not compare positions. It only fails a commit whose lane has moved
            # since this snapshot, so the check and the commit must share one.
            self.refresh()
            current = {lane: s for lane, s in spans.items() if self.position(lane) == s.start}
            rows = [*laneless, *(row for span in current.values() for row in span.rows)]
            try:
                if rows or current:
                    self._append(rows, [Transaction(lane, s.end) for lane, s in current.items()])
                return set(spans) - set(current)
            except CommitFailedError:
                time.sleep(0.05 * attempt)
        raise StreamError(f"Other writers to {self.folder} won {_ATTEMPTS} commits in a row.")

    def _append(self, rows: Sequence[Row], positions: list[Transaction]) -> None:
        now = datetime.now(UTC)
        by_kind = defaultdict(list)
        for order, row in enumerate(rows):
            # Distinct times keep two versions of a post in order within one commit.
            by_kind[row["kind"]].append(row | {"processed_at": now + timedelta(microseconds=order)})
        try:
            self.delta.create_write_transaction(
                [self._write_file(kind, now, group) for kind, group in by_kind.items()],
                "append",
                self.delta.schema(),
                partition_by=PARTITIONS,
                commit_properties=CommitProperties(app_transactions=positions),
            )
        except CommitFailedError:
            raise
        except (OSError, DeltaError) as error:
            raise StreamError(f"Cannot write results to {self.folder}: {error}") from error
        self.refresh()

    def _write_file(self, kind: str, now: datetime, rows: list[Row]) -> AddAction:
        table = pa.Table.from_pylist(rows, _FILE_SCHEMA)
        name = f"kind={kind}/day={now.date()}/{uuid.uuid4()}.parquet"
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            pq.write_table(table, file, compression="zstd")
            file.flush()
            os.fsync(file.fileno())  # The log must never name a file that a power cut emptied.
        partition = {"kind": kind, "day": str(now.date())}
        written = int(now.timestamp() * 1000)
        return AddAction(name, path.stat().st_size, partition, written, True, _statistics(table))

    def _load(self) -> DeltaTable:
        if not self.exists(self.folder):
            raise StreamError(
                f"{self.folder} holds no results. `deadpan run` and `deadpan replay` write them."
            )
        try:
            return DeltaTable(self.folder)
        except (OSError, DeltaError, TableNotFoundError) as error:
            raise StreamError(f"Cannot read the results in {self.folder}: {error}") from None


def check_outside(results: Path, file: Path) -> None:
    if file.resolve().is_relative_to(results.resolve()):
        raise StreamError(f"{file} is in the results folder, whose upkeep removes other files.")


def _statistics(table: pa.Table) -> str:
    lowest, highest = {}, {}
    for name in _STATISTICS:
        bounds = pc.min_max(table[name]).as_py()
        if bounds["min"] is not None:
            lowest[name], highest[name] = bounds["min"], bounds["max"]
    return json.dumps(
        {
            "numRecords": len(table),
            "minValues": lowest,
            "maxValues": highest,
            "nullCount": {name: table[name].null_count for name in _STATISTICS},
        },
        default=lambda moment: moment.isoformat().replace("+00:00", "Z"),
    )
