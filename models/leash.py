"""Which words an explanation may use: those of its post, their inflections, and plain ones."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from pathlib import Path

from tokenizers import Tokenizer

from deadpan.models.text import HANDLE

PLAIN_WORDS = frozenset(Path(__file__).with_name("plain_words.txt").read_text().split())
"""Words of attitude and of grammar. None is a name, a number or an accusation."""

_SORTED_PLAIN = sorted(PLAIN_WORDS)
_PIECE = re.compile(r"@\w*|\w+|\S")
_PUNCTUATION = frozenset(".,'\"-")
_NUMBER = re.compile(r"[$£€]?\d+(?:[.,:/]\d+)*%?")
_ENDINGS = ("s", "es", "ed", "ing")
_OPENERS = ("the", "a", "an", "it", "this", "that", "they", "there", "no", "nobody", "people", "i")
_JOINERS = ("'s", "'t", "'re", "'ve", "'ll", "'d", "'m", ' "', '."', " -", *_PUNCTUATION, *_ENDINGS)

PLAIN_SPELLINGS = sorted(
    [f" {word}" for word in PLAIN_WORDS]
    + [form for word in _OPENERS for form in (word, word.title(), f" {word.title()}")]
    + [*_JOINERS]
)
"""What a decoder needs for any post. It weighs only their tokens and the post's `own_tokens`."""


class Leash:
    def __init__(self, source: str) -> None:
        """`source` is all that may be quoted."""
        inflected = _inflections(source)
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

    def strays(self, sentence: str) -> int:
        """How many of its words are not permitted."""
        pieces = _PIECE.findall(sentence.lower())
        return sum(piece not in self._words and piece not in PLAIN_WORDS for piece in pieces)

    def holds(self, sentence: str) -> bool:
        """Permitted pieces could still join into a new handle or number."""
        sentence = sentence.lower()
        numbers = _NUMBER.findall(HANDLE.sub(" ", sentence))
        return set(HANDLE.findall(sentence)) <= self._handles and set(numbers) <= self._numbers


def plain_tokens(tokenizer: Tokenizer) -> set[int]:
    return _tokens(tokenizer, PLAIN_SPELLINGS)


def own_tokens(tokenizer: Tokenizer, caption: str) -> set[int]:
    """Those that quote a caption, in its own case or in lower, and inflect its words."""
    words = {*re.findall(r"\w+", caption), *HANDLE.findall(caption), *_NUMBER.findall(caption)}
    forms = {*words, *map(str.lower, words), *_inflections(caption)}
    spellings = [f" {caption}", f" {caption.lower()}", f" {' '.join(forms)}"]
    return _tokens(tokenizer, [*spellings, *(word.title() for word in words)])


def _tokens(tokenizer: Tokenizer, texts: Iterable[str]) -> set[int]:
    encoded = (tokenizer.encode(text, add_special_tokens=False) for text in texts)
    return {token for text in encoded for part in (text, *text.overflowing) for token in part.ids}


def _inflections(source: str) -> set[str]:
    """A name is never inflected: "Jones" must not give "Jon"."""
    common = {piece for piece in _PIECE.findall(source) if piece.islower()}
    return {form for word in common - PLAIN_WORDS for form in _forms(word)}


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
