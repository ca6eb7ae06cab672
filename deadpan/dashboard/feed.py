"""What the dashboard knows of a table as a whole: its choices, newest post and health."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from deadpan.analytics.timeline import is_believable, usual_span
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.location import Where

_RATE_WINDOW = timedelta(minutes=5)
_NEWEST_KEPT = 1000
_MOST_CHOICES = 100
_SMALL = 200_000


@dataclass(frozen=True)
class Health:
    run: Heartbeat | None
    posts_per_minute: float
    idle: timedelta | None
    """Since the last post was stored."""
    rejected: int
    rejected_last_hour: int
    last_error: str | None


class Feed:
    """Reads the whole table once, and from then on only what is new. Not thread-safe."""

    def __init__(self, results: Where, rows: pl.LazyFrame) -> None:
        self._results = results
        self._watches: set[str] = set()
        self._platforms: set[str] = set()
        self._newest = pl.Series("created_at", [], pl.Datetime("us", "UTC"))
        self._last_stored: datetime | None = None
        self._is_small = True
        self.has_undated = False
        self.refresh(rows)

    @property
    def watches(self) -> list[str]:
        return sorted(self._watches)[:_MOST_CHOICES]

    @property
    def platforms(self) -> list[str]:
        return sorted(self._platforms)[:_MOST_CHOICES]

    @property
    def is_empty(self) -> bool:
        return self._last_stored is None

    @property
    def newest(self) -> datetime | None:
        span = usual_span(self._newest)
        return span and min(span[1], datetime.now(UTC))

    @property
    def default_range(self) -> str:
        """A finished replay is best seen whole, if that is quick."""
        whole = not self.newest or (self._is_small and not self.health.run)
        return "all" if whole else "24h"

    def refresh(self, rows: pl.LazyFrame) -> None:
        """`rows` has at least the rejected records, and the posts stored lately."""
        now = datetime.now(UTC)
        stored, created = pl.col("processed_at"), pl.col("created_at")
        posts = rows.filter(pl.col("kind") == "post")
        if self._last_stored:
            # The overlap covers the rate's window, and commits that landed out of order.
            since = min(self._last_stored, now) - _RATE_WINDOW
            posts = posts.filter(pl.col("day") >= since.date(), stored >= since)
        recent = stored >= now - _RATE_WINDOW
        counts, watches, platforms, newest, rejects = pl.collect_all(
            [
                posts.select(pl.len(), stored.max(), created.null_count(), recent=recent.sum()),
                posts.select("watches").explode("watches").drop_nulls().unique(),
                posts.select("platform").drop_nulls().unique(),
                posts.select(created)
                .filter(is_believable(created))
                .top_k(_NEWEST_KEPT, by=created),
                rows.filter(pl.col("kind") == "rejected").select(
                    pl.col("key").n_unique(),
                    hour=(stored >= now - timedelta(hours=1)).sum(),
                    error=pl.col("error").sort_by(stored).last(),
                ),
            ],
            engine="streaming",
        )
        self._watches.update(watches.to_series())
        self._platforms.update(platforms.to_series())
        self._newest = pl.concat([self._newest, newest.to_series()]).unique().top_k(_NEWEST_KEPT)
        size, last_stored, undated, recently_stored = counts.row(0)
        self.has_undated |= undated > 0
        self._is_small &= size <= _SMALL
        self._last_stored = last_stored or self._last_stored
        self.health = Health(
            Heartbeat.read(self._results),
            recently_stored / (_RATE_WINDOW / timedelta(minutes=1)),
            now - self._last_stored if self._last_stored else None,
            *rejects.row(0),
        )
