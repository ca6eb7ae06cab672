"""From the decoder's words to a sentence that spells things as the post does."""

import re

from deadpan.models.leash import PLAIN_WORDS
from deadpan.models.text import HANDLE, for_explainer, tidy

NO_WORDS = "The post has no words of its own to explain."
AS_WORDED = "The author seems to mean this as it is worded."

_WORD = re.compile(r"(?<![@\w])\w+(?:&\w+)?")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])[^\w@]*$")
_NEGATION = re.compile(r"not?|never|nothing|\w+n't")
_EMPTY_WORDS = {"a", "an", "the", "is", "are", "was", "it", "it's", "this", "that", "to", "of"}
_EMPTY_WORDS |= {"and", "for", "in", "has", "have", "author", "author's", "they", "their", "them"}
_OPENING = re.compile(r"(^|[.!?] )([a-z])(?!\w*[A-Z])")


def as_sentence(generated: str, post: str) -> str:
    """`post` is all that the sentence may quote: its text and its picture's words."""
    post = tidy(post)
    handles = {handle.lower(): handle for handle in HANDLE.findall(post)}
    prose = HANDLE.sub(" ", post)
    names, forms = _names(prose), set(_WORD.findall(prose))
    spellings = {form.lower(): form for form in sorted(forms)}

    def spelt(found: re.Match[str]) -> str:
        word, lower = found[0], found[0].lower()
        if word.startswith("@"):
            return handles.get(lower, word)
        if lower in PLAIN_WORDS:
            return "I" if lower == "i" else word if word in forms and not _shouted(word) else lower
        if word in forms:
            return word
        if lower not in spellings:
            return handles.get(f"@{lower}", lower)
        return names.get(lower, lower) if word == lower else spellings[lower]

    text = polite(" ".join(generated.lstrip(" ,.!?:;").split()))
    text = re.sub(rf"{HANDLE.pattern}|{_WORD.pattern}", spelt, text)
    text = _OPENING.sub(lambda start: start[1] + start[2].upper(), text)
    return text if text.endswith((".", "!", "?", '."')) else text.rstrip(",;: ") + "."


def polite(meaning: str) -> str:
    """MORE's annotators swear where a report should not."""
    return re.sub(r"\bpissed(?: off)?\b", "annoyed", meaning)


def modest(target: str | None) -> str:
    """For when nothing more can be said with confidence."""
    if target and HANDLE.fullmatch(target):
        return f"The author is unhappy with {target}."
    if target:
        return f'The author is unhappy about "{target}".'
    return "The author does not mean this as it is worded, and is mocking or complaining."


def only_repeats(generated: str, post: str) -> bool:
    """Whether an explanation has no word of its own, and keeps the post's negations."""
    written, given = (set(re.findall(r"[\w']+", for_explainer(text))) for text in (generated, post))
    dropped_negation = any(_NEGATION.fullmatch(word) for word in given - written)
    return written <= given | _EMPTY_WORDS and not dropped_negation


def _names(post: str) -> dict[str, str]:
    """The post's capitalised words, but for those that open a sentence or are shouted."""
    words = [word for word in _WORD.finditer(post) if len(word[0]) > 1]
    if sum(word[0].islower() for word in words) * 3 < len(words):  # A Title, Or ALL CAPITALS.
        return {}
    names = {}
    for match in words:
        word = match[0]
        opens = (
            _SENTENCE_START.search(post[max(0, match.start() - 12) : match.start()])
            and word.istitle()
        )
        if not (word.islower() or opens or _shouted(word)):
            names[word.lower()] = word
    return names


def _shouted(word: str) -> bool:
    capitals = word.isalpha() and word.isupper()
    return capitals and (len(word) > 3 or word in ("SO", "NOT", "TOO", "ALL", "NO"))
