"""The hashtags, accounts and phrases that are unusually sarcastic, among original posts.

Each ranking is ordered by `lower_bound`: the rate that the evidence supports, so 80 of 100
beats 4 of 4. All counts are exact, and by the same tests as the filters.
"""

from dataclasses import dataclass
from math import log

import polars as pl

from deadpan.analytics import phrases
from deadpan.analytics.counts import wilson
from deadpan.analytics.kinds import IS_ORIGINAL, IS_SCORED

_TOP = 6
_SAMPLE = 8000
_COUNTED = pl.Schema({"term": str, "sarcastic": int, "posts": int})
_RATE = pl.col("sarcastic") / pl.col("posts")
_RATES = {"rate": _RATE, "lower_bound": wilson(_RATE, pl.col("posts"))[0].clip(0)}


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


def rank(posts: pl.LazyFrame) -> Rankings:
    judged = posts.filter(IS_ORIGINAL, IS_SCORED)
    size, usual = judged.select(pl.len(), pl.col("sarcastic").mean().fill_null(0)).collect().row(0)
    tags = judged.select("sarcastic", term=pl.col("hashtags").list.unique()).explode("term")
    hashtags, accounts = _count(tags), _count(judged.select("sarcastic", term="author"), 2)
    most_used = hashtags.sort("posts", "sarcastic", "term", descending=[True, True, False])
    # #sarcasm decides the verdict, so its rate is no news.
    unmarked = hashtags.filter(~pl.col("term").is_in(["sarcasm", "sarcastic"]))
    return Rankings(
        top_hashtags=_terms(most_used),
        unusual_hashtags=_terms(_unusual(unmarked, usual)),
        unusual_accounts=_terms(_unusual(accounts, usual)),
        unusual_phrases=_terms(_unusual(_count_phrases(judged, usual), usual)),
        phrases_sampled=size > _SAMPLE,
    )


def _count(uses: pl.LazyFrame, fewest: int = 1) -> pl.DataFrame:
    """From one row for each use of a `term` in a post that has a `sarcastic` verdict."""
    counts = uses.drop_nulls("term").group_by("term").agg(pl.sum("sarcastic"), posts=pl.len())
    return counts.filter(pl.col("posts") >= fewest).with_columns(**_RATES).collect()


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


def _count_phrases(judged: pl.LazyFrame, usual_rate: float) -> pl.DataFrame:
    texts = phrases.sample(judged, _SAMPLE)
    uses = phrases.word_uses(texts)
    stems = _unusual(_count(uses.lazy().rename({"stem": "term"})), usual_rate)
    names = phrases.name_phrases(stems["term"].head(10 * _TOP), uses, texts, _TOP)
    counts = [phrases.count_phrases(names, own) for own in (judged.filter("sarcastic"), judged)]
    return pl.DataFrame([names, *counts], _COUNTED, orient="col").with_columns(**_RATES)


def _terms(ranked: pl.DataFrame) -> list[Term]:
    return [Term(**row) for row in ranked.head(_TOP).iter_rows(named=True)]
