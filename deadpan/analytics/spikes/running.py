"""Weeks of counts, kept up to date without reading those weeks each minute."""

from collections.abc import Callable
from datetime import datetime, timedelta

import polars as pl

from deadpan.analytics.spikes.tally import MEASURES, TURN_MINUTES, from_minute, tally, to_minute

_ALWAYS_RECOUNTED = timedelta(hours=1)
_COMMIT_TIME = timedelta(minutes=2)
"""`processed_at` is taken before the commit."""
_STRAGGLERS = 0.01
"""A watch's oldest new posts, up to this share, are not worth counting days again for."""
_POSTS_AT_ONCE = 5_000_000
_WRITTEN, _STORED = pl.col("created_at"), pl.col("processed_at")


class RunningTally:
    def __init__(self, checked: timedelta, history: timedelta = timedelta(0)) -> None:
        """Keeps the `checked` time before the present with its authors, and `history` before it."""
        self._checked, self._history = checked, history
        self._stored_until: datetime | None = None
        self._refreshed_at: datetime | None = None
        self.counts = pl.DataFrame()
        self.only_undated = False
        """Whether posts came lately, but none with a time."""

    def refresh(
        self, now: datetime, rows: pl.LazyFrame, posts: Callable[[datetime], pl.LazyFrame]
    ) -> datetime:
        """Returns the time from which `counts` may have changed.

        `rows` has those stored since the last call. `posts` gives the current ones from a time on.
        """
        horizon = now - self._checked - self._history
        earliest, stored_until = self._newly_stored(rows, horizon)
        start = self._refreshed_at - _ALWAYS_RECOUNTED if self._refreshed_at else horizon
        first = to_minute(max(min(start, earliest or start), horizon))
        start = from_minute(first := first - first % TURN_MINUTES)
        parts = self._count(posts(start).filter(start <= _WRITTEN), now)
        if len(self.counts):
            kept = self.counts.filter(pl.col("minute").is_between(to_minute(horizon), first - 1))
            parts.append(self._thinned(kept, now))
        self.counts = pl.concat(parts, rechunk=True)
        self._refreshed_at, self._stored_until = now, stored_until or self._stored_until
        return start

    def _newly_stored(self, rows: pl.LazyFrame, horizon: datetime) -> tuple[datetime | None, ...]:
        """When the earliest of them was written, and when the last was stored."""
        since = self._stored_until - _COMMIT_TIME if self._stored_until else horizon
        earliest = _WRITTEN.filter(horizon <= _WRITTEN).quantile(_STRAGGLERS, "lower")
        by_watch = (
            rows.filter(pl.col("day") >= since.date(), since <= _STORED, kind="post")
            .group_by("watches")
            .agg(earliest, _STORED.max(), dated=_WRITTEN.count())
            .collect()
        )
        self.only_undated = len(by_watch) > 0 and not by_watch["dated"].sum()
        return by_watch.select(_WRITTEN.min(), _STORED.max()).row(0)

    def _count(self, posts: pl.LazyFrame, now: datetime) -> list[pl.DataFrame]:
        """A few days at a time if the feed is busy, since counting holds their authors."""
        day = _WRITTEN.dt.epoch("d").alias("day")
        days = posts.group_by(day).len().sort("day").collect()
        parts = days.group_by(pl.col("len").cum_sum() // _POSTS_AT_ONCE).agg("day")["day"].to_list()
        return [self._thinned(tally(posts.filter(day.is_in(own))), now) for own in parts or [[0]]]

    def _thinned(self, counts: pl.DataFrame, now: datetime) -> pl.DataFrame:
        """Authors take the room, and are needed only for the windows that are checked."""
        is_checked = pl.col("minute") >= to_minute(now - self._checked)
        return counts.with_columns(pl.when(is_checked).then(f"{name}_by") for name in MEASURES)
