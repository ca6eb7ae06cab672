"""X API v2: stream lines, pages of results, and twarc2's flattened tweets."""

from typing import Any

from deadpan.inputs.formats.decoding import Unreadable
from deadpan.inputs.formats.reading import NOTICES, Context, read_each
from deadpan.inputs.formats.times import time_or_none
from deadpan.inputs.formats.values import (
    Json,
    at,
    count,
    flag,
    identifier,
    is_rounded,
    list_at,
    object_at,
    objects_at,
    shown,
    text_at,
)
from deadpan.inputs.formats.x_tweet import Tweet, deletion
from deadpan.inputs.formats.x_v1 import links_in
from deadpan.languages import language_code
from deadpan.records import Item

_OWN_KEYS = (
    *("edit_history_tweet_ids", "referenced_tweets", "note_tweet", "public_metrics", "__twarc"),
    *("edit_history_post_ids", "referenced_posts", "note_post"),
)
_PLAIN_KEYS = {"id", "text", "created_at", "lang"}


def is_tweet(record: Json) -> bool:
    if "text" not in record:
        return False
    # Users' own messages have `author_id`s too, but not beside an id as long as X's.
    return (
        not record.keys().isdisjoint(_OWN_KEYS)
        or "media_keys" in object_at(record, "attachments")
        or (
            "username" in object_at(record, "author")
            and ("author_id" in record or _has_x_id(record))
        )
        or (_has_x_id(record) and ("author_id" in record or "entities" in record))
    )


def is_response(record: Json) -> bool:
    if record.get("data") is None:
        return "errors" in record or "result_count" in object_at(record, "meta")
    if "includes" in record or "matching_rules" in record:
        return True
    return any(
        "delete" in tweet or is_tweet(tweet) or (_has_x_id(tweet) and tweet.keys() <= _PLAIN_KEYS)
        for tweet in objects_at(record, "data")[:1]
        if "id_str" not in tweet
    )


def read(record: Json, context: Context) -> list[Item]:
    return _Includes({}).read(record)


def read_response(record: Json, context: Context) -> list[Item]:
    if not record.get("data"):
        return context.skip(NOTICES)
    includes = _Includes(object_at(record, "includes"))
    if isinstance(record["data"], list):
        return read_each(record["data"], includes.read)
    return includes.read(record["data"])


def _renamed(record: object, name: str) -> Any:
    """X's newer responses say post wherever the older ones say tweet."""
    value = at(record, name)
    return at(record, name.replace("tweet", "post")) if value is None else value


def _has_x_id(record: Json) -> bool:
    tweet_id = identifier(record.get("id")) or ""
    return len(tweet_id) >= 15 and tweet_id.isdecimal()


class _Includes:
    """The users, media and tweets that a response's tweets refer to."""

    def __init__(self, includes: Json) -> None:
        def index(name: str, key: str) -> dict[str | None, Json]:
            entries = objects_at(_renamed(includes, name))
            return {found: entry for entry in entries if (found := identifier(entry.get(key)))}

        self._users, self._tweets = index("users", "id"), index("tweets", "id")
        self._media = index("media", "media_key")

    def read(self, record: Any) -> list[Item]:
        if not isinstance(record, dict):
            raise Unreadable(f"expected a tweet, not {shown(record)}")
        if deleted := identifier(at(_renamed(record.get("delete"), "tweet"), "id")):
            return [deletion(deleted, True, time_or_none(at(record, "delete", "event_at")))]
        tweet = self._reduce(record)
        if reference := _reference(record, "retweeted") or _reference(record, "reposted"):
            tweet.repost_of = identifier(reference.get("id"))
            tweet.original = self._reduce(self._tweets.get(tweet.repost_of, reference))
        for kind in ("quoted", "replied_to"):
            reference = _reference(record, kind)
            if "text" in (parent := self._tweets.get(identifier(reference.get("id")), reference)):
                tweet.parent = self._reduce(parent)
        return [tweet.to_post()]

    def _reduce(self, record: Json) -> Tweet:
        note = object_at(_renamed(record, "note_tweet"))
        urls = objects_at(record, "entities", "urls") + objects_at(note, "entities", "urls")
        keys = list_at(record, "attachments", "media_keys")
        media = objects_at(record, "attachments", "media") or [
            self._media.get(identifier(key), {}) for key in keys
        ]
        author_id = identifier(record.get("author_id"))
        author = object_at(record, "author") or self._users.get(author_id)
        versions = list_at(_renamed(record, "edit_history_tweet_ids")) or [None]
        return Tweet(
            id=identifier(record.get("id")),
            id_is_exact=not is_rounded(record.get("id")),
            text=text_at(note, "text") or text_at(record, "text"),
            links=links_in(urls),
            media_links={text_at(url, "url") for url in urls if url.get("media_key")},
            has_media=bool(media),
            images=[still for medium in media if (still := _still(medium))],
            created_at=record.get("created_at"),
            author=text_at(author, "username") or text_at(record, "username") or author_id,
            lang=language_code(record.get("lang")),
            reply_to=identifier(_reference(record, "replied_to").get("id")),
            quote_of=identifier(_reference(record, "quoted").get("id")),
            sensitive=flag(record.get("possibly_sensitive")),
            first_version=text_at(versions[0]) or None,
            likes=count(at(record, "public_metrics", "like_count")),
            reposts=count(_renamed(record.get("public_metrics"), "retweet_count")),
        )


def _still(medium: Json) -> str:
    preview = text_at(medium, "preview_image_url")
    if medium.get("type") in ("video", "animated_gif"):
        return preview
    return text_at(medium, "url") or preview


def _reference(record: Json, kind: str) -> Json:
    references = objects_at(_renamed(record, "referenced_tweets"))
    return next((reference for reference in references if reference.get("type") == kind), {})
