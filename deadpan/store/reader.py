"""Reading the result table, and following its log."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.store.damage import damaged_in_log, emptied_in_log
from deadpan.store.files import STATE_FOLDER, Damaged, files_at
from deadpan.store.location import Where
from deadpan.store.log import LOG_FOLDER, DataFile, Entry, Log
from deadpan.store.parquet import OUR_FILE
from deadpan.store.schema import FILE_SCHEMA, FORMAT_PROPERTY, FORMAT_VERSION, SCHEMA

if TYPE_CHECKING:
    import polars as pl

UNFINISHED_REPAIR = f"{STATE_FOLDER}/repairing.json"

_LOOK_BACK = 20

T = TypeVar("T")


class TableReader:
    """It is not thread-safe. A store that fails raises `StoreUnavailable`, and it stays usable."""

    _live: dict[str, DataFile] | None
    waits_for_repair = True

    def __init__(self, folder: Where) -> None:
        self.files = files_at(folder)
        self.folder = self.files.location
        if not self.files.has_folder(LOG_FOLDER):
            found = "holds no results" if self.files.has_folder("") else "does not exist"
            raise StreamError(
                f"{self.folder} {found}. `deadpan run` and `deadpan replay` write results."
            )
        self.id = ""
        self._start_over()

    @staticmethod
    def exists(folder: Where) -> bool:
        return files_at(folder).has_folder(LOG_FOLDER)

    @property
    def version(self) -> int:
        """As of the last `refresh` or commit, like everything else that a handle tells."""
        return self._log.version

    @property
    def delta(self) -> DeltaTable:
        """delta-rs's handle, at `version` or later. A new one, so that frames keep their own."""
        if self._delta.version() < self.version or self._options != self.files.delta_options():
            self._load()
        return self._delta

    @property
    def last_commit_at(self) -> datetime | None:
        """When rows or positions were last stored. Upkeep and other rewrites do not count."""
        for version in range(self.version, max(self.version - _LOOK_BACK, 0), -1):
            if (entry := Entry.read(self.files, version)) and entry.is_append:
                return entry.at
        actions = self.file_statistics()
        newest = pc.max(actions["max.processed_at"]).as_py() if len(actions) else None
        return newest and newest.astimezone(UTC)

    def refresh(self) -> None:
        if (entries := self._log.advance()) is None:
            self._start_over()
        for entry in entries or ():
            self._note(entry)

    def position(self, lane: str) -> int | None:
        if lane not in self._positions:
            self._positions[lane] = self._ask(lambda delta: delta.transaction_version(lane))
        return self._positions[lane]

    def rows(self) -> "pl.LazyFrame":
        """Every stored row, with today's columns whichever release made the table."""
        import polars as pl

        # polars panics on a file that is cut short. On S3, none can be.
        if self.folder.is_local and self._misfits():
            self.refresh()  # A rewrite may have removed it.
            if misfits := self._misfits():
                raise Damaged(self.files, misfits)
        rows = self.files.scan_table(self.delta)
        missing = pl.Schema(self._missing_columns).items()
        rows = rows.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in missing)
        return rows.select(SCHEMA.names)

    def scan(self, files: Iterable[DataFile]) -> "pl.LazyFrame":
        return self.files.scan([file.name for file in files])

    def data_files(self, kind: str | None = None) -> list[DataFile]:
        """The older ones first."""
        if self._live is None:
            columns = ["path", "partition.kind", "partition.day", "size_bytes"]
            found = self.file_statistics()
            rows = found.sort_by("min.processed_at").select(columns).to_pylist() if found else []
            self._live = {row["path"]: DataFile(*row.values()) for row in rows}
        return [file for file in self._live.values() if kind in (None, file.kind)]

    def unlisted_files(self, kind: str) -> list[DataFile]:
        """Those that were replaced, that a crash left, or that are about to be committed."""
        top = f"kind={kind}"
        folders = [f"{top}/{day}" for day in self.files.children(top) if day.startswith("day=")]
        names = [f"{folder}/{name}" for folder in folders for name in self.files.children(folder)]
        self.refresh()
        unlisted = sorted(set(names) - {file.name for file in self.data_files(kind)})
        ours = filter(None, map(OUR_FILE.fullmatch, unlisted))
        return [DataFile(name[0], kind, date.fromisoformat(name["day"]), 0) for name in ours]

    def file_statistics(self) -> pa.Table:
        return self._ask(lambda delta: pa.table(delta.get_add_actions(flatten=True)))

    def _misfits(self) -> list[str]:
        return [file.name for file in self.data_files() if self.files.size(file.name) != file.size]

    def _note(self, entry: Entry) -> None:
        self._positions.update(entry.positions)
        if self._live is not None:
            for path in entry.removed:
                self._live.pop(path, None)
            self._live.update({file.path: file for file in entry.added})

    def _start_over(self) -> None:
        self._log = Log(self.files, self._load().version())
        self._positions: dict[str, int | None] = {}
        self._live = None

    def _load(self) -> DeltaTable:
        if self.id and not self.files.has_folder(LOG_FOLDER):
            raise StoreUnavailable(f"The results in {self.folder} are gone. Is the disk mounted?")
        if self.waits_for_repair and self.files.stamp(UNFINISHED_REPAIR):
            raise StoreUnavailable(f"`deadpan repair {self.folder}` has yet to finish.")
        options = self.files.delta_options()
        with self._reading():
            delta = DeltaTable(str(self.folder), storage_options=options)
            about = delta.metadata()
        if emptied := emptied_in_log(self.files, delta.version()):
            raise Damaged(self.files, emptied)
        if (stored := about.configuration.get(FORMAT_PROPERTY)) is None:
            raise StreamError(f"{self.folder} is a Delta table, but not one of deadpan's.")
        if int(stored) > FORMAT_VERSION:
            raise StreamError(
                f"{self.folder} has format version {stored}, and this deadpan reads up to "
                f"{FORMAT_VERSION}. Upgrade deadpan."
            )
        if self.id not in ("", str(about.id)):
            raise StreamError(f"{self.folder} now holds another table than before. Start again.")
        self.id, self.format_version = str(about.id), int(stored)
        columns = pa.schema(delta.schema().to_arrow())
        later = [field for field in columns if field.name not in SCHEMA.names]
        self.file_schema = pa.schema([*FILE_SCHEMA, *later])
        """With the columns of a later release, which a rewrite has to carry along."""
        self._missing_columns = pa.schema(each for each in SCHEMA if each.name not in columns.names)
        self._delta, self._options = delta, options
        return delta

    def _ask(self, question: Callable[[DeltaTable], T]) -> T:
        with suppress(OSError, DeltaError):  # It reads the log, which may be cleaned up by now.
            return question(self.delta)
        with self._reading():
            return question(self._load())

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, DeltaError) as error:
            if damaged := damaged_in_log(self.files):
                raise Damaged(self.files, damaged) from None
            raise StoreUnavailable(
                f"Cannot read the results in {self.folder}: {brief(error)}"
            ) from None


def brief(error: BaseException) -> str:
    """delta-rs's messages run over many lines, in colour."""
    return " ".join(re.sub(r"\x1b\[[0-9;]*m|↳", "", str(error)).split())[:400]
