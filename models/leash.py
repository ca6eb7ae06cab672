"""Which words an explanation may use: those of its post, their inflections, and plain ones."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

from deadpan.models.text import HANDLE

PLAIN_WORDS = frozenset(Path(__file__).with_name("plain_words.txt").read_text().split())
"""Words of attitude and of grammar. None is a name, a number or an accusation."""

_SORTED_PLAIN = sorted(PLAIN_WORDS)
_PIECE = re.compile(r"@\w*|\w+|\S")
_PUNCTUATION = frozenset(".,'\"-")
_NUMBER = re.compile(r"[$£€]?\d+(?:[.,:/]\d+)*%?")
_ENDINGS = ("s", "es", "ed", "ing")


class Leash:
    def __init__(self, source: str) -> None:
        """`source` is all that may be quoted."""
        # A name is never inflected: "Jones" must not give "Jon".
        common = {piece for piece in _PIECE.findall(source) if piece.islower()}
        inflected = {form for word in common - PLAIN_WORDS for form in _forms(word)}
        source = source.lower()
        pieces = set(_PIECE.findall(source)) - set("@#[]<>")
        self._words = pieces | inflected | {piece.lstrip("@") for piece in pieces} | _PUNCTUATION
        self._sorted = sorted(self._words)
        self._handles = set(HANDLE.findall(source))
        self._numbers = {form for n in _NUMBER.findall(source) for form in (n, n.strip("$£€%"))}

    def permits(self, written: str, *, finished: bool = False) -> bool:
        """Only the last two words are looked at, as the rest passed when they were written."""
        last_words = " ".join(written.lower().rsplit(" ", 2)[-2:])
        pieces = _PIECE.findall(last_words)
        if pieces and not finished and not written.endswith(" "):
            begun = pieces.pop()
            if not (_begins_one(begun, self._sorted) or _begins_one(begun, _SORTED_PLAIN)):
                return False
        return all(piece in self._words or piece in PLAIN_WORDS for piece in pieces)

    def holds(self, sentence: str) -> bool:
        """Permitted pieces could still join into a new handle or number."""
        sentence = sentence.lower()
        numbers = _NUMBER.findall(HANDLE.sub(" ", sentence))
        return set(HANDLE.findall(sentence)) <= self._handles and set(numbers) <= self._numbers


def _begins_one(start: str, words: list[str]) -> bool:
    place = bisect_left(words, start)
    return place < len(words) and words[place].startswith(start)


def _forms(word: str) -> Iterator[str]:
    """More than English has, which does no harm: the decoder does not want the others."""
    if not (word.isalpha() and 3 <= len(word) <= 20):
        return
    stems = {word.removesuffix(ending) for ending in _ENDINGS}
    stems |= {stem[:-1] for stem in stems - {word} if stem[-1:] == stem[-2:-1]}
    stems |= {f"{stem}e" for stem in stems - {word}}
    for stem in (stem for stem in stems | {word} if len(stem) >= 3):
        yield stem
        for base in (stem, stem.removesuffix("e"), stem + stem[-1], re.sub("y$", "i", stem)):
            yield from (base + ending for ending in _ENDINGS)
