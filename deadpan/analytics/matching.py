"""Finding words in stored posts: a watch's terms, and themes, as polars expressions.

A watch tests one post at a time, in Python, which is too slow for a table. A property test holds
the two to the same answers.
"""

import re

import polars as pl

from deadpan.analytics.english import LEADS, forms
from deadpan.errors import StreamError
from deadpan.streaming.selection.watch import CURLY_QUOTES, Term, parse_term
from deadpan.streaming.selection.words import PLAIN, UNSPACED, fold

_TEXT = pl.col("text").fill_null("")
_BEYOND_ASCII = (
    pl.when(_TEXT.str.len_bytes() > _TEXT.str.len_chars())
    .then(_TEXT)
    .str.replace_many(PLAIN)
    .str.normalize("NFKC")
    .str.to_lowercase()
    .str.replace_many({"ß": "ss", "ς": "σ"})
)
FOLDED = pl.coalesce(_BEYOND_ASCII, _TEXT.str.to_lowercase())
"""A post's text as `fold` gives it, but for its whitespace."""

_LETTER = rf"[[\pL\pM\pN_]--{UNSPACED}]"
_GAP = f"[^{_LETTER}]"
_WRITTEN = re.compile(r'-?"[^"]*"?|[^\s,"]+|,')
_MOST_TERMS = 20


def matches_search(search: str) -> pl.Expr:
    """Terms with spaces between them must all match. A comma gives another choice, as in a watch.

    An excluded term or a language holds for every choice.
    """
    choices: list[list[pl.Expr]] = [[]]
    languages, excluded = [], []
    parts = _WRITTEN.findall(search.translate(CURLY_QUOTES))
    if len(parts) - parts.count(",") > _MOST_TERMS:
        raise StreamError(f"A search has at most {_MOST_TERMS} terms. Put a phrase in quotes.")
    for written in parts:
        if written in (",", "OR"):
            choices.append([])
        elif written.startswith("-") and len(written) > 1:
            excluded.append(~_has_written(written[1:]))
        elif written.lower().startswith("lang:"):
            languages.append(_has_written(written))
        elif written != "AND":
            choices[-1].append(_has_written(written))
    wanted = [pl.all_horizontal(terms) for terms in choices if terms]
    groups = [pl.any_horizontal(group) for group in (wanted, languages) if group]
    return pl.all_horizontal(pl.lit(True), *groups, *excluded)


def has_term(term: Term) -> pl.Expr:
    name = pl.escape_regex(term.text)
    prose = FOLDED.str.replace_all(r"https?://\S+", " ")
    match term.kind:
        case "phrase":
            before, after = (_edge(term.text[end]) for end in (0, -1))
            words = name.replace(" ", r"\s+")
            return FOLDED.str.contains(f"(?:^|{before}){words}(?:{after}|$)")
        case "hashtag":
            written = prose.str.contains(rf"(?:^|[^\pL\pN_&])#{name}(?:[^\pL\pN_]|$)")
            return written | _lists("hashtags", f"(?i)^{name}$")
        case "handle":
            home = r"(?:\.bsky\.social)?(?:@[\w.-]+)?"
            end = r"(?:$|[^[:word:].@-]|[.@-](?:[^[:word:]]|$))"
            written = prose.str.contains(f"(?:^|[^[:word:]@])@{name}{home}{end}")
            return written | _lists("mentions", _account(term)) | _is_by(term)
        case "language":
            stated = pl.col("lang").str.to_lowercase().str.extract("^([a-z]+)")
            return stated.fill_null("en") == term.text


def has_theme(name: str, folded: pl.Expr = FOLDED) -> pl.Expr:
    """Any form of the theme's word, or of its two words close together, in either order.

    So "cancelled flight" takes in "my flights were all canceled". "On hold" is a fixed phrase.
    """
    words = fold(name).split()
    patterns = list(map(any_form, words))
    if len(words) == 2 and words[0] not in LEADS:
        between = rf"{_GAP}+(?:[\w']+{_GAP}+){{0,3}}"
        body = f"{between.join(patterns)}|{between.join(reversed(patterns))}"
    else:
        body = r"\s+".join(patterns)
    return folded.str.contains(f"(?:^|{_GAP})(?:{body})(?:{_GAP}|$)")


def any_form(word: str) -> str:
    return "(?:" + "|".join(map(pl.escape_regex, forms(word))) + ")"


def _has_written(written: str) -> pl.Expr:
    try:
        term = parse_term(written)
    except ValueError as error:
        raise StreamError(f"In the search, {error}.") from None
    # People leave the @ off a handle.
    is_bare = term.kind == "phrase" and not written.startswith('"')
    return has_term(term) | _is_by(term) if is_bare else has_term(term)


def _edge(character: str) -> str:
    """What may stand beside a phrase that ends in this character."""
    is_letter = pl.select(pl.lit(character).str.contains(_LETTER)).item()
    return _GAP if is_letter else "(?s:.)"


def _account(term: Term) -> str:
    return rf"(?i)^@?{pl.escape_regex(term.text)}(?:\.bsky\.social)?(?:@.*)?$"


def _is_by(term: Term) -> pl.Expr:
    return pl.col("author").str.contains(_account(term)).fill_null(False)


def _lists(column: str, pattern: str) -> pl.Expr:
    return pl.col(column).list.eval(pl.element().str.contains(pattern)).list.any().fill_null(False)
