"""From the explainer's lower-case output to an ordinary sentence about the real post."""

import difflib
import re

from deadpan.models.text import HANDLE, MAX_CHARACTERS, for_explainer

NO_WORDS = "The post has no words of its own to explain."

_WORD = re.compile(r"(?<![@\w])[^\W\d_]+")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])[^\w@]*$")
_NEGATION = re.compile(r"not?|never|nothing|\w+n't")
_EMPTY_WORDS = {"a", "an", "the", "is", "are", "was", "it", "it's", "this", "that", "to", "of"}
_EMPTY_WORDS |= {"and", "for", "in", "has", "have", "author", "author's", "they", "their", "them"}
# MORE's annotators swear where a report should not.
_COARSE = re.compile(r"\bpissed(?: off)?\b")


def as_sentence(generated: str, post: str) -> str:
    post = post[:MAX_CHARACTERS]
    # The decoder may start a handle that it has no name for, or copy a research set's placeholder.
    text = re.sub(r"\ufffd|@ (?=someone)|^[\s,.!?:;]+", "", generated).replace("<num>", "some")
    text = " ".join(text.split())
    if not re.search(r"\w", text):
        return NO_WORDS
    text, names = _COARSE.sub("annoyed", text), _names(post)
    text = _WORD.sub(lambda word: names.get(word[0], word[0]), text)
    text = re.sub(r"(?<![@\w.])i(?![\w.])", "I", text)
    text = _with_real_handles(text, post)
    text = re.sub(r"(^|[.!?] )([a-z])(?![A-Z])", lambda start: start[1] + start[2].upper(), text)
    return text if text.endswith((".", "!", "?", '."')) else text.rstrip(",;: ") + "."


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
        opens = _SENTENCE_START.search(post[: match.start()][-12:]) and word.istitle()
        shouted = word.isupper() and (len(word) > 3 or word in ("SO", "NOT", "TOO", "ALL", "NO"))
        if not (word.islower() or opens or shouted):
            names[word.lower()] = word
    return names


def _with_real_handles(text: str, post: str) -> str:
    """An explanation never names an account that the post does not."""
    real = {handle.lower(): handle for handle in HANDLE.findall(post)}

    def closest(handle: re.Match[str]) -> str:
        matches = difflib.get_close_matches(handle[0].lower(), real, n=1, cutoff=0)
        return real[matches[0]] if matches else "someone"

    return HANDLE.sub(closest, text.replace("<user>", "@user"))
