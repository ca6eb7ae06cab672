"""What a record can turn out to be: a post, a deletion, or something unreadable."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Post:
    """Every string is valid Unicode, every time is UTC, and every count fits 64 bits."""

    text: str = ""
    images: tuple[str, ...] = ()
    """URLs, data URIs, or paths relative to the post's archive."""
    key: str | None = None
    """Globally unique, as `make_key` builds it. `None` when the id is missing or untrustworthy."""
    platform: str | None = None
    id: str | None = None
    url: str | None = None
    created_at: datetime | None = None
    edited_at: datetime | None = None
    author: str | None = None
    lang: str | None = None
    repost_of: str | None = None
    """The original's `id`."""
    reply_to: str | None = None
    hashtags: tuple[str, ...] = ()
    """Lower case, without the #."""
    mentions: tuple[str, ...] = ()
    """Lower case, without the @."""
    likes: int | None = None
    reposts: int | None = None
    watches: tuple[str, ...] = ()
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Deletion:
    """Removes the post `id`, or, given only an `author`, all of that account's posts."""

    platform: str | None = None
    id: str | None = None
    key: str | None = None
    author: str | None = None
    created_at: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Rejected:
    error: str
    raw: bytes


Item = Post | Deletion | Rejected


def make_key(platform: str | None, unique_id: str) -> str:
    return f"{platform}:{unique_id}" if platform else unique_id


def is_local_path(image: str) -> bool:
    return not image[:8].lower().startswith(("http://", "https://", "data:"))
