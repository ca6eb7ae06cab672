"""The objects of X's web app, as Zeeschuimer and 4CAT capture them."""

from deadpan.inputs.formats import x_v1
from deadpan.inputs.formats.reading import NOTICES, Context
from deadpan.inputs.formats.values import Json, object_at, objects_at, text_at
from deadpan.records import Item

_PLACEHOLDERS = ("TweetTombstone", "TweetUnavailable")


def is_tweet(record: Json) -> bool:
    is_typed = text_at(record, "__typename").startswith("Tweet")
    return is_typed or "full_text" in object_at(record.get("tweet") or record, "legacy")


def read(record: Json, context: Context) -> list[Item]:
    if record.get("__typename") in _PLACEHOLDERS:
        return context.skip(NOTICES)
    return x_v1.read(_as_v1(record), context)


def _as_v1(result: Json) -> Json:
    record = object_at(result, "tweet") or result
    tweet = record | object_at(record, "legacy")
    # The `id` beside `rest_id` is sometimes rounded.
    tweet["id_str"] = record.get("rest_id") or tweet.get("id_str")
    user = object_at(record, "core", "user_results", "result") or object_at(tweet, "user")
    tweet["user"] = user | object_at(user, "legacy") | object_at(user, "core")
    tweet["edit_history"] = tweet.get("edit_control")
    for name in ("retweeted_status", "quoted_status"):
        if other := object_at(tweet, f"{name}_result", "result"):
            tweet[name] = _as_v1(other)
    note = object_at(record, "note_tweet", "note_tweet_results", "result")
    return x_v1.lengthened(tweet, text_at(note, "text"), objects_at(note, "entity_set", "urls"))
