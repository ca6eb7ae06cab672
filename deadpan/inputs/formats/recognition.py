"""Telling from a JSON value's content whose format it is in, and where in it the posts lie."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from deadpan.inputs.formats import bluesky, envelopes, mastodon, names, native, x_v1, x_v2, x_web
from deadpan.inputs.formats.changes import change_in, is_notice, is_row_before, row_before, with_key
from deadpan.inputs.formats.decoding import Unreadable, load_json, utf8
from deadpan.inputs.formats.envelopes import named_items, opened, unwrapped
from deadpan.inputs.formats.layout import signed_prose
from deadpan.inputs.formats.limits import MAX_LAYERS, MAX_RECORD_BYTES
from deadpan.inputs.formats.mapped import NoText, chosen_values, read_object
from deadpan.inputs.formats.reading import NOTICES, PRIVATE, Context, or_rejected, read_each
from deadpan.inputs.formats.text import joined
from deadpan.inputs.formats.values import Json, loose, object_at, objects_at, shown, text_at
from deadpan.records import Deletion, Item, Post

LIST_KEYS = (
    *("orderedItems", "feed", "posts", "statuses", "tweets", "records", "results", "items"),
    *("messages", "rows", "data"),
)
"""Where responses and hand-made wrappers keep their posts."""

_CARRIERS = (
    *("payload", "after", "fullDocument", "NewImage", "dynamodb", "_source", "_airbyte_data"),
    *("data", "data_base64", "value", "detail", "result", "thread"),
)
"""Keys of envelopes, whose own ids and times are never the post's."""
_SEARCHED = 100
"""Of a list's elements, to tell whether it has posts."""
_PRIVATE_CHAT = re.compile(r"personal_chat|saved_messages|bot_chat|private_\w+|Direct\w*TextChat")
# Producers also forward several lines at once, or a Mastodon event just as it arrived.
_JSON_LINES = re.compile(rb"(?:\{[^\n]*+(?:(?<=\})|(?<=\}\r))(?:\n\s*+|\Z)){2,}+")
_SERVER_SENT_EVENT = re.compile(rb"event: ?([\w.]++)\r?\ndata:([^\n]*+)\s*+")

_Reader = Callable[[Json, Context], list[Item]]

# The first match wins. A record with a `text` key is tried only against the first group, so that
# a user's `data` or `event` key stays the user's.
_POSTS: dict[str, tuple[Callable[[Json], bool], _Reader]] = {
    "X's web format": (x_web.is_tweet, x_web.read),
    "X API v1.1": (x_v1.is_tweet, x_v1.read),
    "X API v2": (x_v2.is_tweet, x_v2.read),
    "Mastodon statuses": (mastodon.is_status, mastodon.read_status),
}
_EVENTS: dict[str, tuple[Callable[[Json], bool], _Reader]] = {
    "Bluesky events": (bluesky.is_event, bluesky.read_event),
    "Bluesky posts": (bluesky.is_view, bluesky.read_view),
    "Mastodon events": (mastodon.is_event, mastodon.read_event),
    "ActivityPub": (mastodon.is_activity, mastodon.read_activity),
    "X stream events": (x_v1.is_stream_event, x_v1.read_stream_event),
    "X API v2 responses": (x_v2.is_response, x_v2.read_response),
}
_FORMATS = _POSTS | _EVENTS


def parse_message(data: bytes, context: Context | None = None) -> list[Item]:
    """Everything in one JSON message. Never raises: what is unreadable comes back `Rejected`."""
    if not data or data.isspace():  # A keep-alive.
        return []
    if len(data) <= MAX_RECORD_BYTES and _JSON_LINES.fullmatch(data):
        return [item for line in data.split(b"\n") for item in parse_message(line, context)]
    return or_rejected(lambda: understand(_load_text(data), context or Context()), data)


def _load_text(data: bytes) -> Any:
    if event := _SERVER_SENT_EVENT.fullmatch(data):
        return {"event": event[1].decode(), "payload": utf8(event[2]).strip()}
    return load_json(data)


