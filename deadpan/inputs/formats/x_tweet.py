"""What X's dialects have in common. Each reduces its own shape to a `Tweet`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from deadpan.inputs.formats.reading import make_post
from deadpan.inputs.formats.text import unescape
from deadpan.inputs.formats.times import time_or_none
from deadpan.inputs.formats.values import loose, objects_at, text_at
from deadpan.records import Deletion, Post, make_key

PLATFORM = "x"

_MAX_MEDIA = 4
_SHORT_LINK = re.compile(r"https?://t\.co/[A-Za-z0-9]+")
_MEDIA_PAGE = re.compile(r"/status/\d+/(photo|video)/\d$")


@dataclass(kw_only=True)
class Tweet:
    id: str | None
    id_is_exact: bool
    text: str
    """As X gives it: escaped, and with short links."""
    links: dict[str, str] = field(default_factory=dict)
    """Short links to their targets."""
    media_links: set[str] = field(default_factory=set)
    has_media: bool
    images: list[str]
    created_at: object
    author: str | None
    lang: str | None
    reply_to: str | None
    likes: int | None
    reposts: int | None
    first_version: str | None = None
    """X gives an edit a new id. This is the one that the post began with."""
    repost_of: str | None = None
    original: "Tweet | None" = None
    quote_of: str | None = None
    parent: "Tweet | None" = None
    """The post that it answers, or else quotes."""
    sensitive: bool | None = None

    def to_post(self) -> Post:
        original = self.original
        content = original if original and (original.text or original.images) else self
        is_edit = not original and self.first_version not in (None, self.id)
        unique = self.first_version if is_edit else self.id if self.id_is_exact else None
        return make_post(
            text=content.plain_text(),
            images=content.images or self.images,
            platform=PLATFORM,
            id=self.id,
            key=make_key(PLATFORM, unique) if unique else None,
            url=status_url(self.author, self.id) if self.id_is_exact else None,
            created_at=self.created_at,
            edited_at=time_or_none(self.created_at) if is_edit else None,
            author=self.author,
            lang=content.lang or self.lang,
            repost_of=self.repost_of or (original.id if original else None),
            reply_to=self.reply_to,
            quote_of=content.quote_of,
            reply_to_text=content.parent.plain_text() if content.parent and not original else None,
            sensitive=content.sensitive or self.sensitive,
            likes=self.likes,
            reposts=self.reposts,
        )

    def plain_text(self) -> str:
        # By string, since X's offsets drift around emoji and entities.
        text = unescape(self.text).rstrip()
        end = len(text)
        for _ in range(_MAX_MEDIA):
            link = trailing_short_link(text[:end])
            if not link or not self._leads_to_media(link, is_last=end == len(text)):
                break
            end = len(text[: end - len(link)].rstrip())
        return _SHORT_LINK.sub(lambda link: self.links.get(link[0]) or link[0], text[:end])

    def _leads_to_media(self, link: str, is_last: bool) -> bool:
        if self.media_links or not self.has_media:
            return link in self.media_links
        # Nobody asked X for the entities, or they are of an age that did not mark media.
        target = self.links.get(link)
        return bool(_MEDIA_PAGE.search(target)) if target else is_last


def trailing_short_link(text: str) -> str | None:
    match = _SHORT_LINK.fullmatch(text, max(text.rfind("http"), 0))
    return match[0] if match else None


def with_links(text: str, values: Iterable[object]) -> str:
    """Expands short links by whichever of a record's values list them with their targets."""
    if "//t.co/" not in text:
        return text
    links = {}
    for entity in (entity for value in values for entity in objects_at(value)):
        named = {loose(key): text_at(address) for key, address in entity.items()}
        if not _MEDIA_PAGE.search(target := named.get("expandedurl", "")):
            links[named.get("url")] = target
    return _SHORT_LINK.sub(lambda link: links.get(link[0]) or link[0], text)


def status_url(author: str | None, tweet_id: str | None) -> str | None:
    if not tweet_id or not tweet_id.isdecimal():
        return None
    is_handle = author and re.fullmatch(r"\w{1,20}", author, re.ASCII) and not author.isdecimal()
    return f"https://x.com/{author if is_handle else 'i'}/status/{tweet_id}"


def deletion(tweet_id: str, exact: bool, time: datetime | None) -> Deletion:
    key = make_key(PLATFORM, tweet_id) if exact else None
    return Deletion(platform=PLATFORM, id=tweet_id, key=key, created_at=time)
