"""The spikes for the chart, found in the background.

Finding them takes weeks of history and a second or so, which no view should wait for.
"""

import time
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial

import polars as pl

from deadpan.analytics.periods import DAY, EARLIEST, HOUR, UTC_ZONE, Period, round_down
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.analytics.spikes.tally import tally
from deadpan.analytics.timeline import Spike, spikes_in
from deadpan.dashboard.snapshot import FROM_DISK, Snapshot

_LEAST_REST_SECONDS = 60
_REST_PER_SECOND_OF_WORK = 50
_LONGEST_TAIL = 6 * HOUR


class KnownSpikes:
    """One thread may update it while others ask."""

    def __init__(self, rule: SpikeSettings) -> None:
        self._rule = rule
        self._early, self._cut = pl.DataFrame(), EARLIEST
        self._version, self._early_version, self._early_due = -1, -1, 0.0
        self._latest: tuple[datetime | None, list[Spike]] = (None, [])
        self._find_earlier: Callable[[Period], list[Spike]] = lambda _: []

    def during(self, period: Period) -> list[Spike]:
        since, spikes = self._latest
        if since and period.since < since:
            days = (round_down(end, DAY, UTC_ZONE) for end in (period.since, period.until + DAY))
            earlier = self._find_earlier(Period(*days))
            spikes = [*(own for own in earlier if own.period.until <= since), *spikes]
        return [spike for spike in spikes if spike.period.overlaps(period)]

    def update(self, snapshot: Snapshot) -> bool:
        """Returns whether any may have changed. History changes little, so it is seldom read."""
        if not (newest := snapshot.contents.newest):
            return False
        is_due = snapshot.version != self._early_version and time.monotonic() >= self._early_due
        is_due = is_due or newest - self._cut > _LONGEST_TAIL
        if is_due:
            self._tally_history(snapshot, round_down(newest, HOUR, UTC_ZONE) - HOUR)
        elif snapshot.version == self._version:
            return False
        tail = tally(snapshot.posts(self._cut).filter(pl.col("created_at") >= self._cut))
        counts, last_day = pl.concat([self._early, tail]), Period(newest - DAY - HOUR, newest + DAY)
        if is_due:
            self._find_earlier = lru_cache(16)(partial(spikes_in, counts, rule=self._rule))
        self._latest = (last_day.since, spikes_in(counts, last_day, self._rule))
        self._version = snapshot.version
        return True

    def _tally_history(self, snapshot: Snapshot, cut: datetime) -> None:
        started = time.monotonic()
        with FROM_DISK:
            self._early = tally(snapshot.whole.filter(pl.col("created_at") < cut))
        rest = max((time.monotonic() - started) * _REST_PER_SECOND_OF_WORK, _LEAST_REST_SECONDS)
        self._cut, self._early_version, self._early_due = cut, snapshot.version, started + rest
