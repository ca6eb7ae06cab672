"""What a record can turn out to be, and what the models make of a post."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final, Literal

from deadpan.errors import PictureUnavailable

Sentiment = Literal["negative", "neutral", "positive"]
Status = Literal[
    "unsupported_language",
    "nothing_to_score",
    "scoring_failed",
    "text_cut",
    "explanation_skipped",
    "explanation_pending",
    "explanation_failed",
    "explanation_repeats_post",
]
"""Why a result is less than whole."""

EXPLANATION_PENDING: Final = "explanation_pending"
"""The one status that changes later, together with the explanation."""
EXPLANATION_REPEATS_POST: Final = "explanation_repeats_post"
"""Only in rows of version 0.1."""

PICTURE_NOT_NEEDED: Final = "not_needed"
"""The `image_status` of pictures that were not fetched, as the words settled the verdict."""
PICTURES_FINE = (None, PICTURE_NOT_NEEDED)
"""The `image_status` of a post that was judged with every picture that could matter."""

UNIQUE_ID = r"[1-9][0-9]{16,19}|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
"""Matches snowflakes and UUIDs, which name one post whoever issued them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Post:
    """Every string is valid Unicode, every time is UTC, and every count fits 64 bits."""

    text: str = ""
    images: tuple[str, ...] = ()
    """URLs, data URIs, or paths relative to the post's archive."""
    key: str | None = None
    """Globally unique, as `make_key` builds it. `None` when the id is missing or untrustworthy."""
    platform: str | None = None
    server: str | None = None
    """The host that gave out `id`, where ids are a server's own."""
    id: str | None = None
    url: str | None = None
    created_at: datetime | None = None
    edited_at: datetime | None = None
    author: str | None = None
    lang: str | None = None
    repost_of: str | None = None
    """The original's `id`."""
    reply_to: str | None = None
    quote_of: str | None = None
    reply_to_text: str | None = None
    """The text of the post that this one answers or quotes."""
    sensitive: bool | None = None
    """Whether the platform marks its pictures as adult or sensitive."""
    hashtags: tuple[str, ...] = ()
    """Lower case, without the #."""
    mentions: tuple[str, ...] = ()
    """Lower case, without the @."""
    likes: int | None = None
    reposts: int | None = None
    watches: tuple[str, ...] = ()
    extra: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Deletion:
    """Removes the post `id`, or, given only an `author`, all of that account's posts."""

    platform: str | None = None
    server: str | None = None
    id: str | None = None
    key: str | None = None
    author: str | None = None
    created_at: datetime | None = None
    edited_at: datetime | None = None
    """With this, it removes only the versions of `key` from before that edit."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Rejected:
    error: str
    raw: bytes


Item = Post | Deletion | Rejected

Attached = Mapping[str, bytes | PictureUnavailable]
"""An archive's own pictures, or an upload's, by their name in `images`."""


@dataclass(frozen=True, slots=True)
class ToScore:
    post: Post
    attached: Attached = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Result:
    """What deadpan makes of one post. The names are the result table's columns."""

    score: float | None = None
    sarcastic: bool | None = None
    explanation: str | None = None
    sentiment: Sentiment | None = None
    """As the author means it."""
    target: str | None = None
    """Whom or what a sarcastic post is aimed at, in its own words."""
    threshold: float | None = None
    marker: bool = False
    lang: str | None = None
    weight_text: float | None = None
    weight_cross: float | None = None
    weight_image: float | None = None
    status: Status | None = None
    image_status: str | None = None
    image_text: str | None = None
    model: str | None = None


def make_key(platform: str | None, unique_id: str) -> str:
    return f"{platform}:{unique_id}" if platform else unique_id


def is_local_path(image: str) -> bool:
    return not image[:8].lower().startswith(("http://", "https://", "data:"))
