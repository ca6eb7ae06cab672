"""Everything that the reports and the dashboard say about a selection of posts."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from deadpan.analytics import periods
from deadpan.analytics.contents import Contents
from deadpan.analytics.counts import Counts, count
from deadpan.analytics.filters import Filters
from deadpan.analytics.kinds import KINDS
from deadpan.analytics.periods import EARLIEST, Past, Period
from deadpan.analytics.ranking import Rankings, rank
from deadpan.analytics.themes import Theme, find_targets, find_themes
from deadpan.analytics.timeline import Spike, Timeline, timeline
from deadpan.analytics.watches import WatchFigures, compare_watches

COLUMNS = (
    *("key", "id", "platform", "author", "text", "hashtags", "repost_of", "reposts", "watches"),
    *("created_at", "processed_at", "score", "sarcastic", "sentiment", "target", "status", "model"),
)
_MOST_IN_MEMORY = 500_000
_TREND_BUCKETS = 12
_TELLING_PART = 0.2
_NEARLY_OVER = 0.95
_CREATED = pl.col("created_at")


@dataclass(frozen=True)
class Source:
    """A table, at one moment."""

    contents: Contents
    posts: Callable[[datetime | None], pl.LazyFrame]
    """The current posts: at least those created from that time on."""
    spikes: Callable[[Period], list[Spike]]


@dataclass(frozen=True)
class Summary:
    filters: Filters
    totals: Counts
    unscored_reasons: dict[str, int]
    lead: str
    """`complaints`, or `sarcastic` when most of the posts have no sentiment."""
    past: Past | None
    previous: Counts | None
    timeline: Timeline
    trend: Timeline
    """The timeline in a few long buckets."""
    spikes: list[Spike]
    watches: list[WatchFigures]
    themes: list[Theme]
    targets: list[Theme]
    rankings: Rankings

    def has_spike(self, period: Period, watch: str | None = None) -> bool:
        """A spike that begins just before midnight does not mark the day that is ending."""
        for spike in (own.period for own in self.spikes if watch in (None, own.watch)):
            shared = min(spike.until, period.until) - max(spike.since, period.since)
            if shared >= _TELLING_PART * min(own.until - own.since for own in (spike, period)):
                return True
        return False


def summarise(
    source: Source,
    filters: Filters,
    zone: ZoneInfo = periods.UTC_ZONE,
    step: timedelta | None = None,
    buckets: int = 72,
) -> Summary:
    like = _like_periods(filters, source.contents, zone)
    everything = source.posts(like[-1].since if like else filters.since)
    posts, is_small = _hold(filters.select(everything))
    totals = count(posts)
    lead = "complaints" if 2 * totals.with_sentiment > totals.scored else "sarcastic"
    past, earlier = _look_back(everything, filters, like)
    previous = earlier.filter(past.previous.holds(_CREATED)) if past else None
    usual = past.usual if past and totals.tells(lead) and count(earlier).tells(lead) else []
    in_usual = earlier.filter(pl.any_horizontal(False, *(own.holds(_CREATED) for own in usual)))

    # Small queries leave cores idle, so they run side by side. Large ones need the memory.
    with ThreadPoolExecutor(3 if is_small else 1) as pool:
        rankings = pool.submit(rank, posts, totals)
        themes = pool.submit(find_themes, posts, in_usual, KINDS[lead], periods=len(usual))
        targets = pool.submit(find_targets, posts, in_usual, KINDS[lead], periods=len(usual))
        over_time = pool.submit(timeline, posts, zone, buckets, step).result()
    trend = over_time.merged(_TREND_BUCKETS)
    names = list(filters.watches or source.contents.watches)
    return Summary(
        filters=filters,
        totals=totals,
        unscored_reasons=_unscored_reasons(posts),
        lead=lead,
        past=past,
        previous=None if previous is None else count(previous),
        timeline=over_time,
        trend=trend,
        spikes=_spikes(source, filters, over_time),
        watches=compare_watches(posts, previous, names, lead, trend),
        themes=themes.result(),
        targets=targets.result(),
        rankings=rankings.result(),
    )


def _hold(posts: pl.LazyFrame) -> tuple[pl.LazyFrame, bool]:
    """In memory, if they fit. Otherwise each aggregation streams them from disk."""
    held = posts.select(COLUMNS).head(_MOST_IN_MEMORY + 1).collect(engine="streaming")
    return (held.lazy(), True) if len(held) <= _MOST_IN_MEMORY else (posts, False)


def _like_periods(filters: Filters, contents: Contents, zone: ZoneInfo) -> list[Period]:
    """Half a day that has passed is set against half a day."""
    if not filters.since or not contents.newest or not EARLIEST < filters.since <= contents.newest:
        return []
    latest = periods.round_down(contents.newest, periods.MINUTE, zone) + periods.MINUTE
    asked = Period(filters.since, min(filters.until or latest, latest + 52 * periods.WEEK))
    like = periods.like_periods(asked, zone, contents.usual_reach)
    if latest - asked.since > _NEARLY_OVER * (asked.until - asked.since):
        return like
    return [Period(own.since, min(own.until, own.since + (latest - asked.since))) for own in like]


def _look_back(
    everything: pl.LazyFrame, filters: Filters, like: list[Period]
) -> tuple[Past | None, pl.LazyFrame]:
    """The past, unless the table has none, and the matching posts in it."""
    if like:
        times = everything.select(_CREATED).filter(like[-1].since <= _CREATED)
        past = periods.held_whole(like, times)
        if past:
            span = replace(filters, since=like[-1].since, until=past.previous.until)
            return past, _hold(span.select(everything))[0]
    return None, everything.select(COLUMNS).clear()


def _unscored_reasons(posts: pl.LazyFrame) -> dict[str, int]:
    reasons = (
        posts.filter(pl.col("sarcastic").is_null())
        .group_by(pl.col("status").fill_null("unknown"))
        .len()
        .sort("len", "status", descending=[True, False])
    )
    return dict(reasons.collect(engine="streaming").iter_rows())


def _spikes(source: Source, filters: Filters, over_time: Timeline) -> list[Spike]:
    """They are a watch's as a whole, whatever else is filtered."""
    if not over_time.buckets or over_time.clock != "created_at":
        return []
    charted = over_time.period
    shown = Period(
        max(charted.since, filters.since or charted.since),
        min(charted.until, filters.until or charted.until),
    )
    return [own for own in source.spikes(shown) if own.watch in (filters.watches or [own.watch])]
