"""A watch, and the two ways to write one: `NAME=TERMS`, or a mapping in the config file.

Bad syntax raises `ValueError`, with a message for the user.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from deadpan.streaming.selection.words import fold

CURLY_QUOTES = str.maketrans("“”„", '"""')
_EXAMPLE = "airline=@acme,#acmeair,-jobs"
_TERM = re.compile(r'\s*(-?"[^"]*"|[^",]*?)\s*(?:,|\Z)')
_PREFIXES = {"terms": "", "handles": "@", "hashtags": "#", "exclude": "-", "languages": "lang:"}
_MAX_TERM_CHARACTERS = 200


@dataclass(frozen=True, order=True)
class Term:
    kind: Literal["phrase", "handle", "hashtag", "language"]
    text: str
    """Folded, and without its sign or quotes."""
    spelling: str = field(compare=False)
    """The same before folding, for platforms that do their own."""


@dataclass(frozen=True, order=True)
class Watch:
    """Matches a post in one of `languages` that has any `wanted` term and no `excluded` one.

    An empty `wanted` or `languages` lets every post through.
    """

    name: str
    wanted: tuple[Term, ...]
    languages: tuple[Term, ...]
    excluded: tuple[Term, ...]


def parse_watch(text: str) -> Watch:
    name, equals, terms = (part.strip() for part in text.partition("="))
    if not equals or not re.fullmatch(r"\w[\w .&'-]{0,63}", name):
        raise ValueError(f"a watch starts with a short name and =, as in {_EXAMPLE}; got {text!r}")
    try:
        written = _split(terms)
        if not written:
            raise ValueError("it has no terms")
        included = {parse_term(term) for term in written if not term.startswith("-")}
        excluded = {parse_term(term[1:].strip()) for term in written if term.startswith("-")}
        if both := included & excluded:
            raise ValueError(f"{min(both).text!r} is both wanted and excluded")
    except ValueError as error:
        raise ValueError(f"in the watch {name}, {error}") from None
    languages = {term for term in included if term.kind == "language"}
    return Watch(name, *(tuple(sorted(t)) for t in (included - languages, languages, excluded)))


def parse_language(text: str) -> str:
    match = re.fullmatch(r"([a-z]{2,3})(?:[-_][a-z0-9]+)*", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a language code such as en or de")
    return match[1]


def from_mapping(watches: Mapping[Any, Any]) -> list[str]:
    """The config file's `name: terms` entries, each as `NAME=TERMS`."""
    lines = []
    for name, body in watches.items():
        groups = body if isinstance(body, Mapping) else {"terms": body}
        try:
            terms = [term for key, value in groups.items() for term in _prefixed(key, value)]
        except ValueError as error:
            raise ValueError(f"in the watch {name}, {error}") from None
        lines.append(f"{name}={','.join(terms)}")
    return lines


def _prefixed(key: str, entries: Any) -> Iterator[str]:
    if key not in _PREFIXES:
        raise ValueError(f"{key} is not one of {', '.join(_PREFIXES)}")
    for entry in entries if isinstance(entries, list) else [entries]:
        if entry is None:
            raise ValueError("a term is empty. In YAML, # starts a comment unless it is in quotes")
        if isinstance(entry, bool) or not isinstance(entry, str | int):
            raise ValueError(f"YAML read a term as {entry!r}. Put it in quotes")
        for term in _split(str(entry)):
            yield _PREFIXES[key] + term.removeprefix(_PREFIXES[key])


def _split(terms: str) -> list[str]:
    """The terms between commas, with their quotes."""
    terms = " ".join(terms.translate(CURLY_QUOTES).split())
    found, position = [], 0
    while position < len(terms):
        match = _TERM.match(terms, position)
        if not match:
            rest = terms[position:].strip()
            raise ValueError(f"quotes must close, and enclose a whole term, unlike in {rest!r}")
        found.append(match[1])
        position = match.end()
    return [term for term in found if term]


def parse_term(written: str) -> Term:
    spelling = written.strip('" ')
    text = fold(spelling)
    if not text:
        raise ValueError("a term is empty")
    if len(text) > _MAX_TERM_CHARACTERS:
        raise ValueError(f"a term is longer than {_MAX_TERM_CHARACTERS} characters")
    if written.startswith('"'):
        return Term("phrase", text, spelling)
    if text.startswith("lang:"):
        code = parse_language(text.removeprefix("lang:"))
        return Term("language", code, code)
    if re.search(r" (?:[-@#]\S|lang:|(?:OR|AND|NOT) )", written):
        raise ValueError(f"{written!r} needs commas between its terms, or quotes around a phrase")
    if text.startswith("@"):
        if not re.fullmatch(r"@\w[\w.:@-]*", text):
            raise ValueError(f"{written!r} is not a handle")
        return Term("handle", text[1:], spelling[1:])
    if text.startswith("#"):
        if not re.fullmatch(r"#[^\s#@]+", text):
            raise ValueError(f"{written!r} is not a hashtag")
        return Term("hashtag", text[1:], spelling[1:])
    return Term("phrase", text, spelling)
