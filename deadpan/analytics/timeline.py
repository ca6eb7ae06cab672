"""Posts over time by what they mean, with spikes and changes of model."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import polars as pl

from deadpan.analytics.contents import usual_span
from deadpan.analytics.counts import FLAGS, SUMS, Counts
from deadpan.analytics.periods import DAY, STEPS, WEEK, Period, edges
from deadpan.analytics.spikes.rule import find_spikes
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.analytics.spikes.tally import from_minute

LEAD_IN = 2 * DAY
"""How long before a period a spike may have begun, and its start still be found."""

_POSTS_PER_BUCKET = 8
_FEWEST_BUCKETS = 10
_MOST_BUCKETS = 800
_KINDS = {"complaints": "complaints", "sarcasm": "sarcastic"}


@dataclass(frozen=True)
class Spike:
    """What raised an alert, or would have, for as long as it lasted."""

    period: Period
    watch: str | None
    kind: str
    """`complaints` or `sarcastic`."""


@dataclass(frozen=True)
class Bucket:
    period: Period
    counts: Counts
    new_model: str | None = None
    """Set where most posts were scored by another model than in the bucket before."""


@dataclass(frozen=True)
class Timeline:
    buckets: list[Bucket]
    step: timedelta
    zone: ZoneInfo
    left_out: int
    """Posts with no time, or one far from all the others."""
    clock: str
    """`created_at`, or `processed_at` when no post has a believable time of its own."""
    asked_step: timedelta | None = None

    @property
    def period(self) -> Period:
        return Period(self.buckets[0].period.since, self.buckets[-1].period.until)

    def merged(self, most_buckets: int) -> "Timeline":
        """The same in longer buckets, for where there is little room."""
        if len(self.buckets) <= most_buckets:
            return self
        first, last = self.period.since, self.buckets[-1].period.since
        step = _step_for(last - first, most_buckets - 1, self.step)
        times = edges(first, last, step, self.zone)
        buckets = [Bucket(Period(*ends), Counts()) for ends in pairwise(times)]
        for part in self.buckets:
            place = bisect_right(times, part.period.since) - 1
            whole = buckets[place]
            new_model = part.new_model or whole.new_model
            buckets[place] = Bucket(whole.period, whole.counts + part.counts, new_model)
        return replace(self, buckets=buckets, step=step)

    def place(self, minutes: pl.DataFrame) -> pl.DataFrame:
        """Rows that have a `minute`, with the `place` of its bucket."""
        starts = pl.Series([bucket.period.since for bucket in self.buckets])
        charted = minutes.filter(self.period.holds(pl.col("minute")))
        return charted.with_columns(place=starts.search_sorted(charted["minute"], "right") - 1)


def timeline(
    posts: pl.LazyFrame, zone: ZoneInfo, most_buckets: int, step: timedelta | None = None
) -> Timeline:
    """With no `step`, it is the shortest that gives at most so many buckets."""
    for clock in ("created_at", "processed_at"):
        times = posts.select(clock).collect(engine="streaming").to_series()
        if span := usual_span(times):
            break
    else:
        return Timeline([], STEPS[0], zone, len(times), "created_at")

    first, last = span
    # A few posts in many buckets would show only noise.
    wanted = min(most_buckets, max(len(times) // _POSTS_PER_BUCKET, _FEWEST_BUCKETS))
    chosen = _step_for(last - first, _MOST_BUCKETS if step else wanted, step or STEPS[0])
    empty = [Bucket(Period(*ends), Counts()) for ends in pairwise(edges(first, last, chosen, zone))]
    frame = Timeline(empty, chosen, zone, len(times), clock, step)
    buckets = _fill(frame, posts)
    charted = sum(bucket.counts.posts for bucket in buckets)
    return replace(frame, buckets=buckets, left_out=len(times) - charted)


def spikes_in(tally: pl.DataFrame, period: Period, rule: SpikeSettings) -> list[Spike]:
    """By the alerts' own rule. Those that reach into the period come whole."""
    spikes: list[Spike] = []
    # A window goes on ringing after the last post, which would end a spike in the future.
    last_check = from_minute(tally.select(pl.col("minute").max().fill_null(0)).item() + 1)
    episodes = find_spikes(
        tally, rule, period.since - LEAD_IN, min(period.until + WEEK, last_check)
    )
    for own in sorted(episodes, key=lambda own: (own.watch or "", own.since)):
        spike = Spike(Period(own.since, own.until), own.watch, _KINDS[own.measure])
        # A spike that grows far worse raises a second alert, but it is one stretch of time.
        if spikes and spikes[-1].watch == spike.watch and spikes[-1].period.overlaps(spike.period):
            first = spikes.pop()
            spike = replace(
                first, period=Period(first.period.since, max(own.until, first.period.until))
            )
        spikes.append(spike)
    shown = (spike for spike in spikes if spike.period.overlaps(period))
    return sorted(shown, key=lambda spike: spike.period.since)


def _step_for(length: timedelta, most_buckets: int, shortest: timedelta) -> timedelta:
    fitting = (step for step in STEPS if step >= shortest and length / step < most_buckets)
    return next(fitting, STEPS[-1])


def _fill(frame: Timeline, posts: pl.LazyFrame) -> list[Bucket]:
    minutes = (
        posts.select("model", minute=pl.col(frame.clock).dt.truncate("1m"), **FLAGS)
        .group_by("minute", "model")
        .agg(SUMS)
        .collect(engine="streaming")
    )
    rows = (
        frame.place(minutes)
        .group_by("place", "model")
        .agg(SUMS)
        .sort("scored", "model")
        .group_by("place")
        .agg(SUMS, pl.col("model").drop_nulls().last())
        .sort("place")
    )
    buckets, model = list(frame.buckets), None
    for row in rows.iter_rows(named=True):
        new_model = row["model"] if model and row["model"] != model else None
        buckets[row["place"]] = Bucket(buckets[row["place"]].period, Counts.of(row), new_model)
        model = row["model"] or model
    return buckets
