"""Bytes to text and JSON, forgiving what real exporters get wrong."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from datetime import date, time
from typing import Any

import orjson

from deadpan.inputs.formats import limits

LENIENT_JSON = json.JSONDecoder(strict=False)
"""Unlike orjson, it accepts half emoji, NaN, control characters and integers past 64 bits."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_LETTER = re.compile("[^\0-\x7f\ufffd]")
_HUGE_INTEGER = re.compile(rb"[:,\[]\s*+(?:\d{20}|-\d{19})")
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])', re.DOTALL)
_PYTHON = re.compile(r"\s*+(\[?\s*+\{?\s*+u?'|b['\"])")
# One for each script and system. With more to choose from, short files are guessed worse.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "mac_roman", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "gb18030", "cp949", "cp950"),
)


class Unreadable(ValueError):
    """A record cannot be understood. The message names the cause, for the user."""


def encoding_of(sample: bytes) -> str:
    """The detector would rule UTF-8 out for one bad byte, and so garble all other letters."""
    import chardet

    text = sample.decode(errors="replace")
    if "\0" not in text and len(_LETTER.findall(text)) >= text.count("\ufffd"):
        return "utf-8-sig" if text.startswith("\ufeff") else "utf-8"
    found = chardet.detect(sample, max_bytes=limits.MIB, include_encodings=_ENCODINGS)
    return (found["encoding"] or "ascii").replace("ascii", "utf-8")


def utf8(message: bytes) -> str:
    try:
        return message.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Unreadable(f"the record is not UTF-8, from byte {error.start + 1} on") from None


def load_json(data: bytes | str) -> Any:
    """The value in `data`, which Python may have printed. See also `valid_unicode`."""
    if len(data) > limits.MAX_RECORD_BYTES:
        raise Unreadable(limits.TOO_LARGE)
    if isinstance(data, bytes) and not _HUGE_INTEGER.search(data):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(data)
    text = utf8(data) if isinstance(data, bytes) else data
    if _PYTHON.match(text) and len(text) <= limits.MAX_PYTHON_BYTES:
        failures = suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
        with failures, warnings.catch_warnings(action="ignore"):
            return storable(ast.literal_eval(text.strip()))
    try:
        return LENIENT_JSON.decode(without_trailing_commas(text))
    except RecursionError:
        raise Unreadable(limits.TOO_DEEP) from None
    except json.JSONDecodeError as error:
        if is_cut_short(error):
            raise Unreadable("not valid JSON: the record is cut short") from None
        cause = error.msg.removesuffix(" at").lower()
        raise Unreadable(f"not valid JSON: {cause} at character {error.pos + 1}") from None


def is_cut_short(error: json.JSONDecodeError) -> bool:
    rest = error.doc[error.pos :].rstrip()
    is_part_of_a_value = error.pos > 0 and re.fullmatch(r"[\w\\.+-]{1,12}", rest)
    return error.msg.startswith("Unterminated") or not rest or bool(is_part_of_a_value)


def without_trailing_commas(text: str) -> str:
    """Everything else keeps its position."""
    if not re.search(r",\s*+[\]}]", text):
        return text
    return _STRING_OR_TRAILING_COMMA.sub(lambda match: match[1] or " ", text)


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
        case dict() | list() | tuple() if depth >= limits.MAX_EXTRA_DEPTH:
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
