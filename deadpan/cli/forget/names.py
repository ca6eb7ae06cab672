"""The ways to write a post or an account, and the stored names that each can equal."""

import re
import unicodedata

import polars as pl

from deadpan.inputs.formats.links import linked_post
from deadpan.records import UNIQUE_ID, make_key
from deadpan.store.identity import did

AUTHOR = pl.col("author").str.to_lowercase().str.strip_prefix("@")
DID = did("id").str.to_lowercase()
MAY_BE_TWEET = pl.col("platform").is_null() & pl.col("id").str.contains(f"^({UNIQUE_ID})$")
POST_NAMES = [
    *map(pl.col, ("key", "id", "url")),
    pl.when(MAY_BE_TWEET).then("x:" + pl.col("id")),  # From a file with ids and no links.
    # Bluesky's app links to a post by handle, which its live stream never gives.
    pl.when(platform="bluesky").then("bluesky:/post/" + pl.col("id").str.slice(-13)),
]

_PROFILES = (
    ("x", re.compile(r"(?:https?://)?(?:\w+\.)?(?:x|twitter)\.com/@?([^/?#]+)"), r"\1"),
    ("bluesky", re.compile(r"(?:https?://)?bsky\.app/profile/@?([^/?#]+)"), r"\1"),
    ("mastodon", re.compile(r"https?://([^/]+)/@([^/@?#]+)"), r"\2@\1"),
)
_BLUESKY_POST = re.compile(r"https?://bsky\.app/profile/[^/:]+(/post/[2-7a-z]{13})")


def id_spellings(value: str) -> list[str]:
    is_link = value.startswith(("https://", "http://"))
    plain = re.split("[?#]", value)[0].rstrip("/") if is_link else value
    if (link := linked_post(plain)) and link.platform:
        return [value, plain, make_key(link.platform, link.unique)]
    if by_handle := _BLUESKY_POST.fullmatch(plain):
        return [value, plain, f"bluesky:{by_handle[1]}"]
    return [value, plain]


def author_spellings(value: str) -> list[str]:
    return [account(value)[1], value.lower().removeprefix("@")]


def account(value: str) -> tuple[str | None, str]:
    """The platform, if this is a link to a profile, and the name."""
    name = unicodedata.normalize("NFC", value).lower()
    for platform, link, template in _PROFILES:
        if match := link.match(name):
            return platform, match.expand(template)
    return None, name.removeprefix("@")
