"""Telling from a JSON value's content whose format it is in."""

from collections.abc import Callable
from typing import Any

from deadpan.inputs.formats import bluesky, mastodon, native, x_v1, x_v2, x_web
from deadpan.inputs.formats.decoding import Unreadable
from deadpan.inputs.formats.reading import NOTICES, PRIVATE, Context, read_each
from deadpan.inputs.formats.values import Json, loose, object_at, objects_at, shown, text_at
from deadpan.records import Item

LIST_KEYS = (
    *("orderedItems", "feed", "posts", "statuses", "tweets", "records", "results", "items"),
    *("messages", "rows", "data"),
)
"""Where responses and hand-made wrappers keep their posts."""

_ENVELOPE_KEYS = ("data", "tweet", "status", "post", "result", "thread", "_source")
_MAX_WRAPPERS = 8
_OWN_NAMES = {loose(name): name for name in native.FIELDS}

_Reader = Callable[[Json, Context], list[Item]]


def _is_own(record: Json) -> bool:
    """No platform has these keys, whatever else of the user's lies beside them."""
    if "text" not in record:
        return "images" in record and record.keys().isdisjoint(("full_text", "account", "record"))
    return "images" in record or "platform" in record or isinstance(record.get("author"), str)


# The first match wins. Those that may have a `text` key come before deadpan's plainest message,
# and the rest after it, so that a user's `data` or `event` key stays the user's.
_FORMATS: tuple[tuple[Callable[[Json], bool], _Reader], ...] = (
    (native.is_published, native.read_published),
    (_is_own, native.read),
    (x_web.is_tweet, x_web.read),
    (x_v1.is_tweet, x_v1.read),
    (x_v2.is_tweet, x_v2.read),
    (mastodon.is_status, mastodon.read_status),
    (lambda record: "text" in record, native.read),
    (bluesky.is_event, bluesky.read_event),
    (bluesky.is_view, bluesky.read_view),
    (mastodon.is_event, mastodon.read_event),
    (mastodon.is_activity, mastodon.read_activity),
    (x_v1.is_stream_event, x_v1.read_stream_event),
    (x_v2.is_response, x_v2.read_response),
    (lambda record: "direct_message" in record, lambda _, context: context.skip(PRIVATE)),
    (lambda record: record.keys() == {"error"}, lambda _, context: context.skip(NOTICES)),
)


def understand(value: Any, context: Context, wrappers: int = 0) -> list[Item]:
    """The items in a JSON value. Raises `Unreadable`."""
    if wrappers > _MAX_WRAPPERS:
        raise Unreadable(f"there is no post within the limit of {_MAX_WRAPPERS} nested wrappers")
    if isinstance(value, list):
        return read_each(value, lambda element: understand(element, context, wrappers + 1))
    if not isinstance(value, dict):
        raise Unreadable(f"expected a JSON object, not {shown(value)}")
    if chosen := _with_chosen_keys(value, context):
        return native.read(chosen, context)
    for recognises, read in _FORMATS:
        if recognises(value):
            return read(value, context)
    if (inner := _contents(value)) is not None:
        try:
            return understand(inner, context, wrappers + 1)
        except Unreadable as error:
            if site := text_at(value, "source_platform"):  # Zeeschuimer's envelope.
                raise Unreadable(f"a capture from {shown(site)}: {error}") from None
            raise
    return native.read({_OWN_NAMES.get(loose(key)) or key: v for key, v in value.items()}, context)


def _with_chosen_keys(record: Json, context: Context) -> Json | None:
    """`--column` also names the keys of JSON that is in nobody's format."""
    names = {key: name for name, key in context.columns.items() if key in record}
    if not names or not ("text" in names.values() or "text" in record):
        return None
    kept = {key: value for key, value in record.items() if key not in names}
    return kept | {name: record[key] for key, name in names.items()}


def _contents(wrapper: Json) -> Any:
    for key in LIST_KEYS:
        if isinstance(wrapper.get(key), list):
            return wrapper[key]
    for key in _ENVELOPE_KEYS:
        if inner := object_at(wrapper, key):
            return inner
    if any(loose(key) == "text" for key in wrapper):
        return None
    lists = [v for v in wrapper.values() if isinstance(v, list) and objects_at(v[:1])]
    if len(lists) == 1 and "id" not in wrapper:
        return lists[0]
    only = next(iter(wrapper.values())) if len(wrapper) == 1 else None
    return only if isinstance(only, dict) else None