def understand(value: Any, context: Context, layers: int = 0) -> list[Item]:
    """The items in a JSON value. Raises `Unreadable`."""
    if layers > MAX_LAYERS:
        raise Unreadable(f"there is no post within the limit of {MAX_LAYERS} layers of wrapping")
    if (value := opened(value)) is None:
        return context.skip("tombstones")
    if isinstance(value, list):
        return read_each(value, lambda element: understand(element, context, layers + 1))
    if not isinstance(value, dict):
        raise Unreadable(f"expected a JSON object, not {shown(value)}")
    if native.is_published(value):
        return native.read_published(value, context)
    if native.is_plain(value) and not context.chosen:  # Nothing below could apply.
        return read_object(value, context)
    record = envelopes.untyped(value)
    if is_private(record):
        context.skipped[PRIVATE] += len(objects_at(record, "messages")) or 1
        return []
    if (name := _format_of(record)) in _EVENTS:
        return _read_known(name, record, context)
    text = _text_key(record, context)
    if (change := change_in(record, has_text=bool(text))) and change != "deleted":
        return context.skip_row(change)
    context = replace(context, is_deleting=True) if change else context
    if name:
        return _read_known(name, record, context)
    if is_notice(record, has_text=bool(text)):
        return context.skip(NOTICES)
    if rows := envelopes.as_rows(record):
        return understand(rows, context, layers + 1)
    if not (contents := _contents(record, text, context, is_last_resort=False)):
        try:
            return read_object(record, context)
        except NoText:
            if not (contents := _contents(record, text, context, is_last_resort=True)):
                raise
    return [
        item
        for key, inner in contents.items()
        for item in understand(inner, _within(key, record, context), layers + 1)
    ]


def is_private(record: Json) -> bool:
    """Whether it is a private message, or a chat of them in an account's export."""
    if "messages" not in record:
        return "direct_message" in record
    kind = text_at(record, "type") or text_at(record, "channel", "type")
    return "participants" in record or bool(_PRIVATE_CHAT.fullmatch(kind))


def _format_of(record: Json) -> str | None:
    # No platform has these keys, whatever else of the user's lies beside them.
    is_own = "images" in record or "platform" in record or isinstance(record.get("author"), str)
    formats = _FORMATS if "text" not in record else {} if is_own else _POSTS
    name = next((name for name, (recognises, _) in formats.items() if recognises(record)), None)
    # Scrapers keep some of a platform's keys, and rename others.
    is_renamed = name in _POSTS and "created_at" not in record and _has_key(record, "created_at")
    return None if is_renamed and "timestamp_ms" not in record else name


def _read_known(name: str, record: Json, context: Context) -> list[Item]:
    items = _FORMATS[name][1](record, context)
    context.note(f"read as {name}.")
    if context.is_deleting:
        posts = (item for item in items if isinstance(item, Post))
        items = [Deletion(platform=post.platform, id=post.id, key=post.key) for post in posts]
    context.mind_rounding(items)
    if len(items) != 1 or not isinstance(post := items[0], Post):
        return items
    fields = list(chosen_values(record, context))
    if name in _POSTS:  # A scraper may have flattened or renamed these.
        lacking = {field for field in ("author", "images", "reply_to") if not getattr(post, field)}
        fields += lacking & _named_fields(record)
    fields += ["key"] * ("id" in fields) + ["hashtags", "mentions"] * ("text" in fields)
    with suppress(Unreadable):
        for other in read_object(record, context) if fields else ():
            post = replace(post, **{f: getattr(other, f) for f in fields if hasattr(other, f)})
    return [post]


def _within(key: str, envelope: Json, context: Context) -> Context:
    """A choice is a path from the post, or from any envelope around it."""
    if not context.chosen:
        return context
    paths = {field: path.removeprefix(f"{key}.") for field, path in context.chosen.items()}
    if paths.get("text") == key and isinstance(envelope[key], str):  # It names the wrapping.
        context.taken.setdefault("text", set())
        del paths["text"]
    outer = chosen_values(envelope | {key: None}, context)
    return replace(context, chosen=paths, envelope={f: v for f, v in outer.items() if f in paths})


