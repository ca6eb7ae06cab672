"""The result table's columns, and the row that each kind of item becomes."""

from dataclasses import dataclass, fields
from typing import Any

import orjson
import pyarrow as pa

from deadpan.records import Deletion, Item, Post

FORMAT_VERSION = 1
FORMAT_PROPERTY = "deadpan.formatVersion"
PARTITIONS = ["kind", "day"]
MAX_RAW_BYTES = 1 << 20

EXPLANATION_PENDING = "explanation_pending"
"""The one `status` that changes later, together with `explanation`."""
EXPLANATION_REPEATS_POST = "explanation_repeats_post"

_TIME = pa.timestamp("us", tz="UTC")
_STRINGS = pa.list_(pa.field("element", pa.string()))

SCHEMA = pa.schema(
    [
        pa.field("kind", pa.string(), nullable=False),
        ("source", pa.string()),
        ("partition", pa.int64()),
        ("offset", pa.int64()),
        ("item", pa.int32()),
        pa.field("key", pa.string(), nullable=False),
        ("platform", pa.string()),
        ("id", pa.string()),
        ("url", pa.string()),
        ("created_at", _TIME),
        ("edited_at", _TIME),
        ("author", pa.string()),
        ("lang", pa.string()),
        ("text", pa.string()),
        ("images", _STRINGS),
        ("image_text", pa.string()),
        ("repost_of", pa.string()),
        ("reply_to", pa.string()),
        ("hashtags", _STRINGS),
        ("mentions", _STRINGS),
        ("likes", pa.int64()),
        ("reposts", pa.int64()),
        ("watches", _STRINGS),
        ("extra", pa.string()),
        ("score", pa.float64()),
        ("sarcastic", pa.bool_()),
        ("threshold", pa.float64()),
        ("marker", pa.bool_()),
        ("weight_text", pa.float32()),
        ("weight_cross", pa.float32()),
        ("weight_image", pa.float32()),
        ("explanation", pa.string()),
        ("status", pa.string()),
        ("image_status", pa.string()),
        ("error", pa.string()),
        ("raw", pa.string()),
        ("model", pa.string()),
        ("processed_at", _TIME),
        ("day", pa.date32()),
    ]
)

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


def to_row(item: Item, origin: Origin) -> Row:
    row = _columns(origin)
    if isinstance(item, Post):
        extra = orjson.dumps(item.extra, default=str).decode() if item.extra else None
        return (
            row | _columns(item) | {"kind": "post", "key": item.key or origin.key, "extra": extra}
        )
    if isinstance(item, Deletion):
        return row | _columns(item) | {"kind": "delete", "key": item.key or origin.key}
    raw = item.raw[:MAX_RAW_BYTES].decode(errors="backslashreplace")
    return row | {"kind": "rejected", "error": item.error, "raw": raw}


def _columns(value: Origin | Post | Deletion) -> Row:
    return {column.name: getattr(value, column.name) for column in fields(value)}
