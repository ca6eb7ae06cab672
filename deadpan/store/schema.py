"""The result table's columns, and the row that each kind of item becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import Enum, auto
from typing import Any

import orjson
import pyarrow as pa

from deadpan.records import Deletion, Item, Post, Result

FORMAT_PROPERTY = "deadpan.formatVersion"
PARTITIONS = ["kind", "day"]
KINDS = ("post", "delete", "rejected")
MAX_RAW_BYTES = 1 << 20

ERASED = "erased"
"""The `status` of a deleted post's row once its content is gone."""

_REFUSALS = (pa.ArrowException, ValueError, TypeError, OverflowError)
_TIME = pa.timestamp("us", tz="UTC")
_STRINGS = pa.list_(pa.field("element", pa.string()))


class Role(Enum):
    ORIGIN = auto()
    """Where the row came from."""
    IDENTITY = auto()
    """Names a post or a person. It outlives a deletion, which is matched on it."""
    FACT = auto()
    """About the post, and tells neither who wrote it nor what it says."""
    CONTENT = auto()
    """Holds or repeats what somebody wrote, so a deletion erases it."""
    VERDICT = auto()
    """What the models made of the post."""


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    role: Role
    since: int = 1
    """The format version that added it. Older rows have null."""
    handed_off: bool = True
    """Whether a message about the post has it. None has the origin."""


# New ones go last, where an older table gains them.
COLUMNS = (
    Column("kind", pa.string(), Role.ORIGIN),
    Column("source", pa.string(), Role.ORIGIN),
    Column("partition", pa.int64(), Role.ORIGIN),
    Column("offset", pa.int64(), Role.ORIGIN),
    Column("item", pa.int32(), Role.ORIGIN),
    Column("key", pa.string(), Role.IDENTITY),
    Column("platform", pa.string(), Role.FACT),
    Column("id", pa.string(), Role.IDENTITY),
    Column("url", pa.string(), Role.CONTENT),
    Column("created_at", _TIME, Role.FACT),
    Column("edited_at", _TIME, Role.FACT),
    Column("author", pa.string(), Role.IDENTITY),
    Column("lang", pa.string(), Role.FACT),
    Column("text", pa.string(), Role.CONTENT),
    Column("images", _STRINGS, Role.CONTENT),
    Column("image_text", pa.string(), Role.CONTENT),
    Column("repost_of", pa.string(), Role.IDENTITY),
    Column("reply_to", pa.string(), Role.IDENTITY),
    Column("hashtags", _STRINGS, Role.CONTENT),
    Column("mentions", _STRINGS, Role.CONTENT),
    Column("likes", pa.int64(), Role.FACT),
    Column("reposts", pa.int64(), Role.FACT),
    Column("watches", _STRINGS, Role.FACT),
    Column("extra", pa.string(), Role.CONTENT, handed_off=False),
    Column("score", pa.float64(), Role.VERDICT),
    Column("sarcastic", pa.bool_(), Role.VERDICT),
    Column("threshold", pa.float64(), Role.VERDICT),
    Column("marker", pa.bool_(), Role.VERDICT),
    Column("weight_text", pa.float32(), Role.VERDICT, handed_off=False),
    Column("weight_cross", pa.float32(), Role.VERDICT, handed_off=False),
    Column("weight_image", pa.float32(), Role.VERDICT, handed_off=False),
    Column("explanation", pa.string(), Role.CONTENT),
    Column("status", pa.string(), Role.VERDICT),
    Column("image_status", pa.string(), Role.VERDICT),
    Column("error", pa.string(), Role.ORIGIN),
    Column("raw", pa.string(), Role.ORIGIN),
    Column("model", pa.string(), Role.VERDICT),
    Column("processed_at", _TIME, Role.FACT),
    Column("day", pa.date32(), Role.ORIGIN),
    Column("sentiment", pa.string(), Role.VERDICT, since=2),
    Column("target", pa.string(), Role.CONTENT, since=2),
    # Another person's words, whose deletion the receiver would not hear of.
    Column("reply_to_text", pa.string(), Role.CONTENT, since=2, handed_off=False),
    Column("quote_of", pa.string(), Role.IDENTITY, since=2),
    Column("sensitive", pa.bool_(), Role.FACT, since=2),
    Column("server", pa.string(), Role.ORIGIN, since=2),
)


def names(*roles: Role) -> list[str]:
    return [column.name for column in COLUMNS if column.role in roles]


FORMAT_VERSION = max(column.since for column in COLUMNS)
SCHEMA = pa.schema(pa.field(c.name, c.type, c.name not in ("kind", "key")) for c in COLUMNS)
FILE_SCHEMA = pa.schema(field for field in SCHEMA if field.name not in PARTITIONS)
HANDED_OFF = [c.name for c in COLUMNS if c.handed_off and c.role is not Role.ORIGIN]

Row = dict[str, Any]
"""Column names to values. A missing column is null; the commit fills `processed_at` and `day`."""


@dataclass(frozen=True, slots=True)
class Origin:
    source: str
    partition: int
    offset: int
    item: int
    key: str
    """The row's key when the item has none of its own."""


def to_row(item: Item, origin: Origin, result: Result | None = None) -> Row:
    row = _columns(origin)
    if isinstance(item, Post):
        extra = orjson.dumps(item.extra, default=str).decode() if item.extra else None
        row |= _columns(item) | (_columns(result) if result else {})
        return row | {"kind": "post", "key": item.key or origin.key, "extra": extra}
    if isinstance(item, Deletion):
        return row | _columns(item) | {"kind": "delete", "key": item.key or origin.key}
    raw = item.raw[:MAX_RAW_BYTES].decode(errors="backslashreplace")
    return row | {"kind": "rejected", "error": item.error, "raw": raw}


def storable(kind: str, rows: Sequence[Row]) -> dict[str, pa.Table]:
    """The rows, by kind. One that Arrow refuses becomes a rejected row, and stops no other."""
    try:
        return {kind: pa.Table.from_pylist(rows, FILE_SCHEMA)}
    except _REFUSALS:
        by_kind: dict[str, list[Row]] = {kind: [], "rejected": []}
    for row in rows:
        try:
            pa.Table.from_pylist([row], FILE_SCHEMA)
            by_kind[kind].append(row)
        except _REFUSALS as error:
            place = {name: row.get(name) for name in ("partition", "offset", "item")}
            said = {"source": row.get("source") or "", "key": row["key"], "raw": row}
            said["error"] = f"the table cannot hold one of its values: {type(error).__name__}"
            texts = {name: ascii(value)[:MAX_RAW_BYTES].strip("'") for name, value in said.items()}
            by_kind["rejected"].append(place | texts | {"processed_at": row["processed_at"]})
    return {name: pa.Table.from_pylist(some, FILE_SCHEMA) for name, some in by_kind.items()}


def _columns(value: Origin | Post | Deletion | Result) -> Row:
    return {column.name: getattr(value, column.name) for column in fields(value)}
