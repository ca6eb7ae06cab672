"""Following the table's Delta log, and adding to it, one numbered entry at a time.

delta-rs lists the whole log several times for each commit, and a day's log has 43,200 entries.
Here a commit asks only for the next number. Checkpoints and all else stay with delta-rs.
"""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any, Self
from urllib.parse import unquote

import orjson

from deadpan.errors import StoreUnavailable
from deadpan.store.files import Damaged, Files, MayHaveLanded
from deadpan.store.schema import FORMAT_VERSION

LOG_FOLDER = "_delta_log"
LAST_CHECKPOINT = f"{LOG_FOLDER}/_last_checkpoint"
CHECKPOINT = ".checkpoint.parquet"
MOST_FOLLOWED = 200
"""Further behind than this many entries, it is quicker to start from a checkpoint."""


@dataclass(frozen=True)
class DataFile:
    path: str
    """As the log has it, in URL encoding."""
    kind: str
    day: date
    size: int
    stats: str | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return unquote(self.path)

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]


@dataclass
class Entry:
    """One commit. A rewrite puts `added` in the place of `removed`."""

    operation: str
    """In Delta's words: WRITE appends, UPDATE and OPTIMIZE rewrite, and FSCK repairs."""
    added: list[DataFile] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    """Paths."""
    positions: Mapping[str, int] = field(default_factory=dict)
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    has_metadata: bool = False
    id: str | None = field(default_factory=lambda: str(uuid.uuid4()))
    engine: str | None = f"deadpan/{FORMAT_VERSION}"

    @property
    def is_append(self) -> bool:
        return self.operation == "WRITE" and not self.removed

    @classmethod
    def read(cls, files: Files, version: int) -> Self | None:
        if (content := files.read(entry_name(version))) is None:
            return None
        try:
            return cls._decode(content)
        except (ValueError, LookupError, AttributeError, TypeError):
            raise Damaged(files, [entry_name(version)]) from None

    @classmethod
    def _decode(cls, content: bytes) -> Self:
        actions: dict[str, list[Any]] = {}
        for line in content.strip().split(b"\n"):
            for name, action in orjson.loads(line).items():
                actions.setdefault(name, []).append(action)
        about = actions.get("commitInfo", [{}])[0]
        return cls(
            operation=about.get("operation", ""),
            at=datetime.fromtimestamp(about.get("timestamp", 0) / 1000, UTC),
            added=[_data_file(add) for add in actions.get("add", [])],
            removed=[remove["path"] for remove in actions.get("remove", [])],
            positions={txn["appId"]: txn["version"] for txn in actions.get("txn", [])},
            has_metadata="metaData" in actions or "protocol" in actions,
            id=about.get("txnId"),
            engine=about.get("engineInfo"),
        )

    def encode(self) -> bytes:
        now = int(self.at.timestamp() * 1000)
        about = {
            "timestamp": now,
            "operation": self.operation,
            "operationParameters": {"mode": "Append"} if self.is_append else {},
            "engineInfo": self.engine,
            "txnId": self.id,
        }
        change = {"dataChange": self.operation != "OPTIMIZE"}
        removal, addition = change | {"deletionTimestamp": now}, change | {"modificationTime": now}
        actions = [
            {"commitInfo": about},
            *({"remove": {"path": path} | removal} for path in self.removed),
            *({"add": _added(file) | addition} for file in self.added),
            *({"txn": {"appId": lane, "version": end}} for lane, end in self.positions.items()),
        ]
        return b"\n".join(map(orjson.dumps, actions))


class Log:
    """A place in the log."""

    def __init__(self, files: Files, version: int) -> None:
        self._files = files
        self._move_to(version)

    def advance(self) -> list[Entry] | None:
        """Go to the end, and return the entries on the way. `None`: find the end another way."""
        if not self._is_intact():
            return None
        entries: list[Entry] = []
        while entry := Entry.read(self._files, self.version + len(entries) + 1):
            if entry.has_metadata or entry.operation == "FSCK" or len(entries) == MOST_FOLLOWED:
                return None
            entries.append(entry)
        if entries:
            self._move_to(self.version + len(entries))
        return entries

    def append(self, entry: Entry) -> bool:
        """Whether it became the next entry, so that nothing was committed since `advance`."""
        if not self._files.create(entry_name(self.version + 1), entry.encode()):
            return False
        try:
            # A process that slept for a day may have taken a number that upkeep had freed.
            if not self._is_intact():
                raise MayHaveLanded(f"The log of {self._files.location} moved during a commit.")
            self._move_to(self.version + 1)
        except StoreUnavailable as error:
            raise MayHaveLanded(str(error)) from error
        return True

    def _is_intact(self) -> bool:
        """Not so once upkeep has removed our entry, or the table is gone or another one."""
        return (
            self._stamp is not None and self._files.stamp(entry_name(self.version)) == self._stamp
        )

    def _move_to(self, version: int) -> None:
        self._stamp = self._files.stamp(entry_name(version))
        self.version = version


def entry_name(version: int, ending: str = ".json") -> str:
    return f"{LOG_FOLDER}/{version:020}{ending}"


def versions(files: Files, ending: str) -> set[int]:
    names = files.children(LOG_FOLDER)
    return {int(name[:20]) for name in names if name[:20].isdigit() and name[20:] == ending}


def _data_file(add: Mapping[str, Any]) -> DataFile:
    kind, day = add["partitionValues"]["kind"], add["partitionValues"]["day"]
    return DataFile(add["path"], kind, date.fromisoformat(day), add["size"], add.get("stats"))


def _added(file: DataFile) -> dict[str, Any]:
    partition = {"kind": file.kind, "day": str(file.day)}
    return {"path": file.path, "partitionValues": partition, "size": file.size, "stats": file.stats}
