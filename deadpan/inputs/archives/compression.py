"""gz, bz2, xz and zst, told by their first bytes."""

import bz2
import lzma
import re
import zlib
from collections.abc import Callable, Generator
from typing import Any

from deadpan.inputs.archives.chunks import CHUNK_BYTES, Chunks, Damaged

_Fed = Generator[bytes, None, bytes]
"""Yields a stream's output, and returns the input that follows its end."""

_MAGIC = {
    "gzip": re.compile(rb"\x1f\x8b\x08"),
    "bzip2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
}
_MAX_WINDOW_BYTES = 1 << 31  # What `zstd --long=31` needs, as in well-known research dumps.
# zstandard cannot cap its output, so its input comes in slices that grow to 8 MiB at most.
_ZSTD_SLICE = 256


def compression_of(head: bytes) -> str | None:
    return next((name for name, magic in _MAGIC.items() if magic.match(head)), None)


def decompress(chunks: Chunks, compression: str) -> Chunks:
    """Everything up to any damage, across streams that were written one after another."""
    start, step, errors = _codec(compression)
    stream = start()
    try:
        for data in chunks:
            while data:
                if stream.eof:
                    if not (data := data.lstrip(b"\0")):  # Padding to a block's end.
                        break
                    stream = start()
                data = yield from step(stream, data)
    except errors as error:
        raise Damaged(f"its {compression} data is damaged ({error})") from None
    if not stream.eof:
        raise Damaged(f"its {compression} data is cut short")


def _codec(name: str) -> tuple[Callable[[], Any], Callable[[Any, bytes], _Fed], type[Exception]]:
    """How to start a stream, how to feed it, and what it raises."""
    if name == "gzip":
        return lambda: zlib.decompressobj(31), _feed_zlib, zlib.error
    if name == "bzip2":
        return bz2.BZ2Decompressor, _feed_buffering, OSError
    if name == "xz":
        return (
            lambda: lzma.LZMADecompressor(memlimit=_MAX_WINDOW_BYTES),
            _feed_buffering,
            lzma.LZMAError,
        )
    import zstandard

    decompressor = zstandard.ZstdDecompressor(max_window_size=_MAX_WINDOW_BYTES)
    return decompressor.decompressobj, _feed_zstd, zstandard.ZstdError


def _feed_zlib(stream: Any, data: bytes) -> _Fed:
    while not stream.eof and (output := stream.decompress(data, CHUNK_BYTES)):
        yield output
        data = stream.unconsumed_tail
    return stream.unused_data


def _feed_buffering(stream: Any, data: bytes) -> _Fed:
    while not stream.eof and (data or not stream.needs_input):
        if output := stream.decompress(data, CHUNK_BYTES):
            yield output
        data = b""
    return stream.unused_data


def _feed_zstd(stream: Any, data: bytes) -> _Fed:
    for start in range(0, len(data), _ZSTD_SLICE):
        output = stream.decompress(data[start : start + _ZSTD_SLICE])
        for at in range(0, len(output), CHUNK_BYTES):
            yield output[at : at + CHUNK_BYTES]
        if stream.eof:
            return stream.unused_data + data[start + _ZSTD_SLICE :]
    return b""
