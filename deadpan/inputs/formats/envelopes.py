"""What pipelines and databases put around a post or its values."""

import base64
import re
from contextlib import suppress
from itertools import islice
from typing import Any

from deadpan.inputs.formats.decoding import load_json
from deadpan.inputs.formats.limits import MAX_COLUMNS, MAX_KEY_LENGTH, MAX_LAYERS, MAX_PATH_DEPTH
from deadpan.inputs.formats.values import Json, list_at, loose, object_at, objects_at

_SERIALISED = re.compile(r"""[\s\["'\\b]*+\{[\s\\]*+u?['"]|\s*+\[\s*+['"]""")
_BASE64_JSON = re.compile(r"(e[wy]|W[3wy]|I[iln])[\w+/-]{8,}={0,2}")

# MongoDB, Avro's JSON, DynamoDB and Firestore name a value's type in an object around it.
_TYPE = re.compile(
    r"\$(oid|date|uuid|number\w+)|string|bytes|boolean|int|long|float|double|array|map"
    r"|[a-z]\w*(\.\w+)*\.[A-Z]\w*|S|N|M|L|SS|BOOL|NULL|values|fields|Value"
    r"|(string|integer|double|boolean|timestamp|null|map|array)Value"
)
# Feeds, WordPress, Protobuf, Java and Go describe a value in an object around it.
_VALUES = {"label", "$t", "#text", "rendered", "value", "String", "Time"}
_VALUES |= {"seconds", "_seconds", "epochSecond"}
_DESCRIPTIONS = {"attributes", "type", "protected", "raw", "Valid", "set"}
_DESCRIPTIONS |= {"nano", "nanos", "_nanoseconds"}


def opened(value: Any) -> Any:
    """The object or list that a string holds, as JSON, Python or base64. Or else `value`."""
    if not isinstance(value, str | bytes):
        return value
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
    for kind in ("column", "key"):  # As PostgreSQL's wal2json writes a row, in its two versions.
        if names := list_at(record, f"{kind}names"):
            return dict(zip(map(str, names), list_at(record, f"{kind}values"), strict=False))
    listed = record.get("columns") or record.get("identity") or record.get("fields")
    if ("table" in record or "op" in record) and (cells := objects_at(listed)):
        operation = {"op": record.get("op") or record.get("action")}
        return {str(cell.get("name")): cell.get("value") for cell in cells} | operation
    if caption := record.get("edge_media_to_caption"):  # As Instagram's web app has it.
        return record | {"caption": picked(caption, ["edges", "0", "node", "text"], False)}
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


def unwrapped(value: Any) -> Any:
    """The one plain value that an object describes. Or else `value`."""
    if type(value) is not dict or len(value) > 3 or len(keys := value.keys() - _DESCRIPTIONS) != 1:
        return value
    inner = value[key := keys.pop()]
    return inner if key in _VALUES and not isinstance(inner, dict | list) else value


def as_rows(record: Json) -> list[Json] | None:
    """A table that pandas has written as one object, by columns or as `columns` and `data`."""
    if isinstance(names := record.get("columns"), list) and isinstance(record.get("data"), list):
        return [dict(zip(map(str, names), row, strict=False)) for row in record["data"]]
    first = next(iter(record.values()), None)
    if isinstance(first, list) and min(len(first), len(record)) > 1 and not objects_at(first[0]):
        is_even = all(type(cells) is list and len(cells) == len(first) for cells in record.values())
        rows = zip(*record.values(), strict=True) if is_even else ()
        return [dict(zip(record, row, strict=True)) for row in rows]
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


def named_items(record: Json) -> list[tuple[str, Any]]:
    """The keys that are tried for fields, with their values."""
    return [item for item in islice(record.items(), MAX_COLUMNS) if len(item[0]) <= MAX_KEY_LENGTH]


def flatten(record: Json, prefix: str = "", depth: int = 0) -> Json:
    """Every value by its dotted path, each object's own first. Lists stay whole."""
    columns: Json = {}
    nested: Json = {}
    for key, value in named_items(record):
        if len(columns) + len(nested) >= MAX_COLUMNS:
            break
        if type(value) in (int, bool) or (type(value) is str and value[:1] != "{"):
            columns[prefix + key] = value
            continue
        if key == "data" and is_split_object(value):
            value = {name: inner for element in value for name, inner in element.items()}
        if not isinstance(value := unwrapped(value), dict):
            columns[prefix + key] = value
        inner = opened(value) if isinstance(value, str) else value
        if isinstance(inner, dict) and depth < MAX_PATH_DEPTH:
            nested |= flatten(inner, f"{prefix}{key}.", depth + 1)
    return columns | nested | columns if nested else columns
