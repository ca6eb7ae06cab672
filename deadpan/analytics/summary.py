"""Everything that the reports and the dashboard say about a selection of posts."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from deadpan.analytics import periods
from deadpan.analytics.counts import FLAGS, Counts
from deadpan.analytics.filters import Filters
from deadpan.analytics.kinds import IS_SCORED, KINDS
from deadpan.analytics.periods import EARLIEST, Past, Period
from deadpan.analytics.ranking import Rankings, rank
from deadpan.analytics.source import Source
from deadpan.analytics.spikes.rule import Spike
from deadpan.analytics.themes import Theme, find_targets, find_themes
from deadpan.analytics.timeline import Timeline, by_minute, timeline

COLUMNS = (
    *("key", "id", "platform", "author", "text", "hashtags", "repost_of", "reposts", "watches"),
    *("created_at", "processed_at", "score", "sarcastic", "sentiment", "target", "status", "model"),
)
_MOST_IN_MEMORY = 500_000
_BUCKETS, _TREND_BUCKETS = 72, 12
_TELLING_PART = 0.2
_NEARLY_OVER = 0.95
_CREATED = pl.col("created_at")


@dataclass(frozen=True)
class WatchFigures:
    name: str
    counts: Counts
    previous: Counts | None
    trend: list[int]
    """The posts of the leading kind, in each bucket of the summary's `trend`."""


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
    newest: datetime | None
    """The time of the table's newest post, whatever the filters."""
    spikes: list[Spike]
    """They are a watch's as a whole, whatever else is filtered."""
    watches: list[WatchFigures]
    """Those with most posts of the leading kind come first."""
    themes: list[Theme]
    targets: list[Theme]
    rankings: Rankings

    def has_spike(self, period: Period, watch: str | None = None) -> bool:
        """A spike that begins just before midnight does not mark the day that is ending."""
        return any(
            own.within(period.since, period.until).length
            >= _TELLING_PART * min(own.length, period.length)
            for own in (spike.period for spike in self.spikes if watch in (None, spike.watch))
        )


def summarise(source: Source, filters: Filters, zone: ZoneInfo, step: timedelta | None) -> Summary:
    like = _like_periods(source, filters, zone)
    everything = source.posts(like[-1].since if like else filters.since)
    posts, is_small = _hold(filters.select(everything))
    totals = _count(posts)
    lead = "complaints" if 2 * totals.with_sentiment > totals.scored else "sarcastic"
    past, earlier, previous = periods.held_whole(like, everything), posts.clear(), None
    if past:
        span = replace(filters, since=like[-1].since, until=past.previous.until)
        earlier, _ = _hold(span.select(everything))
        previous = earlier.filter(past.previous.holds(_CREATED))
    usual = past.usual if past and totals.tells(lead) and _count(earlier).tells(lead) else []
    in_usual = earlier.filter(pl.any_horizontal(False, *(own.holds(_CREATED) for own in usual)))

    # Small queries leave cores idle, so they run side by side. Large ones need the memory.
    with ThreadPoolExecutor(3 if is_small else 1) as pool:
        rankings = pool.submit(rank, posts)
        themes = pool.submit(find_themes, posts, in_usual, KINDS[lead], periods=len(usual))
        targets = pool.submit(find_targets, posts, in_usual, KINDS[lead], periods=len(usual))
        over_time = pool.submit(timeline, posts, zone, _BUCKETS, step).result()
    trend = over_time.merged(_TREND_BUCKETS)
    names = sorted(filters.watches or source.contents.watches)
    watches = _watches(posts, previous, names, lead, trend) if names else []
    unscored = posts.filter(~IS_SCORED).group_by(pl.col("status").fill_null("unknown")).len()
    return Summary(
        filters=filters,
        totals=totals,
        unscored_reasons=dict(unscored.sort(-pl.col("len").cast(int), "status").collect().rows()),
        lead=lead,
        past=past,
        previous=None if previous is None else _count(previous),
        timeline=over_time,
        trend=trend,
        newest=source.contents.newest,
        spikes=_spikes(source, filters, over_time),
        watches=sorted(watches, key=lambda watch: -watch.counts.number(lead)),
        themes=themes.result(),
        targets=targets.result(),
        rankings=rankings.result(),
    )


def _count(posts: pl.LazyFrame) -> Counts:
    return Counts.of(posts.select(**FLAGS))


def _hold(posts: pl.LazyFrame) -> tuple[pl.LazyFrame, bool]:
    """In memory, if they fit. Otherwise each aggregation streams them from disk."""
    held = posts.select(COLUMNS).head(_MOST_IN_MEMORY + 1).collect()
    return (held.lazy(), True) if len(held) <= _MOST_IN_MEMORY else (posts, False)


def _like_periods(source: Source, filters: Filters, zone: ZoneInfo) -> list[Period]:
    """Half a day that has passed is set against half a day."""
    since, newest = filters.since, source.contents.newest
    if not since or not newest or not EARLIEST < since <= newest:
        return []
    latest = periods.round_down(newest, periods.MINUTE, zone) + periods.MINUTE
    asked = Period(since, min(filters.until or latest, latest + 52 * periods.WEEK))
    like = periods.like_periods(asked, zone, source.contents.usual_reach)
    if latest - since > _NEARLY_OVER * asked.length:
        return like
    return [own.within(None, own.since + (latest - since)) for own in like]


def _watches(
    posts: pl.LazyFrame, previous: pl.LazyFrame | None, names: list[str], kind: str, trend: Timeline
) -> list[WatchFigures]:
    """A post counts in each of its watches."""
    now = by_minute(posts, trend.clock, "watches")
    before = None if previous is None else by_minute(previous, trend.clock, "watches").lazy()
    return [
        WatchFigures(
            name,
            Counts.of(now.lazy().filter(watches=name)),
            None if before is None else Counts.of(before.filter(watches=name)),
            [bucket.counts.number(kind) for bucket in trend.buckets_of(now.filter(watches=name))],
        )
        for name in names
    ]


def _spikes(source: Source, filters: Filters, over_time: Timeline) -> list[Spike]:
    if not over_time.buckets or over_time.clock != "created_at":
        return []
    shown = over_time.period.within(filters.since, filters.until)
    return [
        spike
        for spike in source.spikes(shown, filters.watches)
        if spike.period.overlaps(shown) and spike.watch in (filters.watches or [spike.watch])
    ]