def _contents(record: Json, text: str | None, context: Context, is_last_resort: bool) -> Json:
    """The keys that hold the posts, with their values. Empty if the record itself is the post."""
    head, _, rest = context.chosen.get("text", "").partition(".")
    is_list = isinstance(record.get(head), list) and not envelopes.is_split_object(record[head])
    if is_list and rest and not rest[0].isdecimal():  # The user has chosen each of its elements.
        return {head: record[head]}
    is_signed = _has_key(record, "author")
    if text and not is_signed and (inner := _shipped(record, text, context)):
        return {text: inner}
    is_log = text in ("message", "msg") and not _has_key(record, "id")
    if text and (is_signed or text == "text") and not is_log:
        return {}
    before = row_before(record) if context.is_deleting else {}
    for key in filter(record.__contains__, (*_CARRIERS, *before, *LIST_KEYS)):
        inner = before.get(key) or opened(record[key])
        is_split = key == "data" and envelopes.is_split_object(inner)
        if isinstance(inner, dict | list) and not (is_split and _has_key(record, "created_at")):
            is_filled = any(inner.values() if isinstance(inner, dict) else inner)
            is_only_hope = not text and (is_last_resort or (context.is_deleting and is_filled))
            if is_only_hope or _holds_post(inner, context, key if is_signed else None):
                return {key: inner}
    if (text or is_signed) and not is_last_resort:
        return {}
    inners = {key: opened(value) for key, value in named_items(record) if not is_row_before(key)}
    if is_last_resort and context.is_deleting:
        return {k: v for k, v in inners.items() if any(map(row_before, objects_at(v)))}
    if is_last_resort:
        inners = {key: inner for key, inner in inners.items() if not _is_outcome(inner)}
        named = {k: _posts_of(v, context) for k, v in inners.items() if _holds_post(v, context)}
        return named or {k: v for k, v in inners.items() if _holds_prose(v)}
    posts = {
        key: with_key(inner, record)
        for key, inner in inners.items()
        if isinstance(inner, dict) and names.analyse(key).is_own
        if _holds_post(inner, context, key if inner is record[key] else None)
    }
    return {} if len(posts) > 1 and "comment" in posts else posts  # The other is its parent.


def _is_outcome(value: Any) -> bool:
    """What a response says of its request, as in {"status": 200, "msg": "OK"}."""
    keys = object_at(value).keys()
    return len(keys) <= 3 and bool(keys & {"status", "code"}) and not _has_key(value, "id")


def _shipped(record: Json, text: str, context: Context) -> Any:
    """The post in a log shipper's or a queue's message. What an author wrote stays text."""
    is_message = loose(text) in ("message", "msg", "body")
    if is_message and text_at(record, text).startswith('{"'):
        return load_json(record[text])
    inner = opened(record[text]) if is_message or "id" not in record else None
    return inner if _holds_post(inner, context) else None


def _posts_of(value: Any, context: Context) -> Any:
    """A list of posts stays whole, so that a bad one is rejected. Others lose their cursors."""
    if not isinstance(value, list) or any(_text_key(e, context) for e in objects_at(value)):
        return value
    return [element for element in value if _holds_post(opened(element), context)]


def _holds_post(value: Any, context: Context, key: str | None = None, depth: int = 0) -> bool:
    """Under a `key` that may only group the outer post's fields, a text alone is no post."""
    if depth > MAX_LAYERS or not isinstance(value, dict | list):
        return False
    if isinstance(value, list):
        elements = map(opened, value[:_SEARCHED])
        return any(_holds_post(element, context, None, depth + 1) for element in elements)
    if _format_of(value := envelopes.untyped(value)):
        return True
    if _text_key(value, context):
        is_group = key and (names.FILLER.fullmatch(key) or key in ("content", "body", "text"))
        marks = ("id",) if is_group else ("id", "author", "created_at")
        if not key or any(_has_key(value, field) for field in marks):
            return True
    return (not key and bool(change_in(value, has_text=False))) or any(
        _holds_post(opened(v), context, k if key and type(v) is dict else None, depth + 1)
        for k, v in named_items(value)
        if not key or (names.analyse(k).is_own and (k in _CARRIERS or not isinstance(v, list)))
    )


def _holds_prose(value: Any, depth: int = 0) -> bool:
    """Posts whose text has no telling name, or that have only a title."""
    if depth > MAX_LAYERS or not isinstance(value, dict | list):
        return False
    if isinstance(value, dict) and signed_prose(dict(named_items(value))):
        return True
    inners = value[:_SEARCHED] if isinstance(value, list) else value.values()
    return any(_holds_prose(inner, depth + 1) for inner in inners)


def _text_key(record: Json, context: Context) -> str | None:
    if choice := context.chosen.get("text"):
        wanted = loose(choice), loose(choice.rpartition(".")[2])
        keys = (key for key in record if loose(key) in wanted)
    else:
        keys = (key for key, _ in named_items(record) if "text" in names.suggested(key))
    if not choice and joined(record.get("text")):
        return "text"
    return next((key for key in keys if joined(unwrapped(record[key]))), None)


def _has_key(record: Json, field: str) -> bool:
    return field in _named_fields(record)


def _named_fields(record: Json) -> set[str]:
    return {f for k, v in named_items(record) if v and k != "name" for f in names.suggested(k)}
