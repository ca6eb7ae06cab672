"""Understanding one record, whichever platform wrote it and wherever it was found."""

import re
from collections.abc import Callable
from typing import Any

from deadpan.inputs.formats.decoding import Unreadable, decode, load_json, valid_unicode
from deadpan.inputs.formats.limits import MAX_RECORD_BYTES
from deadpan.inputs.formats.native import to_message
from deadpan.inputs.formats.reading import Context
from deadpan.inputs.formats.recognition import understand
from deadpan.records import Item, Rejected

__all__ = ["Context", "or_rejected", "parse_message", "to_message"]

# Producers also forward several lines at once, or a Mastodon event just as it arrived.
_JSON_LINES = re.compile(rb"(?:\{[^\n]*+(?:(?<=\})|(?<=\}\r))(?:\n\s*+|\Z)){2,}+")
_SERVER_SENT_EVENT = re.compile(rb"event: ?([\w.]++)\r?\ndata:([^\n]*+)\s*+")


def parse_message(data: bytes, context: Context | None = None) -> list[Item]:
    """Everything in one Kafka message. Never raises: what is unreadable comes back `Rejected`."""
    if not data or data.isspace():  # A keep-alive.
        return []
    if len(data) <= MAX_RECORD_BYTES and _JSON_LINES.fullmatch(data):
        return [item for line in data.split(b"\n") for item in parse_message(line, context)]
    return or_rejected(lambda: understand(_load(data), context or Context()), data)


def or_rejected(read: Callable[[], list[Item]], raw: bytes) -> list[Item]:
    try:
        return read()
    except Unreadable as error:
        cause = str(error)
    except Exception as error:  # A shape nobody foresaw must not stop a partition for good.
        cause = f"unexpected content ({type(error).__name__}: {error})"
    return [Rejected(error=valid_unicode(cause), raw=raw)]


def _load(data: bytes) -> Any:
    if event := _SERVER_SENT_EVENT.fullmatch(data):
        return {"event": event[1].decode(), "payload": decode(event[2]).strip()}
    return load_json(data)
