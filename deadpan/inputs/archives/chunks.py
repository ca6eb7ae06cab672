"""Streams as iterators of byte chunks, which are easy to peek at and to stack."""

import io
import tempfile
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, Any

Chunks = Iterator[bytes]
CHUNK_BYTES = 64 << 10


class Damaged(Exception):
    """The rest of a file cannot be read. The message is a clause about "the file"."""


def chunks_from(read: Callable[[int], bytes]) -> Chunks:
    while chunk := read(CHUNK_BYTES):
        yield chunk


def peek(chunks: Chunks, size: int) -> tuple[bytes, Chunks]:
    """At least `size` bytes if there are that many, and the whole stream again."""
    pieces, length, rest = [], 0, chunks
    try:
        while length < size and (chunk := next(chunks, None)) is not None:
            pieces.append(chunk)
            length += len(chunk)
    except Damaged as error:
        rest = failing(error)  # What came before the damage is still read.
    head = b"".join(pieces)
    return head, chain([head] if head else [], rest)


def spool(chunks: Chunks) -> IO[bytes]:
    """A nameless temporary file, for formats that are read from their end."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        file.writelines(chunks)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    return file


class ChunkReader(io.RawIOBase):
    """A file for libraries that want one. It ends quietly at damage, and keeps it in `damage`."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._pending = memoryview(b"")
        self.damage: Damaged | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            while not self._pending and (chunk := next(self._chunks, None)) is not None:
                self._pending = memoryview(chunk)
        except Damaged as error:
            self.damage = error
        size = min(len(buffer), len(self._pending))
        buffer[:size] = self._pending[:size]
        self._pending = self._pending[size:]
        return size


def failing(error: Damaged) -> Iterator[Any]:
    yield from ()
    raise error
