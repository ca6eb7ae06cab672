"""The words that a sample of posts uses, and the phrase that each usually stands in."""

import re
from collections import Counter
from collections.abc import Iterable

import polars as pl

from deadpan.analytics.counts import size_of
from deadpan.analytics.english import FILLERS, LEADS, VAGUE, forms
from deadpan.analytics.matching import FOLDED, any_form, has_theme
from deadpan.streaming.selection.words import fold

_LONGEST_TEXT = 1000
_NOT_PROSE = r"https?://\S+|[@#][\w.@-]*\w|&\w+;"
_TOKEN = r"\w+(?:'\w+)*|[.,!?;:]"
_WORD = r"^\p{L}{3,30}$"
_VAGUE = sorted({form for word in VAGUE for form in forms(word)})
_ADDRESSEES_SHARE = 0.03
_TEXTS_FOR_A_NAME = 150
_COMPANIONS_SHARE = 0.45
_SHARED_POSTS = 0.7


def sample(posts: pl.LazyFrame, about: int) -> pl.DataFrame:
    """About so many posts, with their text `folded`. A live view's sample holds still."""
    if (size := size_of(posts)) > about:
        posts = posts.filter(pl.col("key").hash() < 2**64 * about // size)
    text = pl.col("text").str.slice(0, _LONGEST_TEXT)
    return (
        posts.select("key", "sarcastic", "author", "created_at", text)
        .with_columns(folded=FOLDED, voice=pl.coalesce("author", "key"))
        .sort("key")
        .collect()
    )


def word_uses(texts: pl.DataFrame) -> pl.DataFrame:
    """A row for each telling `word` in each `post`. Forms of one word share a `stem`."""
    word = pl.col("word")
    prose = pl.col("folded").str.replace_all(_NOT_PROSE, ".")
    tokens = (
        texts.with_row_index("post")
        .select("post", "sarcastic", "voice", word=prose.str.extract_all(_TOKEN))
        .explode("word")
    )
    stem = (
        word.str.replace("(.[^aeou])(?:ies|ied|y)$", "${1}i")
        .str.replace("(.{3})(?:ing|ed|es|e)$|(.{2}[^su])s$", "${1}${2}")
        .str.replace("(g)g$|(l)l$|(n)n$|(p)p$|(t)t$", "${1}${2}${3}${4}${5}")
    )
    telling = (
        tokens.select(word.unique())
        .filter(word.str.contains(_WORD), ~word.is_in([*FILLERS, *_VAGUE, *_addressees(texts)]))
        .with_columns(stem=stem)
    )
    return tokens.join(telling, on="word").unique(["post", "stem"], maintain_order=True)


def name_phrases(
    stems: Iterable[str], uses: pl.DataFrame, texts: pl.DataFrame, top: int
) -> list[str]:
    """A phrase for each of the first stems that adds something to those before it."""
    names: list[str] = []
    taken: set[str] = set()
    covered: list[set[int]] = []
    for stem in stems:
        own = uses.filter(stem=stem)
        posts = set(own["post"])
        word = own["word"].mode().min()
        is_echo = any(len(posts & other) > _SHARED_POSTS * len(posts) for other in covered)
        if not isinstance(word, str) or word in taken or is_echo:
            continue
        names.append(_phrase(word, texts["folded"].gather(sorted(posts)[:_TEXTS_FOR_A_NAME])))
        taken.update(form for part in names[-1].split() for form in forms(part))
        covered.append(posts)
        if len(names) == top:
            break
    return names


def count_phrases(names: list[str], posts: pl.LazyFrame) -> tuple[int, ...]:
    """The posts that have each, by the test that the `theme` filter uses."""
    sums = [has_theme(name, _likely(name)).sum().alias(name) for name in names]
    return posts.select(folded=FOLDED).select(sums).collect().row(0) if names else ()


def _likely(name: str) -> pl.Expr:
    """The texts that have its longest word, which is much quicker to seek than the phrase."""
    folded = pl.col("folded")
    return folded.filter(folded.str.contains(any_form(max(fold(name).split(), key=len))))


def _addressees(texts: pl.DataFrame) -> list[str]:
    """The start of a much used handle, as "acme" is of @acmehelp, says whom and not what."""
    handles = texts["folded"].str.extract_all(r"@\w+").explode().drop_nulls().value_counts()
    usual = handles.filter(pl.col("count") > max(_ADDRESSEES_SHARE * len(texts), 2))["folded"]
    return [handle[1:end] for handle in usual for end in range(4, len(handle) + 1)]


def _phrase(word: str, texts: pl.Series) -> str:
    """The word with the companion that it has in many of these texts, or else alone."""
    own = set(forms(word))
    near: Counter[str] = Counter()
    pairs: Counter[tuple[str, str]] = Counter()
    for text in texts:
        tokens = re.findall(_TOKEN, re.sub(_NOT_PROSE, ".", text))
        places = [place for place, token in enumerate(tokens) if token in own]
        near.update({token for at in places for token in tokens[max(at - 4, 0) : at + 5]})
        for at in places:
            if at and (tokens[at - 1] in LEADS or _may_qualify(tokens[at - 1])):
                pairs[tokens[at - 1], tokens[at]] += 1
            if at + 1 < len(tokens) and _may_qualify(tokens[at + 1]):
                pairs[tokens[at], tokens[at + 1]] += 1
    for (first, second), together in pairs.most_common(4):
        companion = second if first in own else first
        support = together if first in LEADS else sum(near[form] for form in forms(companion))
        if companion not in own and together > 1 and support >= _COMPANIONS_SHARE * len(texts):
            return f"{first} {second}"
    return word


def _may_qualify(token: str) -> bool:
    return token.isalpha() and len(token) > 2 and token not in FILLERS
