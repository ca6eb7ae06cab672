"""A post's text: its markup, hashtags and mentions."""

import html
import re
from collections.abc import Iterable
from contextlib import suppress
from html.entities import html5
from typing import Any

from deadpan.inputs.formats.values import loose, text_at

_ENTITY = re.compile(r"&(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};)")
# A tag never reaches past the next "<", which keeps unclosed ones from costing quadratic time.
_TAG = re.compile(r"""<(/?)([A-Za-z][A-Za-z0-9]*+)(?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>|<!--[^<>]*+>""")
_BLOCKS = {"p", "div", "blockquote", "pre", "ul", "ol", "h1", "h2", "h3", "h4", "h5", "h6"}
_IS_HTML = re.compile(r"<br ?/?>|</(p|a|div|span|b|i|u|em|strong|li|blockquote|h\d)>|<p>", re.I)
_UTF8_AS_LATIN = re.compile("[\xc2-\xf4][\x80-\xbf]")

_URL = re.compile(r"https?://\S+")
# \w leaves out the combining marks that Indic scripts and Thai are written with.
_WORD = r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff\u0e00-\u0eff]+"
_HASHTAG = re.compile(rf"(?<![A-Za-z0-9_&/])[#＃]({_WORD})")
_SPACED_HASHTAG = re.compile(rf"(?<!\S)# (?!of\b)({_WORD})")
_NOT_TOKENISED = re.compile(r"[A-Z]|#\w|[a-z][,!?]|[a-z]{2}\.(?:\s|$)")
_X_MENTION = re.compile(r"(?<![\w@/])@(\w+)", re.ASCII)
_MENTION = re.compile(r"(?<![A-Za-z0-9_@/])@(\w+(?:[.-]\w+)*(?:@[\w-]+(?:\.[\w-]+)+)?)")


def unescape(text: str) -> str:
    """Unlike `html.unescape`, this leaves the `&copy=1` of a link alone."""
    return _ENTITY.sub(
        lambda m: html.unescape(m[0]) if m[1][0] == "#" else html5.get(m[1], m[0]), text
    )


def html_to_text(markup: str) -> str:
    paragraphs: list[list[str]] = [[]]
    position, hidden = 0, False
    for tag in _TAG.finditer(markup):
        if not hidden:
            paragraphs[-1].append(markup[position : tag.start()])
        position, closes, name = tag.end(), bool(tag[1]), (tag[2] or "").lower()
        if name in _BLOCKS:
            paragraphs.append([])
        elif name == "br" or (name == "li" and closes):
            paragraphs[-1].append("\n")
        elif name in ("script", "style"):
            hidden = not closes
    paragraphs[-1].append(markup[position:])
    texts = (unescape("".join(pieces)).strip("\r\n") for pieces in paragraphs)
    return "\n\n".join(text for text in texts if text.strip())


def plain_text(text: str) -> str:
    """The words of a text that may be HTML, or escaped."""
    if _UTF8_AS_LATIN.search(text):  # Meta's exports escape each byte as a character.
        with suppress(UnicodeError):
            text = text.encode("latin-1").decode()
    return html_to_text(text) if _IS_HTML.search(text) else unescape(text)


def joined(value: Any) -> str:
    """A string, or the text of a list of styled pieces. A list of posts has none."""
    if not isinstance(value, list):
        return text_at(value)
    is_styled = all(
        isinstance(piece, str) or ("type" in piece and "text" in piece and "id" not in piece)
        for piece in value
        if isinstance(piece, str | dict)
    )
    return "".join(text_at(piece) or text_at(piece, "text") for piece in value if is_styled)


def with_title(title: str, text: str) -> str:
    """Listening tools make a title of the text's own start, and scripts call comments Comment."""
    if not title:
        return text
    said = loose(title.rpartition("): ")[2])[:100]  # After "Name (@handle): ".
    is_excerpt = said in loose(text) if len(said) > 20 else said and loose(text).startswith(said)
    return text if is_excerpt or (title == "Comment" and text) else f"{title}\n\n{text}".strip()


def hashtags_in(text: str) -> list[str]:
    if "#" not in text and "＃" not in text:
        return []
    text = _URL.sub(" ", text)
    # Research corpora come lower-cased and split into tokens, as in "so fun ! # monday".
    tokenised = "# " in text and not _NOT_TOKENISED.search(text)
    tags = (_SPACED_HASHTAG if tokenised else _HASHTAG).findall(text)
    return [tag for tag in tags if any(map(str.isalpha, tag))]


def mentions_in(text: str, platform: str | None) -> list[str]:
    if "@" not in text:
        return []
    return (_X_MENTION if platform == "x" else _MENTION).findall(_URL.sub(" ", text))


def distinct_names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(bare for name in names if (bare := name.lstrip("#@").lower())))
