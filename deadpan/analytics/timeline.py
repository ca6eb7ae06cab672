"""Posts over time by what they mean, with changes of model."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Self
from zoneinfo import ZoneInfo

import polars as pl

from deadpan.analytics.contents import usual_span
from deadpan.analytics.counts import FLAGS, SUMS, Counts
from deadpan.analytics.periods import MINUTE, STEPS, Period, edges

_POSTS_PER_BUCKET = 8
_FEWEST_BUCKETS = 10
_MOST_BUCKETS = 800


@dataclass(frozen=True)
class Bucket:
    period: Period
    counts: Counts
    new_model: str | None
    """Set where most posts were scored by another model than in the bucket before."""


@dataclass(frozen=True)
class Timeline:
    minutes: pl.DataFrame
    """The charted posts' counts, by `minute` and `model`."""
    step: timedelta
    zone: ZoneInfo
    left_out: int
    """Posts with no time, or one far from all the others."""
    clock: str
    """`created_at`, or `processed_at` when no post has a believable time of its own."""
    asked_step: timedelta | None

    @cached_property
    def _edges(self) -> list[datetime]:
        times = self.minutes["minute"].sort()
        return edges(times[0], times[-1], self.step, self.zone) if len(times) else []

    @property
    def period(self) -> Period:
        return Period(self._edges[0], self._edges[-1])

    @cached_property
    def buckets(self) -> list[Bucket]:
        return self.buckets_of(self.minutes)

    def buckets_of(self, minutes: pl.DataFrame) -> list[Bucket]:
        """The same periods, with other counts from `by_minute`, such as one watch's."""
        ends = pl.Series(self._edges, dtype=minutes["minute"].dtype)
        model = pl.col("model")
        rows = (
            minutes.lazy()
            .with_columns(place=ends.search_sorted(minutes["minute"], "right"))
            .group_by("place", "model")
            .agg(SUMS)
            .sort("scored", "model")
            .group_by("place")
            .agg(SUMS, model.drop_nulls().last())
            .sort("place")
            .with_columns(pl.when(model != model.forward_fill().shift()).then(model))
            .collect()
        )
        counts = (Counts(**sums) for sums in rows.select(*FLAGS).to_dicts())
        filled = dict(zip(rows["place"], zip(counts, rows["model"], strict=True), strict=True))
        return [
            Bucket(Period(*ends), *filled.get(place, (Counts(), None)))
            for place, ends in enumerate(pairwise(self._edges), 1)
        ]

    def merged(self, most_buckets: int) -> Self:
        """The same in longer buckets, for where there is little room."""
        if len(self.buckets) <= most_buckets:
            return self
        length = self._edges[-2] - self._edges[0]
        return replace(self, step=_step_for(length, most_buckets - 1, self.step))


def timeline(
    posts: pl.LazyFrame, zone: ZoneInfo, most_buckets: int, step: timedelta | None = None
) -> Timeline:
    """With no `step`, it is the shortest that gives at most so many buckets."""
    for clock in ("created_at", "processed_at"):
        times = posts.select(clock).collect().to_series()
        if span := usual_span(times):
            break
    else:
        return Timeline(by_minute(posts.clear(), clock), STEPS[0], zone, 0, "created_at", None)
    # A few posts in many buckets would show only noise.
    wanted = min(most_buckets, max(len(times) // _POSTS_PER_BUCKET, _FEWEST_BUCKETS))
    chosen = _step_for(span[1] - span[0], _MOST_BUCKETS if step else wanted, step or STEPS[0])
    minutes = by_minute(posts, clock).filter(pl.col("minute").is_between(span[0] - MINUTE, span[1]))
    return Timeline(minutes, chosen, zone, len(times) - int(minutes["posts"].sum()), clock, step)


def by_minute(posts: pl.LazyFrame, clock: str, *lists: str) -> pl.DataFrame:
    """The sums of `FLAGS` for each `minute` and `model`, and each name in those columns."""
    flags = posts.select("model", *lists, minute=pl.col(clock).dt.truncate("1m"), **FLAGS)
    each = flags.explode(lists) if lists else flags
    return each.group_by("minute", "model", *lists).agg(SUMS).collect()


def _step_for(length: timedelta, most_buckets: int, shortest: timedelta) -> timedelta:
    fitting = (step for step in STEPS if step >= shortest and length / step < most_buckets)
    return next(fitting, STEPS[-1])
