"""Files that can be looked into before they are read, and that end quietly at damage."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

CHUNK_BYTES = 64 << 10
UNPACKING_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError),
    *(EOFError, OSError, ValueError, RuntimeError),  # The last is for a password.
)

_LONG_WINDOW = {zstd.DecompressionParameter.window_log_max: 31}  # As well-known dumps need.
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    "gzip": (rb"\x1f\x8b\x08", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", partial(lzma.open, format=lzma.FORMAT_XZ)),
    "zstd": (
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        partial(zstd.open, options=_LONG_WINDOW),
    ),
}


class Stream(io.BufferedIOBase, BinaryIO):
    """What came before the damage is still read. Whoever reaches the end asks for `damage`."""

    def __init__(
        self,
        read: Callable[[int], bytes],
        count: Callable[[int], None] = lambda size: None,
        packing: str = "stored",
        within: "Stream | None" = None,
    ) -> None:
        self._read, self._count, self._packing, self._within = read, count, packing, within
        self._ahead = bytearray()
        self._has_ended = False
        self.damage: str | None = None
        """A clause about "the file"."""

    def fail(self, damage: str) -> None:
        self.damage = self.damage or (self._within and self._within.damage) or damage

    def head(self, size: int) -> bytes:
        """The next `size` bytes, or all that are left, which stay unread."""
        while len(self._ahead) < size and not self._has_ended:
            try:
                chunk = self._read(CHUNK_BYTES)
            except UNPACKING_ERRORS as error:
                chunk, cause = b"", "cut short" if type(error) is EOFError else f"damaged ({error})"
                self.fail(f"its {self._packing} data is {cause}")
            self._count(len(chunk))
            self._ahead += chunk
            self._has_ended = not chunk
        return bytes(self._ahead[:size])

    def at_hand(self) -> bytes:
        return bytes(self._ahead)

    def read(self, size: int | None = -1) -> bytes:
        data = self.head(sys.maxsize if size is None or size < 0 else size)
        del self._ahead[: len(data)]
        return data

    def read1(self, size: int = CHUNK_BYTES) -> bytes:
        return self.read(min(size, len(self.head(1)) and len(self._ahead)))

    def readable(self) -> bool:
        return True


def compression_of(head: bytes) -> str | None:
    return next((name for name, (magic, _) in _COMPRESSIONS.items() if re.match(magic, head)), None)


def decompressed(packed: Stream, compression: str, count: Callable[[int], None]) -> Stream:
    file = _COMPRESSIONS[compression][1](packed)

    def read(size: int) -> bytes:
        chunk: bytes = file.read1(size)
        # bz2 and lzma stop without a word at a later stream that starts badly.
        if not chunk and (packed.head(CHUNK_BYTES).strip(b"\0") or packed.damage):
            raise ValueError("it goes on after its end")
        return chunk

    return Stream(read, count, compression, packed)
