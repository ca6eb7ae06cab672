"""X API v2: stream lines, pages of results, and twarc2's flattened tweets."""

from typing import Any

from deadpan.inputs.formats import values, x_v1
from deadpan.inputs.formats.decoding import Unreadable
from deadpan.inputs.formats.links import has_lost_digits
from deadpan.inputs.formats.reading import NOTICES, Context, read_each
from deadpan.inputs.formats.values import Json, at, identifier, object_at, objects_at, text_at
from deadpan.records import Item

_OWN_KEYS = (
    *("edit_history_tweet_ids", "referenced_tweets", "note_tweet", "public_metrics", "__twarc"),
    *("edit_history_post_ids", "referenced_posts", "note_post"),
)
_PLAIN_KEYS = {"id", "text", "created_at", "lang"}
_RESPONSE_KEYS = {"data", "errors", "meta", "includes", "title", "detail", "type", "__twarc"}
_REFERENCES = {
    "retweeted": "retweeted_status",
    "reposted": "retweeted_status",
    "quoted": "quoted_status",
    "replied_to": "in_reply_to_status",
}


def is_tweet(record: Json) -> bool:
    has_author = "username" in object_at(record, "author")
    # Users' own messages have `author_id`s too, but not beside an id as long as X's.
    return "text" in record and (
        not record.keys().isdisjoint(_OWN_KEYS)
        or "media_keys" in object_at(record, "attachments")
        or (has_author and "author_id" in record)
        or ((has_author or "author_id" in record or "entities" in record) and _has_x_id(record))
    )


def is_response(record: Json) -> bool:
    if record.get("data") is None:
        is_empty = record.get("errors") or "result_count" in object_at(record, "meta")
        return bool(is_empty) and record.keys() <= _RESPONSE_KEYS
    if "includes" in record or "matching_rules" in record:
        return True
    return any(
        "delete" in tweet or is_tweet(tweet) or (_has_x_id(tweet) and tweet.keys() <= _PLAIN_KEYS)
        for tweet in objects_at(record, "data")[:1]
        if "id_str" not in tweet
    )


def read(record: Json, context: Context) -> list[Item]:
    return _Includes({}, context).read(record)


def read_response(record: Json, context: Context) -> list[Item]:
    if not (data := record.get("data")):
        return context.skip(NOTICES)
    includes = _Includes(object_at(record, "includes"), context)
    return read_each(data, includes.read) if isinstance(data, list) else includes.read(data)


def _renamed(record: object, name: str) -> Any:
    """X's newer responses say post wherever the older ones say tweet."""
    value = at(record, name)
    return at(record, name.replace("tweet", "post")) if value is None else value


def _has_x_id(record: Json) -> bool:
    tweet_id = identifier(record.get("id")) or ""
    return (len(tweet_id) >= 15 and tweet_id.isdecimal()) or has_lost_digits(tweet_id)


class _Includes:
    """The users, media and tweets that a response's tweets refer to."""

    def __init__(self, includes: Json, context: Context) -> None:
        def index(name: str, key: str) -> dict[str | None, Json]:
            entries = objects_at(_renamed(includes, name))
            return {found: entry for entry in entries if (found := identifier(entry.get(key)))}

        self._users, self._tweets = index("users", "id"), index("tweets", "id")
        self._media, self._context = index("media", "media_key"), context

    def read(self, record: Any) -> list[Item]:
        if not isinstance(record, dict):
            raise Unreadable("expected a tweet, which is an object")
        if deleted := _renamed(record.get("delete"), "tweet"):
            return x_v1.deletion({"id_str": at(deleted, "id")}, at(record, "delete", "event_at"))
        return x_v1.read(self._as_v1(record), self._context)

    def _as_v1(self, record: Json, is_referenced: bool = False) -> Json:
        keys = values.list_at(record, "attachments", "media_keys")
        media = objects_at(record, "attachments", "media")
        media = media or [self._media.get(identifier(key), {}) for key in keys]
        author_id = identifier(record.get("author_id"))
        author = text_at(object_at(record, "author") or self._users.get(author_id), "username")
        versions = values.list_at(_renamed(record, "edit_history_tweet_ids")) or [None]
        tweet = record | {
            "id_str": record.get("id"),
            "user": {"screen_name": author or text_at(record, "username") or author_id},
            "extended_entities": {"media": [{"media_url": _still(medium)} for medium in media]},
            "edit_history": {"initial_tweet_id": versions[0]},
            "favorite_count": at(record, "public_metrics", "like_count"),
            "retweet_count": _renamed(record.get("public_metrics"), "retweet_count"),
        }
        for reference in objects_at(_renamed(record, "referenced_tweets")):
            if name := _REFERENCES.get(text_at(reference, "type")):
                other_id = tweet[f"{name}_id"] = identifier(reference.get("id"))
                other = self._tweets.get(other_id, reference)
                if not is_referenced and ("text" in other or name == "retweeted_status"):
                    tweet[name] = self._as_v1(other, is_referenced=True)
        note = _renamed(record, "note_tweet")
        return x_v1.lengthened(tweet, text_at(note, "text"), objects_at(note, "entities", "urls"))


def _still(medium: Json) -> str:
    is_video = medium.get("type") in ("video", "animated_gif")
    return ("" if is_video else text_at(medium, "url")) or text_at(medium, "preview_image_url")
