"""What complaints are about, and whom they are aimed at. Reposts are left out.

Themes are found in a sample, and then counted in all the posts by the test that the `theme`
filter uses. So a theme opens exactly the posts that were counted.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from deadpan.analytics import phrases
from deadpan.analytics.counts import size_of
from deadpan.analytics.kinds import IS_COMPLAINT, IS_ORIGINAL, IS_SCORED
from deadpan.analytics.matching import has_theme

TARGET = pl.col("target").str.to_lowercase().str.replace(r"^(?:the|your|my|our|this|that) ", "")
"""A target as it is counted and filtered."""

_SAMPLE = 2500
_ENOUGH_FOR_THE_USUAL = 25_000
_FEWEST_AUTHORS = 3
_LEAST_LIFT = 1.6
_SUBJECTS_SHARE, _SUBJECTS_LIFT = 0.07, 3.5
_CANDIDATES = 60
_EXAMPLES = 2
_EXAMPLE_COLUMNS = ("key", "author", "created_at", "text")
_EXAMPLE_LENGTH = 110


@dataclass(frozen=True)
class Example:
    key: str
    author: str | None
    created_at: datetime | None
    text: str | None


@dataclass(frozen=True)
class Theme:
    name: str
    posts: int
    usual: float | None
    """The number that such a period usually brings, if there is a past to tell by."""
    examples: list[Example]


def find_themes(
    posts: pl.LazyFrame,
    earlier: pl.LazyFrame,
    kind: pl.Expr = IS_COMPLAINT,
    top: int = 10,
    periods: float = 1,
) -> list[Theme]:
    """The themes of one `kind` of these posts. `earlier` holds so many `periods` like theirs."""
    posts, earlier = posts.filter(IS_ORIGINAL, IS_SCORED), earlier.filter(IS_ORIGINAL, IS_SCORED)
    now, past = posts.filter(kind), earlier.filter(kind)
    # A bad day has too few other posts to show which words everybody uses.
    rest = pl.concat([posts, earlier], how="diagonal").filter(~kind)
    chosen, others, before = (phrases.sample(group, _SAMPLE) for group in (now, rest, past))
    uses = phrases.word_uses(chosen)
    names = phrases.name_phrases(_telling(chosen, uses, others, before), uses, chosen, top)
    # The usual is an estimate anyway, so a share of a great many posts will do.
    one_in = size_of(past) // _ENOUGH_FOR_THE_USUAL + 1
    usual = phrases.count_phrases(names, past.filter(pl.col("key").hash() % one_in == 0))
    examples = _examples(chosen, [has_theme(name, pl.col("folded")) for name in names])
    counted = zip(names, phrases.count_phrases(names, now), usual, examples, strict=True)
    return _themes(counted, periods / one_in)


def find_targets(
    posts: pl.LazyFrame,
    earlier: pl.LazyFrame,
    kind: pl.Expr = IS_COMPLAINT,
    top: int = 6,
    periods: float = 1,
) -> list[Theme]:
    """The same for `target`, which only sarcastic posts have. One post makes no target."""
    now, past = (
        frame.filter(IS_ORIGINAL, kind, pl.col("target") != "").with_columns(TARGET)
        for frame in (posts, earlier)
    )
    counts = now.group_by("target").len().sort("len", "target", descending=[True, False])
    sizes = dict(counts.filter(pl.col("len") > 1).head(top).collect().rows())
    is_top = pl.col("target").is_in(list(sizes))
    usual = dict(past.filter(is_top).group_by("target").len().collect().rows())
    some = now.filter(is_top).filter(pl.col("key").hash().rank().over("target") <= _CANDIDATES)
    aimed = some.select("target", *_EXAMPLE_COLUMNS).collect()
    examples = _examples(aimed, [pl.col("target") == name for name in sizes])
    before = (usual.get(name, 0) for name in sizes)
    return _themes(zip(sizes, sizes.values(), before, examples, strict=True), periods)


def _telling(
    chosen: pl.DataFrame, uses: pl.DataFrame, others: pl.DataFrame, before: pl.DataFrame
) -> pl.Series:
    """Stems by how far they set these posts apart: from other posts, and from the usual ones.

    Authors are counted, so that one who repeats a word fifty times makes no theme of it.
    """
    stems = _shares(uses, chosen, "now").filter(pl.col("authors") >= _FEWEST_AUTHORS)
    for name, texts in (("others", others), ("before", before)):
        shares = _shares(phrases.word_uses(texts), texts, name).drop("authors")
        stems = stems.join(shares, on="stem", how="left").with_columns(pl.col(name).fill_null(0))
    weight = _rise("others", others) + (_rise("before", before) if len(before) else 0)
    # What everybody always writes of, such as an airline's "flight", is the feed's subject.
    is_common = pl.min_horizontal("others", "before" if len(before) else "now") > _SUBJECTS_SHARE
    is_subject = is_common & (pl.col("now") < _SUBJECTS_LIFT * pl.col("others"))
    ranked = stems.with_columns(score=pl.col("now") * weight).filter(
        ~is_subject, pl.col("score") > 0
    )
    return ranked.sort("score", "stem", descending=[True, False])["stem"].head(_CANDIDATES)


def _rise(name: str, texts: pl.DataFrame) -> pl.Expr:
    """Over the share in that column. Few posts say little, so it is drawn towards a rare word's."""
    size = texts["voice"].n_unique()
    lift = pl.col("now") / ((pl.col(name) * size + 1) / (size + 100))
    return pl.when(lift >= _LEAST_LIFT).then(lift.log()).otherwise(0)


def _shares(uses: pl.DataFrame, texts: pl.DataFrame, name: str) -> pl.DataFrame:
    counts = uses.group_by("stem").agg(authors=pl.col("voice").n_unique())
    return counts.with_columns((pl.col("authors") / texts["voice"].n_unique()).alias(name))


def _themes(counted: Iterable[tuple[str, int, int, list[Example]]], periods: float) -> list[Theme]:
    themes = (
        Theme(name, posts, before / periods if periods else None, examples)
        for name, posts, before, examples in counted
    )
    return sorted(themes, key=lambda theme: (-theme.posts, theme.name))


def _examples(posts: pl.DataFrame, tests: list[pl.Expr]) -> list[list[Example]]:
    """For each test, and as far as may be, others than for the tests before."""
    # A word may have other senses, so a post that has a second theme is more surely typical.
    oddness = (pl.sum_horizontal(0, *tests).cast(int) - 2).abs()
    # Neither a fragment nor an essay makes a good example.
    misfit = (pl.col("text").str.len_chars().cast(int) - _EXAMPLE_LENGTH).abs()
    posts = posts.with_columns(oddness=oddness).sort("oddness", misfit, "key")
    found: list[list[Example]] = []
    for test in tests:
        is_used = pl.col("key").is_in([example.key for own in found for example in own])
        best = posts.filter(test).sort(is_used, maintain_order=True).head(_EXAMPLES)
        found.append([Example(*row) for row in best.select(_EXAMPLE_COLUMNS).iter_rows()])
    return found
