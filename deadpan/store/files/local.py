"""Results in a local or mounted folder."""

import errno
import mmap
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from deadpan.errors import StreamError
from deadpan.store.files.base import Busy, Files, MayHaveLanded, Stamp
from deadpan.store.location import Location

# After any other error, a network file system may have made the link all the same.
_REFUSALS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOTSUP)
_PROBE_BYTES = 1 << 16


class LocalFiles(Files):
    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._root = location.path

    def open(self, name: str) -> BinaryIO:
        return (self._root / name).open("rb")

    def mapped(self, name: str) -> memoryview | None:
        with suppress(OSError, ValueError), self.open(name) as file:  # An empty one cannot be.
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return None

    def stamp(self, name: str) -> Stamp | None:
        with self._trying_to("read"), suppress(FileNotFoundError):
            status = os.stat(self.uri(name))
            return Stamp(status.st_size, status.st_mtime_ns)
        return None

    def has_folder(self, name: str) -> bool:
        with self._trying_to("read"):
            return (self._root / name).is_dir()

    def children(self, folder: str = "") -> list[str]:
        with self._trying_to("read"), suppress(FileNotFoundError):
            return os.listdir(self._root / folder)
        return []

    def write(self, name: str, content: bytes) -> None:
        path = self._root / name
        # Not a hidden name: if a crash leaves posts in it, upkeep has to find them.
        with self._staged(Path(f"{path}.{uuid.uuid4().hex}.tmp"), content) as staged:
            staged.replace(path)
            _sync(path.parent)

    def create(self, name: str, content: bytes) -> bool:
        path = self._root / name
        with self._staged(path.with_name(f"_{uuid.uuid4().hex}.tmp"), content) as staged:
            try:
                os.link(staged, path)
            except FileExistsError:
                return self.read(name) == content  # NFS repeats a request whose answer was lost.
            except OSError as error:
                if error.errno in _REFUSALS:
                    raise
                raise self._failure("write", error.strerror, MayHaveLanded) from error
            try:
                _sync(path.parent)
            except OSError as error:
                raise self._failure("write", error.strerror, MayHaveLanded) from error
        return True

    def add_line(self, name: str, line: bytes) -> None:
        with self._trying_to("write"):
            self._make((self._root / name).parent)
            with (self._root / name).open("a+b") as file:
                if file.tell():
                    file.seek(-1, os.SEEK_END)
                    if file.read(1) != b"\n":  # A power cut tore the last line.
                        line = b"\n" + line
                file.write(line + b"\n")
                file.flush()
                os.fsync(file.fileno())

    def delete(self, name: str) -> None:
        with self._trying_to("write"):
            (self._root / name).unlink(missing_ok=True)

    @contextmanager
    def lock(self, name: str) -> Iterator[Callable[[], bool]]:
        """The lock goes with its process, however that ends."""
        from filelock import FileLock, Timeout

        with self._trying_to("write"):
            self._make((self._root / name).parent)
            try:
                held = FileLock(self._root / name, thread_local=False).acquire(timeout=0)
            except Timeout:
                raise Busy(f"Another process holds {self.uri(name)}.") from None
        with held:
            yield lambda: True

    def probe(self) -> None:
        with self._trying_to("write"):
            nearest = next(path for path in (self._root, *self._root.parents) if path.exists())
            staged = nearest / f".deadpan-{uuid.uuid4().hex}"
        with self._staged(staged, os.urandom(_PROBE_BYTES)):
            try:
                os.link(staged, f"{staged}.link")
            except OSError as error:
                if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
                    raise
                raise StreamError(
                    f"The file system of {self.location} has no hard links, which commits need. "
                    "Choose another disk. For a mounted bucket, give s3://bucket/prefix instead."
                ) from None
            os.unlink(f"{staged}.link")

    @contextmanager
    def _staged(self, path: Path, content: bytes) -> Iterator[Path]:
        """The log must never name a file that a power cut emptied."""
        try:
            with self._trying_to("write"):
                self._make(path.parent)
                with path.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                yield path
        finally:
            with suppress(OSError):
                path.unlink()

    def _make(self, folder: Path) -> None:
        """Never the root: where a mount has vanished, that would start a second table."""
        if folder != self._root and not folder.exists():
            self._make(folder.parent)
            folder.mkdir(exist_ok=True)
            _sync(folder.parent)

    @contextmanager
    def _trying_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(verb, error.strerror or error) from error


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some mounts cannot sync a folder.
            raise
    finally:
        os.close(descriptor)
