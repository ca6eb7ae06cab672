"""The objects of X's web app, as Zeeschuimer and 4CAT capture them."""

from deadpan.inputs.formats import x_v1
from deadpan.inputs.formats.reading import NOTICES, Context
from deadpan.inputs.formats.values import Json, object_at, objects_at, text_at
from deadpan.inputs.formats.x_tweet import Tweet
from deadpan.records import Item

_PLACEHOLDERS = ("TweetTombstone", "TweetUnavailable")


def is_tweet(record: Json) -> bool:
    return text_at(record, "__typename").startswith("Tweet") or (
        "full_text" in object_at(_unwrap(record), "legacy")
    )


def read(record: Json, context: Context) -> list[Item]:
    if record.get("__typename") in _PLACEHOLDERS:
        return context.skip(NOTICES)
    record = _unwrap(record)
    tweet = _reduce(record)
    for holder in (object_at(record, "legacy"), record):
        if original := object_at(holder, "retweeted_status_result", "result"):
            tweet.original = _reduce(_unwrap(original))
    if quoted := object_at(record, "quoted_status_result", "result"):
        tweet.parent = _reduce(_unwrap(quoted))
        tweet.quote_of = tweet.parent.id or tweet.quote_of
    return [tweet.to_post()]


def _unwrap(result: Json) -> Json:
    return object_at(result, "tweet") or result


def _reduce(record: Json) -> Tweet:
    fields = object_at(record, "legacy") or record
    # The `id` beside `rest_id` is sometimes rounded.
    tweet = x_v1.reduce(fields | {"id_str": record.get("rest_id") or fields.get("id_str")})
    user = object_at(record, "core", "user_results", "result") or object_at(record, "user")
    names = (text_at(user, *path, "screen_name") for path in (["core"], ["legacy"], []))
    tweet.author = next(filter(None, names), tweet.author)
    tweet.first_version = text_at(record, "edit_control", "initial_tweet_id") or None
    note = object_at(record, "note_tweet", "note_tweet_results", "result")
    tweet.text = text_at(note, "text") or tweet.text
    tweet.links |= x_v1.links_in(objects_at(note, "entity_set", "urls"))
    return tweet
