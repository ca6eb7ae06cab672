"""Everything that the reports and the dashboard say about a selection of posts."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import polars as pl

from deadpan.analytics import listing, ranking
from deadpan.analytics.filters import Filters
from deadpan.analytics.listing import ListedPost
from deadpan.analytics.rates import Rate
from deadpan.analytics.timeline import Timeline, timeline
from deadpan.store.view import current_posts

COLUMNS = (
    *("key", "id", "platform", "author", "text", "hashtags", "repost_of"),
    *("created_at", "processed_at", "score", "sarcastic", "status", "model"),
)
_MOST_IN_MEMORY = 500_000
_TOP = 6


@dataclass(frozen=True)
class Totals:
    posts: int
    reposts: int
    scored: int
    sarcastic: int
    rate: Rate | None
    unscored: int
    unscored_reasons: dict[str, int]
    rejected: int
    """In the whole table, like `deleted`: filters have nothing to match in such rows."""
    deleted: int


@dataclass(frozen=True)
class Term:
    term: str
    posts: int
    sarcastic: int
    rate: float
    lower_bound: float


@dataclass(frozen=True)
class Summary:
    filters: Filters
    totals: Totals
    timeline: Timeline
    top_hashtags: list[Term]
    unusual_hashtags: list[Term]
    unusual_accounts: list[Term]
    unusual_phrases: list[Term]
    phrases_sampled: bool
    posts: list[ListedPost]


def summarise(
    rows: pl.LazyFrame,
    filters: Filters,
    *,
    buckets: int = 96,
    listed: int = 10,
    order: listing.Order = "strongest",
    only_sarcastic: bool = True,
    read: Callable[[pl.DataFrame], list[ListedPost]] | None = None,
) -> Summary:
    """From a table's raw `rows`. If they lack the wide columns, `read` gets the listed posts."""
    read = read or partial(listing.Reader().read, rows)
    posts = filters.select(current_posts(rows, filters.since)).select(COLUMNS)
    groups = (
        posts.group_by("sarcastic", "status", repost=pl.col("repost_of").is_not_null())
        .len()
        .collect(engine="streaming")
    )
    is_small = groups["len"].sum() <= _MOST_IN_MEMORY
    if is_small:  # More than that streams from disk, once for each aggregation.
        posts = posts.collect(engine="streaming").lazy()
    # One post shared a thousand times is one opinion.
    originals = posts.filter(pl.col("repost_of").is_null())
    judged = _count(groups, ~pl.col("repost"), pl.col("sarcastic").is_not_null())
    usual = _count(groups, ~pl.col("repost"), pl.col("sarcastic")) / max(judged, 1)
    shown = posts.filter("sarcastic") if only_sarcastic else posts

    # Small queries leave cores idle, so they run side by side. Large ones need the memory.
    with ThreadPoolExecutor(4 if is_small else 1) as pool:
        phrases = pool.submit(_unusual_phrases, originals, judged)
        chosen = pool.submit(lambda: read(listing.choose(shown, order, listed)))
        accounts = pool.submit(ranking.unusual_accounts, originals, usual, _TOP)
        over_time = pool.submit(timeline, posts, buckets)
        totals = pool.submit(_totals, rows, groups)
        hashtags = pool.submit(ranking.count_hashtags, originals).result()
    most_used = hashtags.sort("posts", "sarcastic", "term", descending=[True, True, False])
    return Summary(
        filters=filters,
        totals=totals.result(),
        timeline=over_time.result(),
        top_hashtags=_terms(most_used.head(_TOP)),
        unusual_hashtags=_terms(ranking.unusual_hashtags(hashtags, usual, _TOP)),
        unusual_accounts=_terms(accounts.result()),
        unusual_phrases=_terms(phrases.result()),
        phrases_sampled=judged > ranking.MOST_TEXTS,
        posts=chosen.result(),
    )


def _unusual_phrases(originals: pl.LazyFrame, judged: int) -> pl.DataFrame:
    """Sampled by key, so that a live view's phrases hold still. Hashtags have their own list."""
    texts = originals.filter(pl.col("sarcastic").is_not_null())
    if judged > ranking.MOST_TEXTS:
        texts = texts.filter(pl.col("key").hash() % judged < int(ranking.MOST_TEXTS * 0.95))
    texts = texts.select("sarcastic", pl.col("text").str.replace_all(r"[#＃]\w+", "."))
    return ranking.unusual_terms(texts.collect(engine="streaming").lazy(), _TOP, distinct=True)


def _totals(rows: pl.LazyFrame, groups: pl.DataFrame) -> Totals:
    others = dict(
        rows.filter(pl.col("kind") != "post")
        .select("kind", pl.col("key").hash())
        .unique()
        .group_by("kind")
        .len()
        .collect(engine="streaming")
        .iter_rows()
    )
    is_scored = pl.col("sarcastic").is_not_null()
    reasons = (
        groups.filter(~is_scored)
        .group_by(pl.col("status").fill_null("unknown"))
        .agg(pl.col("len").sum())
        .sort("len", "status", descending=[True, False])
    )
    scored, sarcastic = _count(groups, is_scored), _count(groups, pl.col("sarcastic"))
    return Totals(
        posts=int(groups["len"].sum()),
        reposts=_count(groups, pl.col("repost")),
        scored=scored,
        sarcastic=sarcastic,
        rate=Rate.of(sarcastic, scored, reposts=_count(groups, is_scored, pl.col("repost"))),
        unscored=_count(groups, ~is_scored),
        unscored_reasons=dict(reasons.iter_rows()),
        rejected=others.get("rejected", 0),
        deleted=others.get("delete", 0),
    )


def _count(groups: pl.DataFrame, *conditions: pl.Expr) -> int:
    return int(groups.filter(*conditions)["len"].sum())


def _terms(ranked: pl.DataFrame) -> list[Term]:
    return [Term(**row) for row in ranked.iter_rows(named=True)]
