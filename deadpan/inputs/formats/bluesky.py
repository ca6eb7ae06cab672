"""Bluesky: both Jetstream formats, the app view, and records listed from a repository."""

import re
from typing import Any

from deadpan.inputs.formats.decoding import Unreadable
from deadpan.inputs.formats.links import AT_URI
from deadpan.inputs.formats.reading import NOTICES, POINTERS, Context, make_post
from deadpan.inputs.formats.times import time_or_none
from deadpan.inputs.formats.values import Json, at, count, list_at, object_at, objects_at, text_at
from deadpan.languages import language_code
from deadpan.records import Deletion, Item, make_key

PLATFORM = "bluesky"

POSTS = "app.bsky.feed.post"
_REPOSTS = "app.bsky.feed.repost"
# Jetstream's first release abbreviated these.
_EARLY_NAMES = {"com": "commit", "acc": "account", "c": "create", "u": "update", "d": "delete"}
_ADULT = {"porn", "sexual", "nudity", "graphic-media", "gore", "sexual-figurative"}


def is_event(record: Json) -> bool:
    kind = text_at(record, "$type")
    return (
        ("did" in record and not record.keys().isdisjoint(("kind", "commit", "time_us", "rkey")))
        or kind == "error"
        or (kind == "message" and "payload" in record)
        or kind.startswith("network.bsky.jetstream.")
    )


def is_view(record: Json) -> bool:
    view = object_at(record, "post") or record
    return text_at(view, "uri").startswith("at://") and not view.keys().isdisjoint(
        ("record", "value", "notFound", "blocked")
    )


def read_event(frame: Json, context: Context) -> list[Item]:
    event = object_at(frame, "payload") or frame
    kind = text_at(event, "$type").partition("#")[2] or _name(event, "kind") or _name(event, "type")
    did, time = text_at(event, "did"), event.get("time_us") or event.get("time")
    if kind == "commit" or object_at(event, "commit") or (not kind and "rkey" in event):
        return _read_commit(object_at(event, "commit") or event, did, time, context)
    account = object_at(event, "account") or event
    did = did or text_at(account, "did")
    # An account that is deactivated, suspended or taken down may come back.
    is_gone = not account.get("active") and account.get("status") == "deleted"
    if kind == "account" and did and is_gone:
        key = make_key(PLATFORM, f"account:{did}")
        return [Deletion(platform=PLATFORM, key=key, author=did, created_at=time_or_none(time))]
    return context.skip(NOTICES)


def read_view(entry: Json, context: Context) -> list[Item]:
    view = object_at(entry, "post") or entry
    uri, record = text_at(view, "uri"), object_at(view, "record") or object_at(view, "value")
    if view.get("notFound") or view.get("blocked") or f"/{POSTS}/" not in uri:
        return context.skip(POINTERS if f"/{_REPOSTS}/" in uri else NOTICES)
    did, reason = uri.split("/")[2], object_at(entry, "reason")
    fields = _fields(uri, record, did)
    fields["images"] = _images(view.get("embed"), did) or fields["images"]
    if _is_adult(objects_at(view, "labels") + objects_at(view, "author", "labels")):
        fields["sensitive"] = True
    if text_at(reason, "$type").endswith("#reasonRepost") or "by" in reason:
        fields |= {"repost_of": uri, "reply_to": None, "author": _author(reason.get("by"))}
        fields |= {"id": text_at(reason, "uri"), "created_at": reason.get("indexedAt")}
        return [make_post(PLATFORM, fields["id"], **fields)]
    quoted = object_at(view, "embed", "record", "record") or object_at(view, "embed", "record")
    parent = at(entry, "reply", "parent", "record") or at(entry, "parent", "post", "record")
    fields["reply_to_text"] = _expand_links(parent or quoted.get("value"))
    fields["author"] = _author(view.get("author")) or did
    fields |= {"likes": view.get("likeCount"), "reposts": view.get("repostCount")}
    return [make_post(PLATFORM, uri, **fields)]


