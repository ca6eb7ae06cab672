"""Finding whole words, handles and hashtags in a post, whatever their case."""

import re
import unicodedata
from functools import cached_property

from deadpan.records import Post
from deadpan.unicode import nfkc

# NFKC would turn "Acme™" into one word, and phones type curly apostrophes.
PLAIN = {"™": " ", "℠": " ", "’": "'", "İ": "i", "\ufe0f": ""}
_PLAIN = str.maketrans(PLAIN)
# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words; Korean attaches particles.
UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
_UNSPACED = re.compile(UNSPACED)
_LINK = re.compile(r"https?://\S+")
_MENTION = re.compile(r"(?<![\w@])@(\w+(?:[.@-]\w+)*)", re.ASCII)
_HASHTAG = re.compile(r"(?<![\w&])#(\w+)")


def fold(text: str) -> str:
    """The form in which terms and posts are compared."""
    if not text.isascii():
        text = nfkc(text.translate(_PLAIN))
    return " ".join(text.casefold().split())


class Words:
    """One post, prepared once for all watches. Everything in it is folded."""

    def __init__(self, post: Post) -> None:
        self._post = post
        self._text = fold(post.text)

    def contains(self, phrase: str) -> bool:
        text, start = self._text, -1
        while (start := text.find(phrase, start + 1)) >= 0:
            end = start + len(phrase)
            if not _splits_word(text, start) and not _splits_word(text, end):
                return True
        return False

    @cached_property
    def hashtags(self) -> set[str]:
        return {*map(fold, self._post.hashtags), *_HASHTAG.findall(self._prose)}

    @cached_property
    def handles(self) -> set[str]:
        """The author and everyone mentioned, with and without their home server."""
        named = (self._post.author or "", *self._post.mentions, *_MENTION.findall(self._prose))
        full = {fold(handle).removeprefix("@") for handle in named}
        return full | {handle.partition("@")[0].removesuffix(".bsky.social") for handle in full}

    @cached_property
    def _prose(self) -> str:
        return _LINK.sub(" ", self._text)


def _splits_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and _in_word(text[at - 1]) and _in_word(text[at])


def _in_word(character: str) -> bool:
    is_word = character == "_" or unicodedata.category(character)[0] in "LMN"
    return is_word and not _UNSPACED.match(character)
