"""deadpan's own JSON message: what users write, and what `publish` and the bridges add to it."""

import base64
from dataclasses import fields

from pydantic import TypeAdapter, ValidationError

from deadpan.inputs.formats.decoding import Unreadable, dump_json, storable
from deadpan.inputs.formats.links import exact_id, may_be_rounded
from deadpan.inputs.formats.reading import EMPTY, Context
from deadpan.inputs.formats.times import as_written, time_or_none
from deadpan.inputs.formats.values import Json, is_blank, list_at, object_at, shown, text_at
from deadpan.records import Deletion, Item, Post, Rejected, make_key

FIELDS = ("id", "text", "images", "created_at", "author", "lang", "platform")

_DETAILS = "deadpan"
"""The one key under which a published message keeps what `FIELDS` have no place for."""
_VERSION = 1
_RESERVED = {*FIELDS, _DETAILS}
_POST, _DELETION = TypeAdapter(Post), TypeAdapter(Deletion)
# In base64 this still fits Kafka's default message size.
_MAX_RAW_BYTES = 512 << 10


def check_types(message: Json, context: Context) -> None:
    """Raises `Unreadable`, naming the field, for a message that a user has written wrongly."""
    for name in FIELDS:
        if is_blank(value := message.get(name)):
            continue
        if name == "created_at":
            try:
                as_written(value, context.date_order, context.zone)
            except Unreadable as error:
                raise Unreadable(f"{name}: {error}") from None
        elif name == "images":
            for image in list_at(value):
                if not isinstance(image, str | dict | None):
                    raise Unreadable(f"images: expected URLs or paths, not {shown(image)}")
        elif name in ("text", "lang") and not isinstance(value, str | list):
            raise Unreadable(f"{name}: expected a string, not {shown(value)}")
        elif name not in ("text", "lang") and isinstance(value, bool | list | dict):
            raise Unreadable(f"{name}: expected a string or a whole number, not {shown(value)}")


def is_plain(message: Json) -> bool:
    """Whether it has a text with its author, and no other keys than ours."""
    is_flat = message.keys() <= _RESERVED and dict not in map(type, message.values())
    return is_flat and bool(text_at(message.get("text")) and text_at(message.get("author")))


def is_published(message: Json) -> bool:
    details = object_at(message, _DETAILS)
    return "version" in details and "kind" in details


def read_published(message: Json, context: Context) -> list[Item]:
    """A message from `to_message`. Its values are checked, but not tidied a second time."""
    details = message[_DETAILS]
    if details["version"] != _VERSION:
        raise Unreadable(
            f"the message has version {shown(details['version'])}, and this deadpan reads "
            f"version {_VERSION}; upgrade deadpan"
        )
    if details["kind"] == "rejected":
        raw = base64.b64decode(text_at(details, "raw"))
        return [Rejected(error=text_at(details, "error"), raw=raw)]
    if details["kind"] not in ("post", "delete"):
        raise Unreadable(f"kind: {shown(details['kind'])} is not post, delete or rejected")
    given = details | {name: message.get(name) for name in FIELDS}
    values = storable({name: value for name, value in given.items() if value is not None})
    extra = storable({key: value for key, value in message.items() if key not in _RESERVED})
    values["extra"] = extra | object_at(values, "extra")
    for name in {"created_at", "edited_at"} & values.keys():
        values[name] = time_or_none(given[name])
        values["extra"] |= {} if values[name] else {name: storable(given[name])}
    if "key" not in details and _is_exact(post_id := text_at(values, "id")):
        is_mastodon = values.get("platform") == "mastodon" and details["kind"] == "delete"
        values["key"] = None if is_mastodon else make_key(values.get("platform"), post_id)
    try:
        item = (_POST if details["kind"] == "post" else _DELETION).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise Unreadable(f"{first['loc'][0]}: {first['msg'].lower()}") from None
    if isinstance(item, Post) and not item.text and not item.images:
        raise Unreadable(EMPTY)
    if isinstance(item, Post) and max(abs(item.likes or 0), abs(item.reposts or 0)) >= 2**63:
        raise Unreadable("likes, reposts: expected whole numbers of at most 64 bits")
    return [item]


def to_message(item: Item) -> bytes:
    """A message that `parse_message` reads back as the same item."""
    if isinstance(item, Rejected):
        raw = base64.b64encode(item.raw[:_MAX_RAW_BYTES]).decode()
        details = {"version": _VERSION, "kind": "rejected", "error": item.error, "raw": raw}
        return dump_json({_DETAILS: details})
    values = {field.name: getattr(item, field.name) for field in fields(item)}
    extra = values.pop("extra", {})
    values = {name: v for name, v in values.items() if v is not None and v != ()}
    message = {name: values.pop(name) for name in FIELDS if name in values}
    message |= {key: value for key, value in extra.items() if key not in _RESERVED}
    if item.id is not None:
        values["key"] = item.key  # Null too, or the reader would make one of the id.
    if clashing := {key: value for key, value in extra.items() if key in _RESERVED}:
        values["extra"] = clashing
    kind = "post" if isinstance(item, Post) else "delete"
    return dump_json(message | {_DETAILS: {"version": _VERSION, "kind": kind} | values})


def _is_exact(post_id: str) -> bool:
    is_number = post_id.isdecimal() and len(post_id) <= 20
    return bool(exact_id(post_id)) and not (is_number and may_be_rounded(int(post_id)))
