"""deadpan's own JSON message."""

import base64
import math
from collections.abc import Callable
from datetime import datetime
from typing import Any

from deadpan.inputs.formats.decoding import Unreadable, dump_json, storable, valid_unicode
from deadpan.inputs.formats.reading import EMPTY, UNKNOWN, Context, make_post
from deadpan.inputs.formats.times import parse_time
from deadpan.inputs.formats.values import (
    Json,
    identifier,
    is_rounded,
    language,
    list_at,
    object_at,
    shown,
    text_at,
)
from deadpan.records import Deletion, Item, Post, Rejected, make_key

FIELDS = ("id", "text", "images", "created_at", "author", "lang", "platform")

_DETAILS = "deadpan"
"""The one key under which a published message keeps what `FIELDS` have no place for."""
_VERSION = 1
_RESERVED = {*FIELDS, _DETAILS}
# In base64 this still fits Kafka's default message size.
_MAX_RAW_BYTES = 512 << 10


def read(message: Json, context: Context) -> list[Item]:
    """A message as users write it."""
    text, images = _field(message, "text", _string), _field(message, "images", _images)
    if "text" not in message and not images:
        keys = ", ".join(shown(key) for key in list(message)[:8]) or "none"
        raise Unreadable(f"{EMPTY}, and {UNKNOWN} (its keys: {keys})")
    post_id, platform = _field(message, "id", _id), _field(message, "platform", _name)
    trusted = post_id and not is_rounded(message["id"])
    post = make_post(
        text=text or "",
        images=images or (),
        id=post_id,
        key=make_key(platform, post_id) if trusted else None,
        platform=platform,
        created_at=_field(message, "created_at", lambda value: _time(value, context.date_order)),
        author=_field(message, "author", _name),
        lang=language(_field(message, "lang", _string)),
        extra=storable({key: value for key, value in message.items() if key not in FIELDS}),
    )
    return [post]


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
        raw = _field(details, "raw", _base64) or b""
        return [Rejected(error=text_at(details, "error"), raw=raw)]
    common = {name: _field(message, name, _string) for name in ("id", "author", "platform")}
    common["key"] = _field(details, "key", _string)
    common["created_at"] = _field(message, "created_at", _time)
    if details["kind"] == "delete":
        return [Deletion(**common)]
    if details["kind"] != "post":
        raise Unreadable(f"kind: {shown(details['kind'])} is not post, delete or rejected")
    extra = {key: value for key, value in message.items() if key not in _RESERVED}
    post = Post(
        text=_field(message, "text", _string) or "",
        images=_field(message, "images", _strings) or (),
        lang=_field(message, "lang", _string),
        extra=storable(extra | object_at(details, "extra")),
        **common,
        **{
            name: value
            for name, check in _POST_DETAILS.items()
            if (value := _field(details, name, check)) is not None
        },
    )
    if not post.text and not post.images:
        raise Unreadable(EMPTY)
    return [post]


def to_message(item: Item) -> bytes:
    """A message that `parse_message` reads back as the same item."""
    message: Json = {}
    details: Json
    if isinstance(item, Rejected):
        raw = base64.b64encode(item.raw[:_MAX_RAW_BYTES]).decode()
        details = {"kind": "rejected", "error": item.error, "raw": raw}
    elif isinstance(item, Deletion):
        message = _present(item, "id", "created_at", "author", "platform")
        details = {"kind": "delete"} | _present(item, "key")
    else:
        message = _present(item, *FIELDS)
        message |= {key: value for key, value in item.extra.items() if key not in _RESERVED}
        details = {"kind": "post"} | _present(item, "key", *_POST_DETAILS)
        if clashing := {key: value for key, value in item.extra.items() if key in _RESERVED}:
            details["extra"] = clashing
    return dump_json(message | {_DETAILS: {"version": _VERSION} | details})


def _present(item: Item, *names: str) -> Json:
    return {name: value for name in names if (value := getattr(item, name)) not in (None, ())}


def _field(message: Json, name: str, check: Callable[[Any], Any]) -> Any:
    value = message.get(name)
    if value is None or (isinstance(value, float) and math.isnan(value)):  # pandas' "missing".
        return None
    try:
        return check(value)
    except Unreadable as error:
        raise Unreadable(f"{name}: {error}") from None


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise Unreadable(f"expected a string, not {shown(value)}")
    return valid_unicode(value)


def _strings(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise Unreadable(f"expected a list of strings, not {shown(value)}")
    return tuple(map(_string, value))


def _images(value: Any) -> list[str]:
    images = [image for image in list_at(value) if image is not None]
    for image in images:
        if not isinstance(image, str):
            raise Unreadable(f"expected URLs, data URIs or paths, not {shown(image)}")
    return [valid_unicode(image).strip() for image in images]


def _id(value: Any) -> str | None:
    return str(value) if isinstance(value, float) and not value.is_integer() else _name(value)


def _name(value: Any) -> str | None:
    name = identifier(value)
    if name is None and not isinstance(value, str):
        raise Unreadable(f"expected a string or a whole number, not {shown(value)}")
    return name


def _time(value: Any, date_order: str | None = None) -> datetime | None:
    return None if isinstance(value, str) and not value.strip() else parse_time(value, date_order)


def _count(value: Any) -> int:
    if type(value) is not int or not -(2**63) <= value < 2**63:
        raise Unreadable(f"expected a whole number of at most 64 bits, not {shown(value)}")
    return value


def _base64(value: Any) -> bytes:
    try:
        return base64.b64decode(_string(value))
    except ValueError:
        raise Unreadable("expected base64") from None


_POST_DETAILS: dict[str, Callable[[Any], Any]] = {
    "url": _string,
    "edited_at": _time,
    "repost_of": _string,
    "reply_to": _string,
    "hashtags": _strings,
    "mentions": _strings,
    "likes": _count,
    "reposts": _count,
    "watches": _strings,
}
