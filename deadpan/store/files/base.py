"""What the table needs of a store."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.store.location import Location
from deadpan.store.schema import FILE_SCHEMA

if TYPE_CHECKING:
    import polars as pl
    from deltalake import DeltaTable


class MayHaveLanded(StoreUnavailable):
    """A write failed in a way that leaves open whether it took effect, or still will."""


class Damaged(StoreUnavailable):
    """A run waits until the table is repaired."""

    def __init__(self, files: "Files", names: Sequence[str]) -> None:
        others = f", and so {'is' if len(names) == 2 else 'are'} {len(names) - 1:,} more"
        super().__init__(
            f"{files.uri(names[0])} is damaged or missing{others if names[1:] else ''}: "
            f"`deadpan repair {files.location}` mends the table and says what was lost."
        )

    def __reduce__(self) -> tuple[type[StoreUnavailable], tuple[str]]:
        return StoreUnavailable, (str(self),)


class Busy(StreamError):
    """Another process holds the lock."""


class Stamp(NamedTuple):
    """What tells a file from another of the same name."""

    size: int
    mark: object


class Files(ABC):
    """Names are relative, with slashes. A store that fails raises `StoreUnavailable`."""

    def __init__(self, location: Location) -> None:
        self.location = location

    def uri(self, name: str) -> str:
        return f"{self.location}/{name}"

    def read(self, name: str) -> bytes | None:
        try:
            with self.open(name) as file:
                return file.read()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._failure("read", error.strerror or error) from error

    def size(self, name: str) -> int | None:
        return stamp.size if (stamp := self.stamp(name)) else None

    def mapped(self, name: str) -> bytes | memoryview | None:
        """`read`, for a large file that never changes and of which little is needed."""
        return self.read(name)

    def discard(self, names: Iterable[str]) -> None:
        """Remove what nothing refers to. What a failing store keeps is left for upkeep."""
        with suppress(StoreUnavailable):
            for name in names:
                self.delete(name)

    def erase_removed(self, may_erase: Callable[[str, datetime], bool]) -> None:
        """A store may keep removed data files. `may_erase` gets a name, and when it was removed."""
        return

    def scan(self, names: Sequence[str], **options: Any) -> "pl.LazyFrame":
        """Some of the table's files, with today's columns. `file` stands for the partitions."""
        import polars as pl

        schema = pl.Schema(FILE_SCHEMA)
        if not names:
            return pl.LazyFrame(schema={**schema, "file": pl.String})
        options |= {"schema": schema, "missing_columns": "insert", "extra_columns": "ignore"}
        options |= {"glob": False, "hive_partitioning": False, "include_file_paths": "file"}
        return pl.scan_parquet([self.uri(name) for name in names], **options)

    def scan_table(self, delta: "DeltaTable") -> "pl.LazyFrame":
        import polars as pl

        return pl.scan_delta(delta)

    def delta_options(self) -> dict[str, str] | None:
        """They change when temporary credentials are renewed."""
        return None

    @abstractmethod
    def open(self, name: str) -> BinaryIO:
        """For reading. Raises `FileNotFoundError`."""

    @abstractmethod
    def stamp(self, name: str) -> Stamp | None:
        """`None` if there is no such file."""

    @abstractmethod
    def has_folder(self, name: str) -> bool: ...

    @abstractmethod
    def children(self, folder: str = "") -> list[str]:
        """The names of the files and folders directly in it."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """After a crash or a power cut, the file holds either its old content or this."""

    @abstractmethod
    def create(self, name: str, content: bytes) -> bool:
        """Write unless the file exists. Of any number of rivals, exactly one gets `True`."""

    @abstractmethod
    def add_line(self, name: str, line: bytes) -> None:
        """Append to a small file, beside others who do."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """A missing file is no error."""

    @abstractmethod
    def lock(self, name: str) -> AbstractContextManager[Callable[[], bool]]:
        """Raises `Busy` at once, or gives a function that says whether the lock is still held."""

    @abstractmethod
    def probe(self) -> None:
        """Check that commits would work, even if the folder is yet to be made. Leaves nothing."""

    def _failure(
        self, verb: str, cause: object, kind: type[StoreUnavailable] = StoreUnavailable
    ) -> StoreUnavailable:
        return kind(f"Cannot {verb} the results in {self.location}: {str(cause).rstrip('.')}.")
