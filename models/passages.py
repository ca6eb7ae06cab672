"""A post as the detector's tokens: one passage if it is short, and several that overlap if not."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import emoji

from deadpan.models import backbones
from deadpan.models.config import JudgeConfig
from deadpan.models.text import HANDLE, for_detector, spelt_out, tidy, too_long, with_picture_words

Span = tuple[int, int]

MOST_PASSAGES = 64
"""Enough for MAX_CHARACTERS of prose. It bounds the work on a post that is all symbols."""

_LONGEST_WORD = 40
_SHORTEST_ENDING = 8
_SENTENCE_END = re.compile(r"[.!?…][\"')]* ")
# Who is addressed and which order is meant say nothing of sarcasm, and would be learnt by heart.
_HIDDEN = re.compile(
    rf"(?P<handles>(?:(?:{HANDLE.pattern}|<user>) ?)+)|(?P<number><num>|\d{{5,}})"
    r"|(?<=\.{3})\.+|(?<=!{3})!+|(?<=\?{3})\?+"
)


@dataclass(frozen=True)
class Passage:
    text: str
    tokens: list[int]
    spans: list[Span]
    """Where each token after the first is in `text`."""


class Reading(NamedTuple):
    passages: list[Passage]
    whole: bool
    long: bool = False


class Reader:
    def __init__(self, config: JudgeConfig) -> None:
        self._tokenizer = backbones.load_tokenizer(config.backbone, config.max_tokens)
        self._opening, self._closing = self._tokenizer.encode("").ids
        self._room, self._normaliser = config.max_tokens - 2, config.normaliser
        if config.normaliser > 1:
            self._tokenizer.no_truncation()

    def __call__(self, post: str, picture_words: str | None = None) -> Reading:
        """A caption is also read alone, since a sign's or a headline's words would drown it."""
        together = self._read(with_picture_words(post, picture_words))
        if not picture_words or self._normaliser == 1 or not tidy(post):
            return together
        alone = [one for one in self._read(post).passages if one not in together.passages]
        return together._replace(passages=alone + together.passages)

    def _read(self, post: str) -> Reading:
        if self._normaliser == 1:
            start = self._tokenizer.encode(text := for_detector(post))
            whole = not start.overflowing and not too_long(post)
            return Reading([Passage(text, start.ids, start.offsets[1:-1])], whole)
        text = tidy(post)
        tokens, spans = self._tokenised(text)
        sentences = [bisect_left(spans, (end.end() - 1,)) for end in _SENTENCE_END.finditer(text)]
        passages = []
        for first, last in _stretches(len(tokens), sentences, self._room):
            left, right = (spans[first][0], spans[last - 1][1]) if tokens else (0, 0)
            left, right = _whole_words(text, left, right)
            own = [(start - left, end - left) for start, end in spans[first:last]]
            ids = [self._opening, *tokens[first:last], self._closing]
            passages.append(Passage(text[left:right], ids, own))
        whole = len(passages) <= MOST_PASSAGES and not too_long(post)
        return Reading(passages[:MOST_PASSAGES], whole, long=len(passages) > 1)

    def _tokenised(self, text: str) -> tuple[list[int], list[Span]]:
        shown, origins = [], []
        for piece, span in _masked(text):
            shown.append(piece)
            origins += [span] * len(piece)
        encoded = self._tokenizer.encode("".join(shown).rstrip(), add_special_tokens=False)
        places = [(min(start, end - 1), end - 1) for start, end in encoded.offsets]
        return encoded.ids, [(origins[first][0], origins[last][1]) for first, last in places]


def _whole_words(text: str, left: int, right: int) -> Span:
    before = text.rfind(" ", max(0, left - _LONGEST_WORD), left + 1)
    after = text.find(" ", right - 1, right + _LONGEST_WORD)
    return min(left, before + 1) if before >= 0 else left, max(right, after)


def _masked(text: str) -> Iterator[tuple[str, Span]]:
    """What the detector is shown, piece by piece, with the part of `text` that each stands for."""
    changes = {}
    for match in _HIDDEN.finditer(text):
        shown = "@ " if match["handles"] else "20" if match["number"] else ""
        changes[match.start()] = shown, match.end()
    last = None
    for found in [] if text.isascii() else emoji.emoji_list(text):
        repeated = last == (found["emoji"], found["match_start"])
        changes[found["match_start"]] = (
            "" if repeated else spelt_out(found["emoji"]),
            found["match_end"],
        )
        last = found["emoji"], found["match_end"]
    # A first word is then the same token as anywhere else.
    place, spaced = 0, True
    if text:
        yield " ", (0, 0)
    while place < len(text):
        shown, end = changes.get(place, (text[place], place + 1))
        shown = shown.lstrip() if spaced else shown
        yield shown, (place, end)
        place, spaced = end, shown.endswith(" ") or (spaced and not shown)


def _stretches(count: int, sentences: list[int], room: int) -> Iterator[Span]:
    """Each starts about halfway into the last, at a sentence if one starts there.

    They go on to the very end, where a sting usually is, so that it is also read nearly alone.
    """
    first = 0
    while True:
        yield first, min(first + room, count)
        left = count - first
        if count <= room or left < 2 * _SHORTEST_ENDING:
            return
        reach = min(room, left)
        low, high = first + reach // 3, min(first + 3 * room // 4, count - _SHORTEST_ENDING)
        starts = sentences[bisect_left(sentences, low) : bisect_right(sentences, high)]
        if not starts and left <= room:
            return
        halfway = first + reach // 2
        first = min(starts, key=lambda start: abs(start - halfway), default=halfway)
