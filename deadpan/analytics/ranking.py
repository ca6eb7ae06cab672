"""The hashtags, accounts and phrases that are unusually sarcastic, among original posts.

Each ranking is ordered by `lower_bound`: the rate that the evidence supports, so 80 of 100
beats 4 of 4. All counts are exact, and by the same tests as the filters.
"""

from dataclasses import dataclass
from math import log

import polars as pl

from deadpan.analytics import phrases
from deadpan.analytics.counts import Counts
from deadpan.analytics.kinds import IS_ORIGINAL
from deadpan.analytics.matching import FOLDED, has_theme
from deadpan.analytics.rates import wilson

_TOP = 6
_SAMPLE = 8000


@dataclass(frozen=True)
class Term:
    term: str
    posts: int
    sarcastic: int
    rate: float
    lower_bound: float


@dataclass(frozen=True)
class Rankings:
    top_hashtags: list[Term]
    unusual_hashtags: list[Term]
    unusual_accounts: list[Term]
    unusual_phrases: list[Term]
    phrases_sampled: bool
    """Whether the phrases were picked from a sample, before they were counted in all posts."""


def rank(posts: pl.LazyFrame, totals: Counts) -> Rankings:
    judged = posts.filter(IS_ORIGINAL, pl.col("sarcastic").is_not_null())
    tags = judged.select("sarcastic", term=pl.col("hashtags").list.unique()).explode("term")
    hashtags, accounts, share = pl.collect_all(
        [
            _count(tags),
            _count(judged.select("sarcastic", term="author")).filter(pl.col("posts") >= 2),
            judged.select(pl.col("sarcastic").mean()),
        ],
        engine="streaming",
    )
    usual, size = share.item() or 0.0, totals.scored - totals.scored_reposts
    most_used = hashtags.sort("posts", "sarcastic", "term", descending=[True, True, False])
    # #sarcasm decides the verdict, so its rate is no news.
    unmarked = hashtags.filter(~pl.col("term").is_in(["sarcasm", "sarcastic"]))
    return Rankings(
        top_hashtags=_terms(most_used),
        unusual_hashtags=_terms(_unusual(unmarked, usual)),
        unusual_accounts=_terms(_unusual(accounts, usual)),
        unusual_phrases=_terms(_unusual(_count_phrases(judged, size, usual), usual)),
        phrases_sampled=size > _SAMPLE,
    )


def _count(uses: pl.LazyFrame) -> pl.LazyFrame:
    """From one row for each use of a `term` in a post that has a `sarcastic` verdict."""
    counts = uses.drop_nulls("term").group_by("term")
    return _with_rates(counts.agg(posts=pl.len(), sarcastic=pl.col("sarcastic").sum()))


def _with_rates(counts: pl.LazyFrame) -> pl.LazyFrame:
    rate = pl.col("sarcastic") / pl.col("posts")
    return counts.with_columns(rate=rate, lower_bound=wilson(rate, pl.col("posts"))[0].clip(0))


def _unusual(counts: pl.DataFrame, usual_rate: float) -> pl.DataFrame:
    """The terms whose rate is too far above `usual_rate` to be the luckiest of so many."""
    counts = counts.filter(pl.col("posts") >= 2)
    if not 0 < usual_rate < 1 or counts.is_empty():
        return counts.clear()
    rate = pl.col("rate")
    divergence = rate * (rate / usual_rate).log() + (
        (1 - rate) * ((1 - rate) / (1 - usual_rate)).log()
    ).fill_nan(0)
    # Chernoff's bound: luck gives such a rate with a chance under exp(-posts × divergence).
    return counts.filter(
        pl.col("sarcastic") >= 2,
        pl.col("lower_bound") > usual_rate,
        pl.col("posts") * divergence > log(len(counts)),
    ).sort("lower_bound", "term", descending=[True, False])


def _count_phrases(judged: pl.LazyFrame, size: int, usual_rate: float) -> pl.DataFrame:
    texts = phrases.sample(judged, size, _SAMPLE)
    uses = phrases.word_uses(texts)
    stems = _unusual(_count(uses.lazy().rename({"stem": "term"})).collect(), usual_rate)
    names = phrases.name_phrases(stems["term"].head(10 * _TOP), uses, texts, _TOP)
    if not names:
        return stems
    flags = [has_theme(name, pl.col("folded")).alias(f"has {name}") for name in names]
    marks = (
        judged.with_columns(folded=FOLDED).select("sarcastic", *flags).collect(engine="streaming")
    )
    counts = pl.LazyFrame(
        {
            "term": names,
            "posts": marks.drop("sarcastic").sum().row(0),
            "sarcastic": marks.filter("sarcastic").drop("sarcastic").sum().row(0),
        }
    )
    return _with_rates(counts).collect()


def _terms(ranked: pl.DataFrame) -> list[Term]:
    return [Term(**row) for row in ranked.head(_TOP).iter_rows(named=True)]
