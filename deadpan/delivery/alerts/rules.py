"""Deciding when to alert. Live checks, backtests and the benchmark all come through here.

Time is counted in whole minutes since 1970, and there is one check at the end of each.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from deadpan.analytics.statistics import spike_p_value
from deadpan.delivery.alerts.alert import Silence, Spike
from deadpan.delivery.alerts.settings import AlertSettings

Minutes = NDArray[np.int64]

IS_ORIGINAL = pl.col("repost_of").is_null() & ~pl.col("text").fill_null("").str.starts_with("RT @")
"""A thousand reposts are one opinion. Some archives mark a repost only in its text."""

_FLAGGED_PER_AUTHOR = 2
_POSTS_MISSED = 10
"""A pause is a silence once the feed's recent pace would have brought this many posts."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_minute(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(minutes=1)


def from_minute(minute: int) -> datetime:
    return _EPOCH + timedelta(minutes=int(minute))


def find_spikes(
    posts: pl.LazyFrame,
    settings: AlertSettings,
    first_check: datetime | None,
    last_check: datetime,
    last_raised: Mapping[str | None, datetime] | None = None,
) -> list[Spike]:
    """The spikes that checks in this period raise, given when each watch last had an alert."""
    # A new model or threshold moves the rate by itself, so each has a baseline of its own.
    series = _tally(posts).partition_by("watch", "model", "threshold")
    found = [
        spike for tally in series for spike in _spikes(tally, settings, first_check, last_check)
    ]
    cooldown = timedelta(minutes=settings.alert_cooldown_minutes)
    latest = dict(last_raised or {})
    raised = []
    for spike in sorted(found, key=lambda spike: (spike.at, spike.watch or "", spike.p_value)):
        if spike.watch not in latest or spike.at - latest[spike.watch] >= cooldown:
            latest[spike.watch] = spike.at
            raised.append(spike)
    return raised


def find_silences(times: pl.LazyFrame, settings: AlertSettings, until: datetime) -> list[Silence]:
    """The pauses between `times`, a frame of one column, and after the last, that are too long."""
    tally = times.drop_nulls().group_by(_minute(pl.first())).len().sort("minute").collect()
    if tally.is_empty() or not settings.alert_silence_minutes:
        return []
    minutes = tally["minute"].to_numpy()
    first = np.searchsorted(minutes, minutes - settings.alert_baseline_minutes, side="right")
    posts = _running_total(tally["len"])
    span = np.maximum(minutes + 1 - minutes[first], settings.alert_window_minutes)
    expected_pause = np.ceil(_POSTS_MISSED * span / (posts[1:] - posts[first])).astype(np.int64)
    due = minutes + 1 + np.maximum(expected_pause, settings.alert_silence_minutes)
    silent = due <= np.minimum(np.append(minutes[1:], to_minute(until)), to_minute(until))
    return [
        Silence(since=from_minute(last + 1), at=from_minute(at))
        for last, at in zip(minutes[silent], due[silent], strict=True)
    ]


def _tally(posts: pl.LazyFrame) -> pl.DataFrame:
    """For each series and minute: its scored original posts, and who wrote the flagged ones."""
    watches = pl.when(pl.col("watches").list.len() > 0).then("watches").otherwise([None])
    return (
        posts.filter(IS_ORIGINAL)
        .drop_nulls(["sarcastic", "created_at"])
        .select(
            "model",
            "threshold",
            "sarcastic",
            _minute(pl.col("created_at")),
            watch=watches,
            # With no name to go by, each post is taken to have an author of its own.
            author=pl.coalesce("author", "key").hash(),
        )
        .explode("watch")
        .group_by("watch", "model", "threshold", "minute")
        .agg(posts=pl.len(), authors=pl.col("author").filter("sarcastic"))
        .sort("minute")
        .collect()
    )


def _spikes(
    tally: pl.DataFrame, settings: AlertSettings, first_check: datetime | None, last_check: datetime
) -> Iterator[Spike]:
    window = settings.alert_window_minutes
    minutes = tally["minute"].to_numpy()
    checks = _checks_that_see(minutes, window)
    checks = checks[checks <= to_minute(last_check)]
    if first_check:
        checks = checks[checks >= to_minute(first_check)]

    # For each check, the rows at which its baseline starts, its window starts, and both end.
    ages = np.array([[window + settings.alert_baseline_minutes], [window], [0]])
    edges = np.searchsorted(minutes, checks - ages)
    baseline_posts, posts = np.diff(_running_total(tally["posts"])[edges], axis=0)
    baseline_flagged, flagged = np.diff(_running_total(tally["authors"].list.len())[edges], axis=0)

    # Most checks fail on these sums, before any author is counted.
    promising = (flagged >= settings.alert_min_authors) & (
        flagged * baseline_posts > settings.alert_min_ratio * baseline_flagged * posts
    )
    for check in np.flatnonzero(promising):
        rows = tally["authors"][int(edges[1, check]) : int(edges[2, check])]
        by_author = Counter(author for authors in rows.to_list() for author in authors)
        counted = sum(min(count, _FLAGGED_PER_AUTHOR) for count in by_author.values())
        size = int(posts[check] - flagged[check]) + counted
        usual, baseline_size = int(baseline_flagged[check]), int(baseline_posts[check])
        p_value = spike_p_value(counted, size, usual, baseline_size)
        if (
            len(by_author) >= settings.alert_min_authors
            and counted * baseline_size >= settings.alert_min_ratio * usual * size
            and p_value <= settings.alert_p_value
        ):
            yield Spike(
                watch=tally["watch"][0],
                since=from_minute(checks[check] - window),
                at=from_minute(checks[check]),
                posts=size,
                flagged=counted,
                authors=len(by_author),
                baseline_posts=baseline_size,
                baseline_flagged=usual,
                p_value=p_value,
            )


def _checks_that_see(minutes: Minutes, window: int) -> Minutes:
    """Those whose window holds a post. An archive can span years, and be empty for most."""
    lengths = np.minimum(np.diff(minutes, append=minutes[-1] + window), window)
    starts = np.cumsum(lengths) - lengths
    return np.repeat(minutes + 1 - starts, lengths) + np.arange(lengths.sum())


def _running_total(counts: pl.Series) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(counts.to_numpy(), dtype=np.int64)])


def _minute(time: pl.Expr) -> pl.Expr:
    return (time.dt.epoch("s") // 60).alias("minute")
