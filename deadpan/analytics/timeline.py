"""Volume and sarcasm rate over time, with spikes and changes of model."""

from collections import deque
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, cast

import polars as pl

from deadpan.analytics.rates import Rate
from deadpan.analytics.statistics import spike_p_value

STEPS = [
    *(timedelta(minutes=minutes) for minutes in (1, 2, 5, 10, 15, 30)),
    *(timedelta(hours=hours) for hours in (1, 2, 3, 6, 12)),
    *(timedelta(days=days) for days in (1, 2, 7, 14, 28, 91, 182, 364, 728, 1456)),
]
_A_MONDAY = datetime(1970, 1, 5, tzinfo=UTC)
_EARLIEST = datetime(1980, 1, 2, tzinfo=UTC)  # Zeroed dates are 1900, 1970 or 1980.
_POSTS_PER_BUCKET = 8
_FEWEST_BUCKETS = 10

_BASELINE_BUCKETS = 24
_SPIKE_CHANCE = 0.01  # Of marking any bucket of a steady feed.
_SPIKE_RISE = 1.5


@dataclass(frozen=True)
class Bucket:
    start: datetime
    posts: int = 0
    scored: int = 0
    sarcastic: int = 0
    rate: Rate | None = None
    spike: bool = False
    new_model: str | None = None
    """Set where most posts were scored by another model than in the bucket before."""


@dataclass(frozen=True)
class Timeline:
    buckets: list[Bucket]
    step: timedelta
    left_out: int
    """Posts with no time, or one far from all the others."""
    clock: str
    """`created_at`, or `processed_at` when no post has a believable time of its own."""


def round_down(time: datetime, step: timedelta) -> datetime:
    return time - (time - _A_MONDAY) % step


def is_believable(time: pl.Expr) -> pl.Expr:
    return time.is_between(_EARLIEST, datetime.now(UTC) + timedelta(days=1))


def usual_span(times: pl.Series) -> tuple[datetime, datetime] | None:
    """The first and last time, leaving out the impossible and those far from the rest."""
    times = times.to_frame().filter(is_believable(pl.first())).to_series()
    if times.is_empty():
        return None
    early, late = (cast(datetime, times.quantile(share)) for share in (0.1, 0.9))
    reach = max(5 * (late - early), timedelta(days=2))
    times = times.filter(times.is_between(early - reach, late + reach))
    return cast(datetime, times.min()), cast(datetime, times.max())


def timeline(posts: pl.LazyFrame, most_buckets: int) -> Timeline:
    for clock in ("created_at", "processed_at"):
        times = posts.select(clock).collect(engine="streaming").to_series()
        if span := usual_span(times):
            break
    else:
        return Timeline([], STEPS[0], len(times), "created_at")

    first, last = span
    # A few posts in many buckets would show only noise.
    wanted = min(most_buckets, max(len(times) // _POSTS_PER_BUCKET, _FEWEST_BUCKETS))
    step = next((step for step in STEPS if (last - first) / step < wanted), STEPS[-1])
    start = round_down(first, step)
    counts = _count(posts.filter(pl.col(clock).is_between(first, last)), clock, start, step)
    buckets = [Bucket(start + step * place) for place in range((last - start) // step + 1)]
    _fill(buckets, counts)
    return Timeline(buckets, step, len(times) - sum(bucket.posts for bucket in buckets), clock)


def _count(
    posts: pl.LazyFrame, clock: str, start: datetime, step: timedelta
) -> list[dict[str, Any]]:
    place = (pl.col(clock) - start).dt.total_seconds() // int(step.total_seconds())
    verdict, original = pl.col("sarcastic"), pl.col("repost_of").is_null()
    return (
        posts.group_by(place.alias("place"), "model")
        .agg(
            posts=pl.len(),
            scored=verdict.count(),
            flagged=verdict.sum(),
            originals=(verdict.is_not_null() & original).sum(),
            flagged_originals=(verdict & original).sum(),
        )
        .sort("scored", "model")
        .group_by("place")
        .agg(pl.exclude("model").sum(), pl.col("model").drop_nulls().last())
        .sort("place")
        .collect(engine="streaming")
        .to_dicts()
    )


def _fill(buckets: list[Bucket], counts: list[dict[str, Any]]) -> None:
    """Spikes are judged on original posts, against earlier calm buckets of the same model."""
    calm: deque[tuple[int, int]] = deque(maxlen=_BASELINE_BUCKETS)
    model = None
    for count in counts:
        changed = None not in (model, count["model"]) and count["model"] != model
        model = count["model"] or model
        if changed:
            calm.clear()
        flagged, size = count["flagged_originals"], count["originals"]
        usual_flagged, usual_size = sum(hits for hits, _ in calm), sum(seen for _, seen in calm)
        spike = flagged * usual_size > _SPIKE_RISE * usual_flagged * size and spike_p_value(
            flagged, size, usual_flagged, usual_size
        ) < _SPIKE_CHANCE / len(buckets)
        if not spike:
            calm.append((flagged, size))
        buckets[count["place"]] = replace(
            buckets[count["place"]],
            posts=count["posts"],
            scored=count["scored"],
            sarcastic=count["flagged"],
            rate=Rate.of(count["flagged"], count["scored"], reposts=count["scored"] - size),
            spike=spike,
            new_model=model if changed else None,
        )
