"""X API v1.1. X's other dialects are translated into its tweets, and then read here."""

import re

from deadpan.inputs.formats import links
from deadpan.inputs.formats.decoding import Unreadable
from deadpan.inputs.formats.reading import (
    NOTICES,
    Context,
    make_post,
)
from deadpan.inputs.formats.text import unescape
from deadpan.inputs.formats.times import time_or_none
from deadpan.inputs.formats.values import Json, identifier, object_at, objects_at, text_at
from deadpan.records import Deletion, Item, make_key

PLATFORM = "x"

_MAX_MEDIA = 4
_NOTICES = re.compile(
    r"limit|warning|disconnect|scrub_geo|\w+_withheld|friends(_str)?|control|info"
)


def is_tweet(record: Json) -> bool:
    has_text = "text" in record or "full_text" in record or "extended_tweet" in record
    marks = ("id_str", "extended_tweet", "retweeted_status", "extended_entities")
    return has_text and (
        not record.keys().isdisjoint(marks)
        or "screen_name" in object_at(record, "user")
        or ("full_text" in record and ("id" in record or "text" not in record))
    )


def is_stream_event(record: Json) -> bool:
    keys = record.keys() - {"timestamp_ms"}
    is_notice = len(keys) == 1 and bool(_NOTICES.fullmatch(min(keys)))
    return is_notice or "status" in object_at(record, "delete")


def read_stream_event(record: Json, context: Context) -> list[Item]:
    if "delete" not in record:
        return context.skip(NOTICES)
    return deletion(object_at(record, "delete", "status"), record["delete"].get("timestamp_ms"))


def deletion(tweet: Json, time: object) -> list[Item]:
    if not (tweet_id := _id(tweet)):
        raise Unreadable("the deletion names no post")
    key = make_key(PLATFORM, tweet_id) if _is_exact(tweet) else None
    return [Deletion(platform=PLATFORM, id=tweet_id, key=key, created_at=time_or_none(time))]


def read(record: Json, context: Context) -> list[Item]:
    tweet, original = context.complete_tweet(_whole(record)), _whole(record, "retweeted_status")
    content = original if original and (raw_text(original) or media_of(original)) else tweet
    quoted = _whole(content, "quoted_status")
    parent = {} if original else _whole(tweet, "in_reply_to_status") or quoted
    tweet_id = _id(tweet) if _is_exact(tweet) else None
    # X gives an edit a new id.
    first_id = text_at(tweet, "edit_history", "initial_tweet_id")
    first_id = first_id or text_at(tweet, "edit_info", "edit", "initialTweetId")
    is_edit = not original and first_id not in ("", _id(tweet))
    author = text_at(tweet, "user", "screen_name")
    time = tweet.get("created_at") or tweet.get("timestamp_ms")
    post = make_post(
        PLATFORM,
        first_id if is_edit else tweet_id,
        text=_plain_text(content),
        images=_images(content) or _images(tweet),
        id=_id(tweet),
        url=links.status_url(author, tweet_id),
        created_at=time,
        edited_at=time if is_edit else None,
        author=author,
        lang=content.get("lang") or tweet.get("lang"),
        repost_of=_id(original),
        reply_to=_id(tweet, "in_reply_to_status_id"),
        quote_of=_id(quoted) or _id(content, "quoted_status_id"),
        reply_to_text=parent and _plain_text(parent),
        sensitive=content.get("possibly_sensitive") or tweet.get("possibly_sensitive"),
        likes=tweet.get("favorite_count"),
        reposts=tweet.get("retweet_count"),
    )
    return [post]


def raw_text(tweet: Json) -> str:
    """Escaped, and with short links."""
    return text_at(tweet, "full_text") or text_at(tweet, "text")


def media_of(tweet: Json) -> list[Json]:
    # `entities` lists only the first picture.
    return objects_at(tweet, "extended_entities", "media") or objects_at(tweet, "entities", "media")


def lengthened(tweet: Json, text: str, urls: list[Json]) -> Json:
    """With the whole of a long post, which X keeps apart from its tweet."""
    entities = object_at(tweet, "entities")
    entities = entities | {"urls": objects_at(entities, "urls") + urls}
    return tweet | {"full_text": text or raw_text(tweet), "entities": entities}


def _whole(record: Json, *path: str) -> Json:
    return object_at(record, *path) | object_at(record, *path, "extended_tweet")


def _id(tweet: Json, name: str = "id") -> str | None:
    """The first of its two spellings that is whole, or else the first."""
    spellings = tweet.get(f"{name}_str"), tweet.get(name)
    return next(filter(None, [*map(links.whole_id, spellings), *map(identifier, spellings)]), None)


def _is_exact(tweet: Json) -> bool:
    is_number_exact = links.whole_id(tweet.get("id")) and not links.may_be_rounded(tweet.get("id"))
    return bool(links.whole_id(tweet.get("id_str")) or is_number_exact)


def _images(tweet: Json) -> list[str]:
    urls = (text_at(m, "media_url_https") or text_at(m, "media_url") for m in media_of(tweet))
    return list(filter(None, urls))


def _plain_text(tweet: Json) -> str:
    """Links are found by their letters, since X's offsets drift around emoji and entities."""
    if "//t.co/" not in (text := unescape(raw_text(tweet)).rstrip()):
        return text
    media, urls = media_of(tweet), objects_at(tweet, "entities", "urls")
    targets = {text_at(entity, "url"): text_at(entity, "expanded_url") for entity in media + urls}
    marked = {text_at(e, "url") for e in media + [u for u in urls if u.get("media_key")]} - {""}
    for dropped in range(_MAX_MEDIA):
        is_media = (link := links.trailing_short_link(text)) in marked
        if link and media and not marked:  # Nobody asked X to mark them, or it did not yet.
            target = targets.get(link)
            is_media = bool(links.MEDIA_PAGE.search(target)) if target else not dropped
        text = text.removesuffix(link).rstrip() if is_media else text
    return links.expanded(text, targets)
