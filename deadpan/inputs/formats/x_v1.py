"""X API v1.1, whose fields also fill personal archives and the web app's objects."""

import re
from datetime import timedelta

from deadpan.inputs.formats.decoding import Unreadable
from deadpan.inputs.formats.links import may_be_rounded
from deadpan.inputs.formats.reading import NOTICES, Context
from deadpan.inputs.formats.text import unescape
from deadpan.inputs.formats.times import time_or_none
from deadpan.inputs.formats.values import (
    Json,
    at,
    count,
    flag,
    identifier,
    object_at,
    objects_at,
    text_at,
)
from deadpan.inputs.formats.x_tweet import Tweet, deletion
from deadpan.languages import language_code
from deadpan.records import Item

_NOTICES = {
    *("limit", "warning", "disconnect", "scrub_geo", "status_withheld", "user_withheld"),
    *("friends", "friends_str", "control", "info"),
}
_MEDIA_FOLDERS = ("tweets_media", "tweet_media", "community_tweet_media")
_LEADING_MENTIONS = re.compile(r"(?:@\w+\s+)*+")


def is_tweet(record: Json) -> bool:
    has_text = "text" in record or "full_text" in record or "extended_tweet" in record
    return has_text and (
        "screen_name" in object_at(record, "user")
        or not record.keys().isdisjoint(("id_str", "extended_tweet", "retweeted_status"))
        or ("full_text" in record and ("id" in record or "text" not in record))
        or "extended_entities" in record
    )


def is_stream_event(record: Json) -> bool:
    keys = record.keys() - {"timestamp_ms"}
    return "status" in object_at(record, "delete") or (len(keys) == 1 and keys <= _NOTICES)


def read(record: Json, context: Context) -> list[Item]:
    tweet = reduce(record)
    if original := object_at(record, "retweeted_status"):
        tweet.original = reduce(original)
    if quoted := object_at(record, "quoted_status"):
        tweet.parent = reduce(quoted)
        tweet.quote_of = tweet.parent.id
    tweet.author = tweet.author or context.owner
    tweet.images = [_archived_picture(tweet, url, context) for url in tweet.images]
    if context.long_texts:
        _restore_long_text(tweet, context)
    return [tweet.to_post()]


def read_stream_event(record: Json, context: Context) -> list[Item]:
    if "delete" not in record:
        return context.skip(NOTICES)
    tweet_id, exact = _id(object_at(record, "delete", "status"), "id")
    if not tweet_id:
        raise Unreadable("the deletion names no post")
    return [deletion(tweet_id, exact, time_or_none(at(record, "delete", "timestamp_ms")))]


def reduce(record: Json) -> Tweet:
    extended = object_at(record, "extended_tweet")
    level = extended if text_at(extended, "full_text") else record
    media = _media(level) or _media(record)
    tweet_id, exact = _id(record, "id")
    return Tweet(
        id=tweet_id,
        id_is_exact=exact,
        text=text_at(level, "full_text") or text_at(level, "text"),
        links=links_in(media + objects_at(level, "entities", "urls")),
        media_links={text_at(medium, "url") for medium in media} - {""},
        has_media=bool(media),
        images=[text_at(m, "media_url_https") or text_at(m, "media_url") for m in media],
        created_at=record.get("created_at") or record.get("timestamp_ms"),
        author=text_at(record, "user", "screen_name") or None,
        lang=language_code(record.get("lang")),
        reply_to=_id(record, "in_reply_to_status_id")[0],
        first_version=text_at(record, "edit_history", "initial_tweet_id")
        or text_at(record, "edit_info", "edit", "initialTweetId")
        or None,
        quote_of=_id(record, "quoted_status_id")[0],
        sensitive=flag(record.get("possibly_sensitive")),
        likes=count(record.get("favorite_count")),
        reposts=count(record.get("retweet_count")),
    )


def links_in(entities: list[Json]) -> dict[str, str]:
    return {text_at(entity, "url"): text_at(entity, "expanded_url") for entity in entities}


def _media(level: Json) -> list[Json]:
    # `entities` lists only the first picture.
    return objects_at(level, "extended_entities", "media") or objects_at(level, "entities", "media")


def _id(record: Json, name: str) -> tuple[str | None, bool]:
    if exact := identifier(record.get(f"{name}_str")):
        return exact, True
    return identifier(record.get(name)), not may_be_rounded(record.get(name))


def _archived_picture(tweet: Tweet, url: str, context: Context) -> str:
    name = f"{tweet.id}-{url.partition('?')[0].rpartition('/')[2]}"
    paths = (f"{folder}/{name}" for folder in _MEDIA_FOLDERS) if context.is_export else ()
    return next(filter(context.has_file, paths), url)


def _restore_long_text(tweet: Tweet, context: Context) -> None:
    notes = context.long_texts.get(tweet.id or "", [])
    if not notes and (time := time_or_none(tweet.created_at)) and (opening := _opening(tweet.text)):
        # Long text usually has an id of its own, and a whole thread can share one second.
        notes = [
            note
            for seconds in (0, -1, 1)
            for note in context.long_texts.get(time + timedelta(seconds=seconds), ())
            if _opening(text_at(note, "text")).startswith(opening)
        ]
    if notes and (text := text_at(notes[0], "text")):
        mentions = tweet.text.removesuffix(_LEADING_MENTIONS.sub("", tweet.text, count=1))
        tweet.text = text if text.startswith("@") else mentions + text
        tweet.links |= links_in(objects_at(notes[0], "entitySet", "urls"))
        for url in objects_at(notes[0], "urls"):
            tweet.links[text_at(url, "shortUrl")] = text_at(url, "expandedUrl")


def _opening(text: str) -> str:
    words = unescape(_LEADING_MENTIONS.sub("", text, count=1)).partition("…")[0]
    return re.sub(r"https?://\S*|\W", "", words)[:60]
