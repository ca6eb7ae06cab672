"""Taking fields out of JSON that may lack them, or hold the wrong type in their place."""

import re
from typing import Any

from deadpan.inputs.formats.decoding import valid_unicode

Json = dict[str, Any]

_NO_LANGUAGE = re.compile(r"und|zxx|mul|mis|art|nan|q[a-t][a-z]")
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{1,8}){0,4}")
# Listening tools spell languages out. Any other name is left to language detection.
_LANGUAGE_NAMES = {
    "english": "en", "eng": "en", "german": "de", "french": "fr", "spanish": "es",
    "italian": "it", "portuguese": "pt", "dutch": "nl", "russian": "ru", "turkish": "tr",
    "arabic": "ar", "hindi": "hi", "japanese": "ja", "korean": "ko", "chinese": "zh",
}  # fmt: skip


def at(value: Any, *path: str) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def object_at(value: Any, *path: str) -> Json:
    found = at(value, *path)
    return found if isinstance(found, dict) else {}


def list_at(value: Any, *path: str) -> list[Any]:
    """A lone value counts as a list of one."""
    found = at(value, *path)
    return found if isinstance(found, list) else [] if found is None else [found]


def objects_at(value: Any, *path: str) -> list[Json]:
    return [element for element in list_at(value, *path) if isinstance(element, dict)]


def text_at(value: Any, *path: str) -> str:
    found = at(value, *path)
    return valid_unicode(found) if isinstance(found, str) else ""


def identifier(value: Any) -> str | None:
    match value:
        case bool():
            return None
        case str():
            return valid_unicode(value).strip() or None
        case int():
            return str(value)
        case float() if value.is_integer():
            return str(int(value))
    return None


def is_rounded(value: Any) -> bool:
    """Whether an id is a float with more digits than a float holds."""
    return isinstance(value, float) and abs(value) >= 2**53


def count(value: Any) -> int | None:
    digits = identifier(value) or ""
    return int(digits) if re.fullmatch(r"[0-9]{1,18}", digits) else None


def language(value: Any) -> str | None:
    code = value.strip().lower() if isinstance(value, str) else ""
    code = _LANGUAGE_NAMES.get(code, code)
    return code if _LANGUAGE_CODE.fullmatch(code) and not _NO_LANGUAGE.fullmatch(code) else None


def loose(name: str) -> str:
    """A header or key without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def shown(value: Any) -> str:
    """A value as an error message quotes it."""
    match value:
        case dict():
            return "an object"
        case list():
            return "a list"
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case str():
            return repr(valid_unicode(value if len(value) <= 60 else f"{value[:60]}…"))
    return str(value)
