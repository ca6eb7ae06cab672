"""The pictures in a cell or value, however it lists them."""

import base64
import re
from typing import Any

from deadpan.inputs.formats.envelopes import opened
from deadpan.inputs.formats.limits import MAX_PATH_DEPTH
from deadpan.inputs.formats.values import count, loose, objects_at, text_at

PICTURE_LINK = re.compile(
    r"https?://\S+?([.@=](jpe?g|png|gif|webp|avif)\b|twimg\.com/media/)|data:image/", re.IGNORECASE
)
# A comma may also be part of an address, as in a data URI.
_SEPARATOR = re.compile(r"(?<=\.\w{3})[,;]|(?<=\.\w{4})[,;]|[,;\s](?=https?://)|[|\n]")
_ADDRESS = re.compile(r"https?://|[^(]*([/\\]|\.(jpe?g|png|gif|webp|avif|bmp|tiff?|heic)$)", re.I)
_VIDEO = re.compile(r"\.(mp4|m3u8|mov|webm|mkv|m4v)(\?|$)", re.IGNORECASE)
_NO_PICTURE = re.compile(
    r"//t\.co/|/status/\d+/(photo|video)/|\.(mp3|m4a|ogg|wav|pdf|zip|docx?|txt|html?|tgs)(\?|$)"
    r"|avatar|profile[_-]?(image|pic|photo)|//yt\d\.(ggpht|googleusercontent)\.com/",
    re.IGNORECASE,
)
# A post's own picture may have such an address too, so it counts only where the name is vague.
_PORTRAIT_LINK = re.compile(
    r"/(u|users?|members?|profiles?|authors?|\w*people)/[^/]+$|\.googleusercontent\.com/a-?/"
    r"|/(none|anonymous|blank|placeholder|default[_-]user|no[_-]?(photo|image|pic))\.\w+$",
    re.IGNORECASE,
)
# The keys of an object that describes one picture or video, best first.
_ORIGINALS = ("mediaurlhttps", "mediaurl", "fullurl", "fullsize", "imageurl", "displayurl", "src")
_TYPES = ("type", "mediatype", "mimetype", "contenttype")
_STILLS = ("previewimageurl", "thumbnailurl", "previewurl", "thumbnail", "thumb")
_ANY_FILE = ("url", "uri", "path", "contenturl", "original")


def pictures_in(value: Any, thumbnails: Any = None) -> list[str]:
    """A video gives way to its thumbnail, which has the same place in `thumbnails`."""
    media, stills = _addresses(value), _addresses(thumbnails)
    if len(stills) == len(media):
        media = [still if _VIDEO.search(m) else m for m, still in zip(media, stills, strict=True)]
    return _pictures(media) or _pictures(stills)


def is_portrait_link(value: Any) -> bool:
    """Whether it looks like that of an account's picture, or of the stand-in for one."""
    return bool(_PORTRAIT_LINK.search(text_at(value)[:500].partition("?")[0]))


def _pictures(addresses: list[str]) -> list[str]:
    return [
        a for a in addresses if a[:5] == "data:" or not (_VIDEO.search(a) or _NO_PICTURE.search(a))
    ]


def _addresses(value: Any, depth: int = 0) -> list[str]:
    match value := opened(value) if text_at(value)[:1] in ("[", "{") else value:
        case bytes():  # As in a Hugging Face data set.
            return [f"data:image/*;base64,{base64.b64encode(value).decode()}"]
        case str() if value.startswith("data:"):
            return [value]
        case str():
            parts = (part.strip(" \r\t,;[]{}'\"") for part in _SEPARATOR.split(text_at(value)))
            return [part for part in parts if _ADDRESS.match(part) and part.lower() != "n/a"]
        case list() if depth < MAX_PATH_DEPTH:
            return [address for entry in value for address in _addresses(entry, depth + 1)]
        case dict() if depth < MAX_PATH_DEPTH:
            return _described({loose(str(key)): entry for key, entry in value.items()}, depth)
    return []


def _described(medium: dict[str, Any], depth: int) -> list[str]:
    if sizes := objects_at(medium, "sizes"):
        return _addresses(max(sizes, key=lambda size: count(size.get("width")) or 0), depth + 1)
    kind = " ".join(text_at(medium, key) for key in _TYPES).lower()
    is_picture = not kind.strip() or re.search("photo|image|picture", kind)
    for key in ("bytes", *_ORIGINALS, *_ANY_FILE, *_STILLS):
        is_wanted = is_picture or key not in _ANY_FILE or PICTURE_LINK.match(text_at(medium, key))
        if is_wanted and (found := _pictures(_addresses(medium.get(key), depth + 1))):
            return found[:1]
    groups = ("data", "media", "image", "images", "photo", "subattachments", "originalsize")
    return _addresses([medium.get(key) for key in groups if not text_at(medium, key)], depth)
