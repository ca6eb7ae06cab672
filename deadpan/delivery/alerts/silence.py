"""The alert for a feed that has stopped. A night that is always quiet is no silence."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import numpy as np
import polars as pl

from deadpan.analytics.periods import MINUTE
from deadpan.analytics.spikes.tally import DAY_MINUTES, Counts, Whole, from_minute, to_minute
from deadpan.analytics.spikes.usual import HISTORY, Floats
from deadpan.delivery.alerts.alert import Alert, Rule
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.view import current_posts

_POSTS_MISSED = 20
"""A pause is a silence once even a slow day would have brought this many posts."""
_SLOW_DAY = 0.25
_DAYS_TO_KNOW = 3
_DOUBT = 3
"""With fewer days to go by, it takes this many times the posts."""
_WEEK = 7


class Silence(Alert, frozen=True):
    kind: Literal["silence"] = "silence"
    lag: int | None = None
    """Records waiting in Kafka. Some mean that the pipeline has stalled, and not the feed."""

    def headline(self) -> str:
        return f"The feed is silent: no posts since {self.since:%Y-%m-%d %H:%M} UTC."

    def details(self) -> list[str]:
        stalled = f"Records waiting in Kafka: {self.lag or 0:,}. The pipeline has stalled."
        return [stalled] if self.lag else []


class SilenceRule(Rule):
    _lag: int | None = None

    def due(self, now: datetime, raised: Sequence[Alert], *, final: bool) -> list[Silence]:
        beat = Heartbeat.read(self.table.folder)
        earlier_lag, self._lag = self._lag, beat.lag if beat else None
        # The watches may drop all of a backlog, and then nothing is stored while it shrinks.
        catching_up = self._lag and (earlier_lag is None or self._lag < earlier_lag)
        last_stored = self._last_stored()
        made = datetime.fromtimestamp(self.table.delta.metadata().created_time / 1000, UTC)
        quiet_since = last_stored or made
        shortest = self.settings.alert_silence_minutes * MINUTE
        if (
            not shortest
            or catching_up
            or any(isinstance(alert, Silence) and alert.at > quiet_since for alert in raised)
            or now - max(quiet_since, self.listening_since or quiet_since) < shortest
        ):
            return []
        since = from_minute(to_minute(quiet_since) + 1)
        has_stalled = self._lag and now - (self.table.last_commit_at or made) >= shortest
        if last_stored is None or has_stalled or self._is_missed(since, now):
            return [Silence(since=since, at=now, lag=self._lag)]
        return []

    def backtest(self, since: datetime | None, until: datetime) -> list[Silence]:
        posts = current_posts(self.table, since and since - HISTORY)
        return find_silences(posts, self.settings, until)

    def _last_stored(self) -> datetime | None:
        """From the log's statistics, so that the check of a busy feed opens no data file."""
        files = pl.DataFrame(self.table.file_statistics())
        if files.is_empty():
            return None
        posts = files.filter(pl.col("partition.kind") == "post")
        newest: datetime | None = posts.select(pl.col("max.processed_at").max()).item()
        return newest and newest.astimezone(UTC)

    def _is_missed(self, since: datetime, now: datetime) -> bool:
        first = since - HISTORY
        posts = self.table.rows().filter(pl.col("kind") == "post", pl.col("day") >= first.date())
        # A backlog is stored all at once, so the rhythm is in when its posts were written.
        written = pl.when(pl.col("created_at").is_between(first, since)).then("created_at")
        arrivals = _by_minute(posts, written.fill_null(pl.col("processed_at")), self.settings)
        start, ends = to_minute(since), np.array([to_minute(now)])
        return bool(_missed(Counts(arrivals), start, ends, self.settings)[0] >= _POSTS_MISSED)


def find_silences(posts: pl.LazyFrame, settings: AlertSettings, until: datetime) -> list[Silence]:
    """The pauses between these posts, and after the last, that are too long."""
    if not settings.alert_silence_minutes:
        return []
    written = pl.col("created_at")
    arrivals, end = _by_minute(posts.filter(written < until), written, settings), to_minute(until)
    if arrivals.is_empty():
        return []
    counts = Counts(arrivals)
    starts = counts.minutes + 1
    ends = np.minimum(np.append(counts.minutes[1:], end), starts + HISTORY.days * DAY_MINUTES)
    is_long = ends - starts >= settings.alert_silence_minutes
    silences = []
    for start, end in zip(starts[is_long], ends[is_long], strict=True):
        if _missed(counts, start, np.array([end]), settings)[0] >= _POSTS_MISSED:
            checks = np.arange(start + settings.alert_silence_minutes, end + 1)
            at = checks[np.argmax(_missed(counts, start, checks, settings) >= _POSTS_MISSED)]
            silences.append(Silence(since=from_minute(start), at=from_minute(at)))
    return silences


def _by_minute(posts: pl.LazyFrame, time: pl.Expr, settings: AlertSettings) -> pl.DataFrame:
    """A burst says nothing of the pace to come: reposts add none, and a minute only so much."""
    most = _POSTS_MISSED * _DOUBT // settings.alert_silence_minutes + 1
    originals = pl.col("repost_of").is_null().sum().clip(upper_bound=most)
    counted = posts.group_by(minute=time.dt.epoch("s") // 60).agg(posts=originals)
    return counted.sort("minute").collect()


def _missed(counts: Counts, start: int, ends: Whole, settings: AlertSettings) -> Floats:
    """A low estimate of the posts that the time from `start` to each end would have brought."""
    days = np.arange(1, HISTORY.days + 1)
    days = days[counts.was_on(start - 1 - days * DAY_MINUTES, start - days * DAY_MINUTES)]
    if not len(days):
        return _last_pace(counts, start, settings) * (ends - start) / _DOUBT
    back = days[:, None] * DAY_MINUTES
    earlier = counts.between("posts", start - back, ends - back)
    slow = np.quantile(earlier, _SLOW_DAY, axis=0, method="lower")
    if len(same_weekday := earlier[days % _WEEK == 0]):
        slow = np.minimum(slow, same_weekday.max(axis=0))
    return slow / (1 if len(days) >= _DAYS_TO_KNOW else _DOUBT)


def _last_pace(counts: Counts, start: int, settings: AlertSettings) -> float:
    """Posts a minute before the pause, for a feed that has no earlier day."""
    end = counts.minutes[counts.rows_before(start) - 1] + 1
    first = counts.minutes[counts.rows_before(end - settings.alert_baseline_minutes)]
    posts = int(counts.between("posts", first, end))
    minutes = max(int(end - first), settings.alert_window_minutes)
    return posts / minutes if posts >= _POSTS_MISSED else 0
