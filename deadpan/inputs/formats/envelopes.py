"""What pipelines and databases put around a post or its values."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from deadpan.inputs.formats.decoding import load_json
from deadpan.inputs.formats.limits import MAX_COLUMNS, MAX_KEY_LENGTH, MAX_LAYERS, MAX_PATH_DEPTH
from deadpan.inputs.formats.values import Json, flag, is_missing, list_at, loose, object_at, text_at

_SERIALISED = re.compile(r"""[\s\["'\\b]*+\{[\s\\]*+u?['"]|\s*+\[\s*+['"]""")
_BASE64_JSON = re.compile(r"(e[wy]|W[3wy]|I[iln])[\w+/-]{8,}={0,2}")

# MongoDB, Avro's JSON, DynamoDB and Firestore name a value's type in an object around it.
_TYPE = re.compile(
    r"\$(oid|date|uuid|number\w+)|string|bytes|boolean|int|long|float|double|array|map"
    r"|[a-z]\w*(\.\w+)*\.[A-Z]\w*|S|N|M|L|SS|BOOL|NULL|values|fields"
    r"|(string|integer|double|boolean|timestamp|null|map|array)Value"
)
_NOTICE = re.compile("channel_(join|leave)|GuildMemberJoin|bootstrap-(start|complete)")
_DELETED_FLAG = re.compile(r"(is|fivetran|sdc|abcdc|cdc)?deleted(at)?")
_OPERATION = re.compile(r"(cdc)?op|(op|operation|change|event)(type|name)|operation")
_EVENT = re.compile(r"type|kind|event|action|detailtype")
_DELETES = re.compile(
    r"d|(.*\b(post|comment|message|tweet|status|review|row|record|item)s? ?)?"
    r"(delete|remove)d?( v\d)?"
)


def opened(value: Any) -> Any:
    """The object or list that a string holds, as JSON, Python or base64. Or else `value`."""
    with suppress(ValueError):
        if isinstance(value, bytes):
            value = value.decode()
        if isinstance(value, str) and _BASE64_JSON.fullmatch(value):
            return opened(load_json(base64.b64decode(value, altchars="-_")))
        if isinstance(value, str) and _SERIALISED.match(value):
            return opened(load_json(value))
    return value


def untyped(record: Json) -> Json:
    """With plain values under their own names."""
    for names, values in (("columnnames", "columnvalues"), ("keynames", "keyvalues")):
        if names in record:  # As PostgreSQL's wal2json writes a row.
            return dict(
                zip(map(str, list_at(record, names)), list_at(record, values), strict=False)
            )
    return _bare(record, 0) if any(map(_is_typed, record.values())) else record


def _is_typed(value: Any) -> bool:
    return type(value) is dict and len(value) == 1 and bool(_TYPE.fullmatch(next(iter(value))))


def _bare(value: Any, depth: int) -> Any:
    if depth > MAX_LAYERS or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [_bare(element, depth + 1) for element in value]
    if depth and _is_typed(value):
        [(kind, inner)] = value.items()
        return None if kind == "NULL" else _bare(inner, depth + 1)
    return {key: _bare(inner, depth + 1) for key, inner in value.items()}


def is_notice(record: Json, *, has_text: bool) -> bool:
    """Whether a chat, a stream or a database wrote it about itself."""
    kind = text_at(record, "subtype") or text_at(record, "type")
    is_technical = record.keys() == {"error"} or record.get("op") in ("t", "m") or kind == "service"
    return bool(_NOTICE.fullmatch(kind)) or (is_technical and not has_text)


def says_deleted(record: Json, *, has_text: bool) -> bool:
    """Whether it is a change event that deletes. A post's own `type` or `action` is its user's."""
    fields = record | object_at(record, "metadata")
    for key, value in fields.items():
        role = _role(key[:50])
        if role == "flag" and flag(value):
            return True
        if role == "time" and not is_missing(value) and re.match(r"[1-9]", str(value)):
            return True
        if role == "operation" or (role == "event" and not has_text):
            words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", text_at(value)[:100]).lower()
            if _DELETES.fullmatch(words) and (words != "d" or role == "operation"):
                return True
    return False


@lru_cache(maxsize=4096)
def _role(key: str) -> str | None:
    name = loose(key)
    if deleted := _DELETED_FLAG.fullmatch(name):
        return "time" if deleted[2] else "flag"
    return (
        "operation" if _OPERATION.fullmatch(name) else "event" if _EVENT.fullmatch(name) else None
    )


def as_rows(record: Json) -> list[Json] | None:
    """A table that pandas has written as one object, by columns or as `columns` and `data`."""
    if isinstance(names := record.get("columns"), list) and isinstance(record.get("data"), list):
        return [dict(zip(map(str, names), row, strict=False)) for row in record["data"]]
    first = next(iter(record.values()), None)
    if not isinstance(first, dict) or not first or not all(map(str.isdecimal, first)):
        return None
    if all(isinstance(cells, dict) and cells.keys() == first.keys() for cells in record.values()):
        return [{name: cells[row] for name, cells in record.items()} for row in first]
    return None


def is_split_object(value: Any) -> bool:
    """Whether a list has the fields of one object, an element each, as in Facebook's exports."""
    if not isinstance(value, list) or not all(type(e) is dict and len(e) == 1 for e in value):
        return False
    return len({next(iter(element)) for element in value}) == len(value)


def picked(value: Any, path: list[str], from_all: bool) -> Any:
    """The value at a path. In a list a number picks one element, and a key reads `from_all`."""
    if not path:
        return value
    if isinstance(value := opened(value), dict):
        inner = next((v for key, v in value.items() if loose(key) == loose(path[0])), None)
        return picked(value.get(path[0], inner), path[1:], from_all)
    if isinstance(value, list) and path[0].isdecimal():
        return picked(next(iter(value[int(path[0]) :]), None), path[1:], from_all)
    elements = value if isinstance(value, list) else []
    found = [v for e in elements if (v := picked(object_at(e), path, from_all)) is not None]
    return found[0] if len(found) == 1 else found if found and from_all else None


def named_items(record: Json) -> Iterator[tuple[str, Any]]:
    """The keys that are tried for fields, with their values."""
    return (item for item in islice(record.items(), MAX_COLUMNS) if len(item[0]) <= MAX_KEY_LENGTH)


def flatten(record: Json, prefix: str = "", depth: int = 0) -> Json:
    """Every value by its dotted path, each object's own first. Lists stay whole."""
    columns: Json = {}
    nested: Json = {}
    for key, value in named_items(record):
        if len(columns) + len(nested) >= MAX_COLUMNS:
            break
        if key == "data" and is_split_object(value):
            value = {name: inner for element in value for name, inner in element.items()}
        inner = value
        if isinstance(value, str) and value.startswith(("{", "[")):
            inner = opened(value)
        if isinstance(inner, dict) and depth < MAX_PATH_DEPTH:
            nested |= flatten(inner, f"{prefix}{key}.", depth + 1)
        if not isinstance(value, dict):
            columns[f"{prefix}{key}"] = value
    return columns | {path: value for path, value in nested.items() if path not in columns}
