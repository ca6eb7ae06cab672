"""What a post's link or id says about it, and the short links in its text."""

import hashlib
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from deadpan.inputs.formats.decoding import dump_json
from deadpan.inputs.formats.values import identifier
from deadpan.records import UNIQUE_ID

AT_URI = re.compile(r"at://([\w:.%-]+)/app\.bsky\.feed\.post/([\w:.~-]+)")
UNIQUE_ANYWHERE = re.compile(UNIQUE_ID)
MEDIA_PAGE = re.compile(r"/status/\d+/(photo|video)/\d$")

_SHORT_LINK = re.compile(r"https?://t\.co/[A-Za-z0-9]+")
_X = re.compile(
    r"(?:https?://)?(?:\w+\.)?(?:twitter|x)\.com/(?:#!/)?(\w+)(?:/web)?/status(?:es)?/(\d+)", re.I
)
_BLUESKY = re.compile(r"https?://bsky\.app/profile/(did:[^/]+)/post/([\w.~-]+)")
_MASTODON = re.compile(r"(https?://[^/]+)/(?:@|users/)(\w+)/(?:statuses/)?(\d{17,19})$")
_ELSEWHERE = re.compile(r"https?://\S+/(?:posts?|permalink|videos?|reel)/(\d{6,})/?$")
SCIENTIFIC = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+")
_WITH_POINT = re.compile(r"(?!\d{1,3}[.,]000$)(\d{1,20})[.,]0+")  # But 5,000 is not 5.
_SHORTENED = re.compile(r"\d{15}0+")  # A spreadsheet keeps 15 digits of a number.


class Linked(NamedTuple):
    platform: str | None
    id: str
    unique: str
    """What its platform's own record would have in its key."""
    author: str | None = None


def linked_post(url: str) -> Linked | None:
    if "/" not in url or len(url) > 500:
        return None
    if status := _X.match(url):
        return Linked("x", status[2], status[2], None if status[1] == "i" else status[1])
    if post := _BLUESKY.match(url):
        uri = f"at://{post[1]}/app.bsky.feed.post/{post[2]}"
        return Linked("bluesky", uri, uri)
    if status := _MASTODON.match(url):
        return Linked("mastodon", status[3], f"{status[1]}/users/{status[2]}/statuses/{status[3]}")
    return Linked(None, post[1], post[1]) if (post := _ELSEWHERE.match(url)) else None


def status_url(author: str | None, tweet_id: str | None) -> str | None:
    if not tweet_id or not tweet_id.isdecimal():
        return None
    is_handle = author and re.fullmatch(r"\w{1,20}", author, re.ASCII) and not author.isdecimal()
    return f"https://x.com/{author if is_handle else 'i'}/status/{tweet_id}"


def trailing_short_link(text: str) -> str:
    match = _SHORT_LINK.fullmatch(text, max(text.rfind("http"), 0))
    return match[0] if match else ""


def expanded(text: str, targets: Mapping[str, str]) -> str:
    return _SHORT_LINK.sub(lambda link: targets.get(link[0]) or link[0], text)


def whole_id(value: Any) -> str | None:
    """Without the `.0` of a floating-point tool. `None` if such a tool has cost it digits."""
    if (text := identifier(value)) is None or SCIENTIFIC.fullmatch(text):
        return None
    if whole := _WITH_POINT.fullmatch(text):
        return None if may_be_rounded(int(whole[1])) else whole[1]
    return text


def has_lost_digits(value: Any) -> bool:
    return whole_id(value) is None and identifier(value) is not None


def exact_id(cell: Any) -> str | None:
    """`whole_id` for a table, where a spreadsheet may have rounded one without a sign."""
    if (text := whole_id(cell)) is None or _SHORTENED.fullmatch(text):
        return None
    marked = re.fullmatch(r"(?:x|ID: ?)(\d{15,20})", text)  # So that it stays text.
    return marked[1] if marked else text


def may_be_rounded(number: Any) -> bool:
    """Whether a tool that reads numbers as floats could have written this one."""
    if not isinstance(number, int | float) or number < 2**53:
        return False
    return number in (float(number), Decimal(repr(float(number))))


def with_digest(post_id: str, scope: object) -> str:
    """A key for an id that is unique only together with `scope`."""
    return f"{post_id}#{hashlib.sha256(dump_json(scope)).hexdigest()[:12]}"
