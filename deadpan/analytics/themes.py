"""What complaints are about, and whom they are aimed at. Reposts are left out.

Themes are found in a sample, and then counted in all the posts by the test that the `theme`
filter uses. So a theme opens exactly the posts that were counted.
"""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from deadpan.analytics import phrases
from deadpan.analytics.kinds import IS_COMPLAINT, IS_ORIGINAL
from deadpan.analytics.matching import FOLDED, has_theme

TARGET = pl.col("target").str.to_lowercase().str.replace(r"^(?:the|your|my|our|this|that) ", "")
"""A target as it is counted and filtered."""

_SAMPLE = 2500
_ENOUGH_FOR_THE_USUAL = 25_000
_FEWEST_AUTHORS = 3
_LEAST_LIFT = 1.6
_SUBJECTS_SHARE, _SUBJECTS_LIFT = 0.07, 3.5
_CANDIDATES = 60
_EXAMPLES = 2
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
    scored = IS_ORIGINAL & pl.col("sarcastic").is_not_null()
    groups = [posts.filter(scored, kind), posts.filter(scored, ~kind), earlier.filter(scored, kind)]
    sizes = pl.collect_all([group.select(pl.len()) for group in groups], engine="streaming")
    chosen, others, before = (
        phrases.sample(group, size.item(), _SAMPLE)
        for group, size in zip(groups, sizes, strict=True)
    )
    uses = phrases.word_uses(chosen)
    names = phrases.name_phrases(_telling(chosen, uses, others, before), uses, chosen, top)
    tests = {name: has_theme(name, pl.col("folded")) for name in names}
    # The usual is an estimate anyway, so a share of a great many posts will do.
    one_in = sizes[2].item() // _ENOUGH_FOR_THE_USUAL + 1
    some_earlier = earlier.filter(pl.col("key").hash() % one_in == 0)
    now, past = (
        frame.filter(IS_ORIGINAL, kind).with_columns(folded=FOLDED)
        for frame in (posts, some_earlier)
    )
    return _count(tests, now, past, periods / one_in)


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
    names = counts.filter(pl.col("len") > 1).head(top).collect(engine="streaming")["target"]
    return _count({name: pl.col("target") == name for name in names}, now, past, periods)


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
    size = texts["author"].n_unique()
    lift = pl.col("now") / ((pl.col(name) * size + 1) / (size + 100))
    return pl.when(lift >= _LEAST_LIFT).then(lift.log()).otherwise(0)


def _shares(uses: pl.DataFrame, texts: pl.DataFrame, name: str) -> pl.DataFrame:
    counts = uses.group_by("stem").agg(authors=pl.col("author").n_unique())
    return counts.with_columns((pl.col("authors") / texts["author"].n_unique()).alias(name))


def _count(
    tests: dict[str, pl.Expr], posts: pl.LazyFrame, earlier: pl.LazyFrame, periods: float
) -> list[Theme]:
    if not tests:
        return []
    flags = [test.alias(str(place)) for place, test in enumerate(tests.values())]
    # Neither a fragment nor an essay makes a good example.
    fit = (pl.col("text").str.len_chars().cast(pl.Int64) - _EXAMPLE_LENGTH).abs()
    marks, usual = pl.collect_all(
        [posts.select(*flags, fit=fit, lot=pl.col("key").hash()), earlier.select(flags).sum()],
        engine="streaming",
    )
    counts = marks.drop("fit", "lot").sum().row(0)
    examples = _examples(posts, marks)
    themes = [
        Theme(name, count, before / periods if periods else None, own)
        for name, count, before, own in zip(tests, counts, usual.row(0), examples, strict=True)
    ]
    return sorted(themes, key=lambda theme: (-theme.posts, theme.name))


def _examples(posts: pl.LazyFrame, marks: pl.DataFrame) -> list[list[Example]]:
    """A word may have other senses, so a post that has a second theme is more surely typical."""
    flags = marks.drop("fit", "lot").columns
    by = [(pl.sum_horizontal(flags).cast(pl.Int64) - 2).abs(), pl.col("fit"), pl.col("lot")]
    lots: list[pl.Series] = []
    for flag in flags:
        is_used = pl.col("lot").is_in(pl.concat([marks["lot"].clear(), *lots]).implode())
        best = marks.lazy().filter(flag).sort(is_used, *by).head(_EXAMPLES).select("lot")
        lots.append(best.collect().to_series())
    found = (
        posts.select("key", "author", "created_at", "text", lot=pl.col("key").hash())
        .filter(pl.col("lot").is_in(pl.concat(lots).implode()))
        .collect(engine="streaming")
    )
    by_lot = {lot: Example(*values) for *values, lot in found.iter_rows()}
    return [[by_lot[lot] for lot in own] for own in lots]
