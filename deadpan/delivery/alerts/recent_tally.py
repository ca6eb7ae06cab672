"""Weeks of counts, kept up to date without reading those weeks each minute."""

from collections.abc import Callable
from datetime import datetime, timedelta

import polars as pl

from deadpan.analytics.spikes.tally import (
    TURN_MINUTES,
    from_minute,
    tally,
    to_minute,
    without_authors,
)
from deadpan.store.reader import TableReader
from deadpan.store.view import current_posts

_ALWAYS_RECOUNTED = timedelta(hours=1)
_COMMIT_TIME = timedelta(minutes=2)
"""`processed_at` is taken before the commit."""
_STRAGGLERS = 0.01
"""A watch's oldest new posts, up to this share, are not worth counting days again for."""
_POSTS_AT_ONCE = 5_000_000


class RecentTally:
    def __init__(
        self, table: TableReader, checked: timedelta, history: timedelta, say: Callable[[str], None]
    ) -> None:
        """Keeps the `checked` time before the present with its authors, and `history` before it."""
        self._table, self._checked, self._history, self._say = table, checked, history, say
        self._counts: pl.DataFrame | None = None
        self._stored_until: datetime | None = None
        self._refreshed_at: datetime | None = None
        self._version: int | None = None
        self._warned_of_undated = False

    def refresh(self, now: datetime) -> tuple[pl.DataFrame, datetime]:
        """The tally, and the time from which it may differ from the last one."""
        horizon = now - self._checked - self._history
        start = self._refreshed_at - _ALWAYS_RECOUNTED if self._refreshed_at else horizon
        if self._counts is None or self._version != self._table.version:
            earliest, stored_until = self._newly_stored(horizon)
            start = max(min(start, earliest or start), horizon)
            first = to_minute(start) // TURN_MINUTES * TURN_MINUTES
            parts = self._count(from_minute(first), now)
            if self._counts is not None:
                kept = self._counts.filter(
                    pl.col("minute").is_between(to_minute(horizon), first - 1)
                )
                parts.append(without_authors(kept, now - self._checked))
            self._counts = pl.concat(parts, rechunk=True)
            self._version, self._stored_until = self._table.version, stored_until
        self._refreshed_at = now
        return self._counts, start

    def _newly_stored(self, horizon: datetime) -> tuple[datetime | None, datetime | None]:
        """When the earliest of them was written, and when the last was stored."""
        written, stored = pl.col("created_at"), pl.col("processed_at")
        since = self._stored_until - _COMMIT_TIME if self._stored_until else horizon
        by_watch = (
            self._table.rows()
            .filter(pl.col("kind") == "post", pl.col("day") >= since.date(), stored >= since)
            .group_by("watches")
            .agg(
                stored.max(),
                written.filter(written >= horizon).quantile(_STRAGGLERS, "lower")
                if self._stored_until
                else written.min(),
                dated=written.count(),
            )
            .collect(engine="streaming")
        )
        if len(by_watch) and not by_watch["dated"].sum() and not self._warned_of_undated:
            self._warned_of_undated = True
            self._say(
                "Posts with no created_at cannot be told from a backlog: they raise no spike."
            )
        earliest, last = by_watch.select(written.min(), stored.max()).row(0)
        return earliest, last or self._stored_until

    def _count(self, start: datetime, now: datetime) -> list[pl.DataFrame]:
        """A few days at a time if the feed is busy, since counting holds their authors."""
        posts = current_posts(self._table, start)
        day = (pl.col("created_at") - start).dt.total_days().alias("day")
        days = posts.group_by(day).len().sort("day").collect(engine="streaming")
        parts = days.group_by(pl.col("len").cum_sum() // _POSTS_AT_ONCE).agg("day")["day"]
        return [
            without_authors(tally(posts.filter(day.is_in(part))), now - self._checked)
            for part in parts.to_list() or [[0]]
        ]
