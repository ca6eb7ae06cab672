"""Bytes to text and JSON, forgiving what real exporters get wrong."""

import codecs
import json
import math
import re
from datetime import date, time
from typing import Any

import orjson

from deadpan.inputs.formats.limits import (
    MAX_EXTRA_DEPTH,
    MAX_RECORD_BYTES,
    TOO_DEEP,
    TOO_LARGE,
)

_SURROGATE = re.compile("[\ud800-\udfff]")
# orjson would round these to floats.
_HUGE_INTEGER = re.compile(rb"[:,\[]\s*+(?:\d{20}|-\d{19})")
# The remains of an emoji, a quotation mark or a surrogate, and bytes that Western text lacks.
_BROKEN_UTF8 = re.compile(rb"\xf0\x9f|\xe2\x80|\xed[\xa0-\xbf][\x80-\xbf]|[\xfe\xff]")
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])', re.DOTALL)
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Unreadable(ValueError):
    """A record cannot be understood. The message names the cause, for the user."""


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, told by a byte order mark or by the zero half of ASCII characters."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:8:2], head[1:8:2]
    if odd and all(even) and not any(odd):
        return "utf-16-le"
    if odd and all(odd) and not any(even):
        return "utf-16-be"
    return None


def is_damaged_utf8(data: bytes) -> bool:
    """Whether bytes that are not valid UTF-8 were still meant to be."""
    text = data.decode(errors="replace")
    invalid = text.count("\ufffd")
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return valid >= invalid or (invalid <= 4 and bool(_BROKEN_UTF8.search(data)))


def decode(data: bytes) -> str:
    if encoding := wide_encoding(data):
        return data.decode(encoding, "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("utf-8-sig" if is_damaged_utf8(data) else "cp1252", "replace")


def load_json(data: bytes) -> Any:
    """The value in `data`. Its strings may hold lone surrogates: see `valid_unicode`."""
    if len(data) > MAX_RECORD_BYTES:
        raise Unreadable(TOO_LARGE)
    if not _HUGE_INTEGER.search(data):
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            pass  # The slower parser below accepts half emoji, NaN and control characters.
    try:
        text = decode(data)
        if re.search(r",\s*+[\]}]", text):
            text = _STRING_OR_TRAILING_COMMA.sub(lambda match: match[1] or " ", text)
        return json.loads(text, strict=False, parse_int=_integer)
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip()):
            raise Unreadable("not valid JSON: the record is cut short") from None
        cause = error.msg.removesuffix(" at").lower()
        raise Unreadable(f"not valid JSON: {cause} at character {error.pos + 1}") from None


def dump_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:
        return orjson.dumps(storable(value))


def valid_unicode(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def storable(value: Any, depth: int = 0) -> Any:
    """The nearest value that JSON holds exactly."""
    match value:
        case str():
            return valid_unicode(value)
        case None | bool():
            return value
        case int():
            return value if -(2**63) <= value < 2**64 else str(value)
        case float():
            return value if math.isfinite(value) else None
        case dict() | list() | tuple() if depth >= MAX_EXTRA_DEPTH:
            return "(nested too deeply)"
        case dict():
            return {valid_unicode(str(key)): storable(v, depth + 1) for key, v in value.items()}
        case list() | tuple():
            return [storable(element, depth + 1) for element in value]
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.decode(errors="backslashreplace")
    return str(value)


def _integer(digits: str) -> int | str:
    # Python refuses to convert thousands of digits, and nothing here needs them as a number.
    return int(digits) if len(digits) <= 40 else digits
