"""Guessing a post's language with CLD2. A wrong "not English" costs a verdict, so it is timid."""

import re
import unicodedata

import pycld2

from deadpan.unicode import nfkc

_MAX_CHARACTERS = 2_000
_NOT_PROSE = re.compile(
    r"https?://\S+|www\.\S+|@[\w.@-]+|#\w+|&#?\w+;|\bRT\b|<\w+>|emoji_\d+",
    re.IGNORECASE,
)
_NOT_LATIN = re.compile(r"[^\W\d_a-zA-Z\u00aa-\u02ff\u1e00-\u1eff]")
_LATIN_WORD = re.compile(r"[a-zA-Z\u00c0-\u024f\u1e00-\u1eff]+")
# Fewer words than this are too often a name or slang.
_MIN_LATIN_WORDS = 3
_MIN_OTHER_LETTERS = 3
# CLD2 takes English slang for Scots, Interlingua, Yoruba and many more. In the Latin alphabet,
# only the languages with a large share of social posts are believed.
_COMMON_LATIN = re.compile(
    "af|az|bs|ca|cs|cy|da|de|en|es|et|eu|fi|fr|gl|hr|hu|id|is|it|lt|lv|ms|nl|no|pl|pt|ro|sk|sl"
    "|sq|sr|sv|sw|tl|tr|vi"
)
_JAPANESE_SCRIPTS = {"CJK", "HIRAGANA", "IDEOGRAPHIC", "KATAKANA", "KATAKANA-HIRAGANA"}
_ISO_CODES = {"iw": "he", "jw": "jv", "zh-Hant": "zh"}


def detect(text: str) -> str | None:
    """The ISO 639-1 code of the text's language, or `None` when unsure."""
    prose = _prose(text)
    latin_words = _LATIN_WORD.findall(prose)
    other_letters = _NOT_LATIN.findall(prose)
    # Brand names stay in Latin letters whatever the language around them.
    if len(other_letters) >= max(_MIN_OTHER_LETTERS, 3 * len(latin_words)):
        if _is_drawn_face(other_letters):
            return None
        return _identify(_LATIN_WORD.sub(" ", prose), best_effort=True)
    code = _identify(prose, best_effort=False) if len(latin_words) >= _MIN_LATIN_WORDS else None
    if code and (_COMMON_LATIN.fullmatch(code) or len(other_letters) > len("".join(latin_words))):
        return code
    return None


def _prose(text: str) -> str:
    text = _NOT_PROSE.sub(" ", nfkc(text[:_MAX_CHARACTERS]))
    # CLD2 raises on control codes and unassigned code points.
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _is_drawn_face(letters: list[str]) -> bool:
    """Faces such as (ノಠ益ಠ)ノ repeat a few letters, picked from several scripts."""
    distinct = set(letters)
    scripts = {unicodedata.name(letter, "").partition(" ")[0] for letter in distinct}
    writing_systems = len(scripts - _JAPANESE_SCRIPTS) + bool(scripts & _JAPANESE_SCRIPTS)
    return len(distinct) < _MIN_OTHER_LETTERS * writing_systems


def _identify(prose: str, *, best_effort: bool) -> str | None:
    reliable, _, guesses = pycld2.detect(prose, isPlainText=True, bestEffort=best_effort)
    first, *others = (_ISO_CODES.get(code, code) for _, code, _, _ in guesses)
    # A post that is partly English still has something to score.
    if not reliable or len(first) != 2 or first == "un" or "en" in others:
        return None
    return first