def _read_commit(commit: Json, did: str, time: object, context: Context) -> list[Item]:
    collection = text_at(commit, "collection") or text_at(commit, "record", "$type")
    if not collection:
        raise Unreadable("the Jetstream commit names no collection")
    if collection != POSTS:
        return context.skip(POINTERS if collection == _REPOSTS else NOTICES)
    rkey = text_at(commit, "rkey")
    uri = f"at://{did}/{POSTS}/{rkey}" if did and rkey else ""
    operation = _name(commit, "operation") or _name(commit, "action") or _name(commit, "type")
    if operation != "delete":
        fields = _fields(uri, object_at(commit, "record"), did)
        return [
            make_post(PLATFORM, uri, **fields, edited_at=time if operation == "update" else None)
        ]
    if not uri:
        raise Unreadable("the deletion names no post")
    key = make_key(PLATFORM, uri)
    return [Deletion(platform=PLATFORM, id=uri, key=key, created_at=time_or_none(time))]


def _fields(uri: str, record: Json, did: str) -> Json:
    features = [f for facet in objects_at(record, "facets") for f in objects_at(facet, "features")]
    quoted, address = object_at(record, "embed", "record"), AT_URI.fullmatch(uri)
    return {
        "id": uri,
        "url": address and f"https://bsky.app/profile/{address[1]}/post/{address[2]}",
        "text": _expand_links(record) if features else text_at(record, "text"),
        "images": _images(record.get("embed"), did),
        "author": did,
        "created_at": record.get("createdAt"),
        "lang": next(filter(language_code, list_at(record, "langs")), None),
        "sensitive": _is_adult(objects_at(record, "labels", "values")) or None,
        "quote_of": text_at(quoted, "uri") or text_at(quoted, "record", "uri"),
        "reply_to": text_at(record, "reply", "parent", "uri"),
        "hashtags": [
            *(text_at(f, "tag") for f in features),
            *map(text_at, list_at(record, "tags")),
        ],
    }


def _is_adult(labels: list[Json]) -> bool:
    return any(text_at(label, "val") in _ADULT and not label.get("neg") for label in labels)


def _expand_links(record: object) -> str:
    """Facets count UTF-8 bytes. One that overlaps another or splits a character is ignored."""
    text = text_at(record, "text").encode()
    links = sorted(
        (start, end, uri)
        for facet in objects_at(record, "facets")
        for feature in objects_at(facet, "features")
        if (uri := text_at(feature, "uri"))
        and (start := count(at(facet, "index", "byteStart"))) is not None
        and (end := count(at(facet, "index", "byteEnd"))) is not None
    )
    pieces, position = [], 0
    for start, end, uri in links:
        splits = any(0x80 <= byte < 0xC0 for byte in text[start : start + 1] + text[end : end + 1])
        if position <= start < end <= len(text) and not splits:
            label = text[start:end]
            # A link may hide behind ordinary words, which are the author's and must stay.
            is_address = re.fullmatch(rb"[^\s./]++[./]\S+", label.strip())
            pieces += [text[position:start], b"" if is_address else label + b" ", uri.encode()]
            position = end
    return b"".join([*pieces, text[position:]]).decode()


def _images(embed: Any, did: str) -> list[str]:
    """The pictures of a record's embed, which holds blobs, or of a view's, which holds URLs."""
    embed = object_at(embed, "media") or embed
    pictures = [
        entry.get("fullsize") or entry.get("image") or entry.get("thumb") or entry.get("thumbnail")
        for entry in objects_at(embed, "images") + objects_at(embed, "items")
    ]
    pictures += [at(embed, "external", "thumb"), at(embed, "thumbnail")]
    return [url for picture in pictures if (url := text_at(picture) or _blob_url(picture, did))]


def _blob_url(blob: Any, did: str) -> str | None:
    cid = text_at(blob, "ref", "$link") or text_at(blob, "ref") or text_at(blob, "cid")
    return f"https://cdn.bsky.app/img/feed_fullsize/plain/{did}/{cid}@jpeg" if cid else None


def _author(profile: Any) -> str:
    handle = text_at(profile, "handle")
    return (handle if handle != "handle.invalid" else "") or text_at(profile, "did")


def _name(value: Json, key: str) -> str:
    name = text_at(value, key)
    return _EARLY_NAMES.get(name, name)
