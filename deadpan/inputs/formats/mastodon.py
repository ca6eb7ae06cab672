"""Mastodon and the servers that imitate it: statuses, streaming events and account exports."""

import re

from deadpan.inputs.formats.decoding import Unreadable, load_json
from deadpan.inputs.formats.links import whole_id
from deadpan.inputs.formats.reading import NOTICES, POINTERS, PRIVATE, Context, make_post
from deadpan.inputs.formats.text import html_to_text
from deadpan.inputs.formats.values import Json, list_at, object_at, objects_at, text_at
from deadpan.records import Deletion, Item, is_local_path

PLATFORM = "mastodon"

_PRIVATE = ("private", "direct", "limited", "list", "mutuals_only")
_PUBLIC = ("https://www.w3.org/ns/activitystreams#Public", "as:Public", "Public")
_NOTES = ("Note", "Question", "Article", "Page")
_ACTIVITIES = ("Create", "Update", "Announce", "Delete", "Like", "Follow", "Undo")
_EVENTS = re.compile(
    r"(status\.)?update|delete|conversation|marker|error|filters_changed|encrypted_message"
    r"|(notification|announcement|emoji|pleroma:).*"
)
_ACTOR = re.compile(r"https?://([^/]+)/(?:users/|u/|@)([^/]+)/?")
_PICTURE_NAME = re.compile(r"\.(jpe?g|png|gif|webp|avif)(\?|$)", re.IGNORECASE)


def is_status(record: Json) -> bool:
    if "content" in record:
        has_uri = "id" in record and text_at(record, "uri").startswith(("http", "tag:"))
        is_marked = not record.keys().isdisjoint(("media_attachments", "spoiler_text"))
        return has_uri or is_marked or "acct" in object_at(record, "account")
    return "account" in record and ("reblog" in record or "media_attachments" in record)


def is_event(record: Json) -> bool:
    """Other services' webhooks have an `event` and a `payload` too."""
    if not isinstance(name := record.get("event"), str):
        return False
    payload = record.get("payload", record.get("data"))
    is_others = name in ("update", "delete") and type(payload) is dict and not is_status(payload)
    has_shape = "payload" in record or record.keys() <= {"event", "data", "stream"}
    is_known = has_shape and _EVENTS.fullmatch(name) and not is_others
    return bool(is_known) or isinstance(record.get("stream"), list)


def is_activity(record: Json) -> bool:
    kind = record.get("type")
    fits = (kind in _ACTIVITIES and "object" in record) or (kind in _NOTES and "content" in record)
    marks = {"@context", "actor", "attributedTo", "to", "cc"}
    return fits and not marks.isdisjoint([*record, *object_at(record, "object")])


def read_status(status: Json, context: Context) -> list[Item]:
    original = object_at(status, "reblog")
    content = original or status
    if status.get("visibility") in _PRIVATE or content.get("visibility") in _PRIVATE:
        return context.skip(PRIVATE)
    if original and not original.keys() & {"content", "media_attachments"}:
        return context.skip(POINTERS)
    account = object_at(status, "account")
    quoted = object_at(status, "quote", "quoted_status") or object_at(status, "quote")
    quoted = {} if quoted.get("visibility") in _PRIVATE else quoted
    post = make_post(
        PLATFORM,
        text_at(status, "uri") or text_at(status, "url"),
        text=_text(content),
        images=map(_still, objects_at(content, "media_attachments")),
        id=status.get("id"),
        url=_web_url(content),
        created_at=status.get("created_at"),
        edited_at=content.get("edited_at"),
        author=text_at(account, "acct") or text_at(account, "username"),
        lang=content.get("language"),
        repost_of=original.get("id"),
        reply_to=status.get("in_reply_to_id"),
        quote_of=quoted.get("id"),
        reply_to_text=quoted and _text(quoted),
        sensitive=content.get("sensitive"),
        hashtags=[text_at(tag, "name") for tag in objects_at(content, "tags")],
        mentions=[text_at(mention, "acct") for mention in objects_at(content, "mentions")],
        likes=status.get("favourites_count"),
        reposts=status.get("reblogs_count"),
    )
    return [post]


