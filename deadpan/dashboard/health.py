"""How the pipeline that writes the table is doing."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from deadpan.store.heartbeat import Heartbeat
from deadpan.store.location import Where

_RATE_MINUTES = 5


@dataclass(frozen=True)
class Health:
    run: Heartbeat | None
    posts_per_minute: float
    idle: timedelta | None
    """Since the last post was stored."""
    rejected: int
    rejected_last_hour: int
    last_error: str | None


def read_health(results: Where, rows: pl.LazyFrame, last_stored: datetime | None) -> Health:
    """`rows` has at least the rejected records, and the posts stored lately."""
    now, stored = datetime.now(UTC), pl.col("processed_at")
    since = now - timedelta(minutes=_RATE_MINUTES)
    posts, rejects = pl.collect_all(
        [
            rows.filter(pl.col("day") >= since.date(), stored >= since, kind="post").select(
                pl.len()
            ),
            rows.filter(kind="rejected").select(
                pl.col("key").n_unique(),
                hour=(stored >= now - timedelta(hours=1)).sum(),
                error=pl.col("error").sort_by(stored).last(),
            ),
        ],
        engine="streaming",
    )
    idle = now - last_stored if last_stored else None
    return Health(Heartbeat.read(results), posts.item() / _RATE_MINUTES, idle, *rejects.row(0))
