"""Lines of bounded length, and the server-sent events that are made of them."""

from collections.abc import Iterator

import orjson

from deadpan.inputs.archives.chunks import Chunks, Damaged
from deadpan.inputs.archives.record import Found
from deadpan.inputs.formats.limits import MAX_RECORD_BYTES, TOO_LARGE


def lines_of(chunks: Chunks) -> Iterator[bytes]:
    """With their endings, of any kind. A line past the record limit is cut a little after it."""
    line = bytearray()
    try:
        for chunk in chunks:
            for piece in chunk.splitlines(keepends=True):
                if line.endswith(b"\r") and piece != b"\n":
                    yield bytes(line)
                    line.clear()
                if piece.endswith(b"\n"):
                    yield bytes(line) + piece
                    line.clear()
                elif len(line) <= MAX_RECORD_BYTES or piece.endswith(b"\r"):
                    line += piece
    except Damaged:
        if line:
            yield bytes(line)
        raise
    if line:
        yield bytes(line)


def event_records(chunks: Chunks) -> Iterator[Found]:
    """Named events become what Mastodon's websocket would have sent; others are their data."""
    name, data, start = b"", bytearray(), 0
    try:
        for number, line in enumerate(lines_of(chunks), 1):
            field, _, value = line.strip().partition(b":")
            # Captures that went through `grep` have lost their blank lines.
            if line.isspace() or field == b"event":
                yield from _event(start, name, data)
                name, data, start = value.strip(), bytearray(), number if field else 0
            elif field == b"data":
                start = start or number
                data += value.strip() + b"\n" if len(data) <= MAX_RECORD_BYTES else b""
            elif field not in (b"", b"id", b"retry"):
                yield Found(number, line.strip()[: Found.REFUSED_BYTES], "not a server-sent event")
    except Damaged:
        yield from _event(start, name, data)
        raise
    yield from _event(start, name, data)


def _event(line: int, name: bytes, data: bytearray) -> Iterator[Found]:
    if len(data) > MAX_RECORD_BYTES:
        yield Found(line, bytes(data[: Found.REFUSED_BYTES]), TOO_LARGE)
    elif name not in (b"", b"message"):
        payload = data.strip().decode(errors="replace")
        yield Found(
            line, orjson.dumps({"event": name.decode(errors="replace"), "payload": payload})
        )
    elif data:
        yield Found(line, bytes(data.strip()))