def read_event(event: Json, context: Context) -> list[Item]:
    name, payload = event["event"], event.get("payload", event.get("data"))
    if name == "delete":
        # The id is unique only on its server, so it makes no key.
        if not (status_id := whole_id(object_at(payload).get("id", payload))):
            raise Unreadable("the deletion names no post exactly")
        return [Deletion(platform=PLATFORM, id=status_id.strip('"'))]
    if name not in ("update", "status.update"):
        return context.skip(PRIVATE if name == "conversation" else NOTICES)
    status = load_json(text_at(payload).encode()) if isinstance(payload, str) else payload
    if not isinstance(status, dict):
        raise Unreadable(f"the {name} event holds no status")
    return read_status(status, context)


def read_activity(activity: Json, context: Context) -> list[Item]:
    """An entry of an export's `outbox.json`."""
    note = activity if activity["type"] in _NOTES else object_at(activity, "object")
    if not note or activity["type"] not in ("Create", "Update", *_NOTES):
        return context.skip(POINTERS if activity["type"] == "Announce" else NOTICES)
    if _is_private(note, activity):
        return context.skip(PRIVATE)
    uri, by_language = text_at(note, "id"), object_at(note, "contentMap")
    content = text_at(note, "content") or text_at(next(iter(by_language.values()), None))
    tags = objects_at(note, "tag")
    post = make_post(
        PLATFORM,
        uri,
        text=_text({"spoiler_text": html_to_text(text_at(note, "summary")), "content": content}),
        images=[_attached_picture(file, context) for file in objects_at(note, "attachment")],
        id=_last_segment(uri),
        url=_web_url(note | {"uri": uri}),
        created_at=note.get("published") or activity.get("published"),
        edited_at=note.get("updated"),
        author=_account(note.get("attributedTo") or activity.get("actor")),
        lang=next(iter(by_language), None),
        reply_to=_last_segment(text_at(note, "inReplyTo")),
        sensitive=note.get("sensitive"),
        hashtags=[text_at(tag, "name") for tag in tags if tag.get("type") == "Hashtag"],
        mentions=[text_at(tag, "name") for tag in tags if tag.get("type") == "Mention"],
        likes=object_at(note, "likes").get("totalItems"),
        reposts=object_at(note, "shares").get("totalItems"),
    )
    return [post]


def _text(status: Json) -> str:
    parts = text_at(status, "spoiler_text"), html_to_text(text_at(status, "content"))
    return "\n\n".join(filter(None, map(str.strip, parts)))


def _still(attachment: Json) -> str:
    kind, preview = attachment.get("type"), text_at(attachment, "preview_url")
    url = text_at(attachment, "url") or text_at(attachment, "remote_url")
    if kind in ("video", "gifv"):
        return "" if preview == url else preview  # Pleroma repeats the video's own address.
    if kind == "image":
        return url or preview
    # A server that has not fetched a remote file calls it "unknown".
    url = text_at(attachment, "remote_url") or url
    return url if kind != "audio" and _PICTURE_NAME.search(url) else ""


def _attached_picture(attachment: Json, context: Context) -> str:
    media_type, url = text_at(attachment, "mediaType"), text_at(attachment, "url")
    is_picture = media_type.startswith("image/") if media_type else _PICTURE_NAME.search(url)
    if media_type.startswith("video/"):
        url = text_at(attachment, "icon", "url")
    elif not is_picture and attachment.get("type") != "Image":
        return ""
    # Servers put their own storage prefix before the path that the export uses.
    _, folder, rest = url.partition("media_attachments/")
    if folder and (is_local_path(url) or context.has_file(folder + rest)):
        return folder + rest
    return url.lstrip("/")


def _is_private(note: Json, activity: Json) -> bool:
    holder = note if "to" in note or "cc" in note else activity
    audience = list_at(holder, "to") + list_at(holder, "cc")
    return ("to" in holder or "cc" in holder) and not any(name in _PUBLIC for name in audience)


def _account(actor: object) -> str:
    address = text_at(actor) or text_at(actor, "id")
    match = _ACTOR.fullmatch(address)
    return f"{match[2]}@{match[1]}" if match else address


def _last_segment(uri: str) -> str:
    return uri.rstrip("/").rpartition("/")[2]


def _web_url(status: Json) -> str | None:
    addresses = text_at(status, "url"), text_at(status, "uri")
    return next((url for url in addresses if url.startswith(("https://", "http://"))), None)
