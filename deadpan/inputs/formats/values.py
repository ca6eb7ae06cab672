"""Taking fields out of JSON that may lack them, or hold the wrong type in their place."""

import json
import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

from deadpan.inputs.formats.decoding import valid_unicode

Json = dict[str, Any]

_MISSING = {"", "-", "n/a", "#n/a", "na", "nan", "nat", "none", "null", "[]", "\\n"}
_PUNCTUATION = re.compile(r"[\W_]+")
_FLAGS = dict.fromkeys(("true", "t", "1", "yes", "y"), True)
_FLAGS |= dict.fromkeys(("false", "0", "no"), False)


def at(value: Any, *path: str) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def object_at(value: Any, *path: str) -> Json:
    return found if isinstance(found := at(value, *path), dict) else {}


def list_at(value: Any, *path: str) -> list[Any]:
    """A lone value counts as a list of one."""
    found = at(value, *path)
    return found if isinstance(found, list) else [] if found is None else [found]


def objects_at(value: Any, *path: str) -> list[Json]:
    return [element for element in list_at(value, *path) if isinstance(element, dict)]


def text_at(value: Any, *path: str) -> str:
    found = at(value, *path) if path else value
    return valid_unicode(found) if isinstance(found, str) else ""


def identifier(value: Any) -> str | None:
    """A float too long to be exact stays in its own spelling, so that no digits are made up."""
    if isinstance(value, str):
        return valid_unicode(value).strip() or None
    if isinstance(value, float) and 2**53 <= abs(value) < math.inf:
        return f"{Decimal(repr(value)).normalize():e}"
    is_whole = type(value) is int or (isinstance(value, float) and value.is_integer())
    return str(int(value)) if is_whole else None


def count(value: Any) -> int | None:
    digits = identifier(value) or ""
    return int(digits) if digits.isdecimal() and len(digits) <= 18 else None


def flag(value: Any) -> bool | None:
    return _FLAGS.get(str(value).lower()) if isinstance(value, str | int) else None


def is_blank(cell: Any) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


def is_missing(cell: Any) -> bool:
    """Blank, or a word that tools write for that."""
    if isinstance(cell, str):
        return cell.isspace() or (len(cell) < 9 and cell.strip().lower() in _MISSING)
    return is_blank(cell) or cell == []


def loose(name: str) -> str:
    """A header or key without its case, spaces and punctuation."""
    return _letters(name[:200])


@lru_cache(maxsize=4096)
def _letters(name: str) -> str:
    return _PUNCTUATION.sub("", name.casefold())


def shown(value: Any) -> str:
    """A value as an error message quotes it."""
    if isinstance(value, str):
        return repr(valid_unicode(value if len(value) <= 60 else f"{value[:60]}…"))
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return json.dumps(value) if isinstance(value, bool | None) else str(value)
