"""What a table holds as a whole, whatever the filters."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import cast

import polars as pl

from deadpan.analytics.counts import size_of
from deadpan.analytics.periods import DAY, WEEK, is_believable

_NEWEST_KEPT = 1000
_BUSY_DAY = 50_000
_OUT_OF_ORDER = timedelta(minutes=5)


@dataclass(frozen=True)
class Contents:
    watches: frozenset[str] = frozenset()
    platforms: frozenset[str] = frozenset()
    has_undated: bool = False
    last_stored: datetime | None = None
    newest: datetime | None = None
    """The time of the newest post, leaving out any that is far from the rest."""
    is_busy: bool = False
    _newest_times: pl.Series = field(
        default_factory=lambda: pl.Series(dtype=pl.Datetime("us", UTC))
    )

    @property
    def usual_reach(self) -> timedelta:
        """How far back "the usual" looks. In a busy feed, one day says enough."""
        return DAY if self.is_busy else WEEK

    def updated(self, rows: pl.LazyFrame) -> "Contents":
        """With what was stored since. `rows` has at least that, and the newest day's posts."""
        stored, created = pl.col("processed_at"), pl.col("created_at")
        posts = added = rows.filter(pl.col("kind") == "post")
        if self.last_stored:
            since = min(self.last_stored, datetime.now(UTC)) - _OUT_OF_ORDER
            added = posts.filter(pl.col("day") >= since.date(), stored >= since)
        facts, watches, platforms, times = pl.collect_all(
            [
                added.select(stored.max(), created.null_count()),
                added.select("watches").explode("watches").drop_nulls().unique(),
                added.select("platform").drop_nulls().unique(),
                added.select(created)
                .filter(is_believable(created))
                .top_k(_NEWEST_KEPT, by=created),
            ]
        )
        last_stored, undated = facts.row(0)
        newest_times = (
            pl.concat([times.to_series(), self._newest_times]).unique().top_k(_NEWEST_KEPT)
        )
        span = usual_span(newest_times)
        newest = min(span[1], datetime.now(UTC)) if span else None
        since = (newest or datetime.now(UTC)) - DAY
        last_day = posts.filter(pl.col("day") >= (since - DAY).date(), created >= since)
        return Contents(
            watches=self.watches.union(watches.to_series()),
            platforms=self.platforms.union(platforms.to_series()),
            has_undated=self.has_undated or undated > 0,
            last_stored=last_stored or self.last_stored,
            newest=newest,
            is_busy=size_of(last_day) > _BUSY_DAY,
            _newest_times=newest_times,
        )


def usual_span(times: pl.Series) -> tuple[datetime, datetime] | None:
    """The first and last time, leaving out the impossible and those far from the rest."""
    times = times.to_frame().filter(is_believable(pl.first())).to_series()
    if times.is_empty():
        return None
    early, late = (cast(datetime, times.quantile(share)) for share in (0.1, 0.9))
    reach = max(5 * (late - early), 2 * DAY)
    times = times.filter(times.is_between(early - reach, late + reach))
    return cast(datetime, times.min()), cast(datetime, times.max())
