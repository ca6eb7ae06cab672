"""What the autoscaling policy is told: the run's load, and how busy each replica is."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from deadpan.streaming.timings import Timings

BEHIND_SECONDS = 10
"""A run is behind when its lag is more than this much of its work."""

CATCH_UP_SECONDS = 120
"""Replicas are added to keep up with the feed, and to clear the lag in this time."""

_NEGLIGIBLE_LAG = 50


@dataclass(frozen=True)
class Load:
    behind: bool = False
    demand: float = 1.0
    """The throughput that is wanted, as a multiple of the present one."""
    useful: int = 0
    """The most replicas that could get work; 0 for no limit."""
    widening: float = 1.0
    """For a consumer: how many detectors it has to keep busy."""

    def report(self, busy: float) -> dict[str, float]:
        """Plain floats: anything else makes Serve stop asking."""
        behind, useful = float(self.behind), float(self.useful)
        return {"busy": float(busy), "behind": behind, "demand": self.demand, "useful": useful}


BACKLOG = Load(behind=True, demand=1.5)
"""For work whose end is not measured: a replay, or pending explanations."""

HOLD = Load(behind=True, demand=0.0)
"""While the run waits for something, its fleet stays as it is."""


def load_of(lag: int, arriving: float, stored: float) -> Load:
    """From records waiting, and records a second coming in and going out."""
    if stored <= 0:  # Idle or stalled. More replicas would help neither.
        return Load(behind=lag > _NEGLIGIBLE_LAG)
    behind = lag > max(_NEGLIGIBLE_LAG, BEHIND_SECONDS * stored)
    return Load(behind, (arriving + lag / CATCH_UP_SECONDS) / stored)


class Occupancy:
    """The share of its time that a model replica spends on batches."""

    def __init__(self) -> None:
        self._asked_at, self._worked = time.monotonic(), 0.0
        self._working_since: float | None = None

    @contextmanager
    def working(self) -> Iterator[None]:
        self._working_since = time.monotonic()
        try:
            yield
        finally:
            self._worked += time.monotonic() - self._working_since
            self._working_since = None

    def since_last_asked(self) -> float:
        now = time.monotonic()
        if self._working_since is not None:
            self._worked += now - self._working_since
            self._working_since = now
        share = self._worked / max(now - self._asked_at, 1e-3)
        self._asked_at, self._worked = now, 0.0
        return min(share, 1.0)


class ConsumerOccupancy:
    """A consumer is busy when it computes, or is full for a reason that is its own.

    Time spent waiting on the models does not count: more consumers would only wait as well.
    """

    def __init__(self, timings: Timings) -> None:
        self._timings = timings
        self._last = self._totals()

    def since_last_asked(self) -> float:
        earlier, self._last = self._last, self._totals()
        wall, cpu, full, own, models = (b - a for a, b in zip(earlier, self._last, strict=True))
        return min(1.0, max(cpu, full * own / max(own + models, 1e-3)) / max(wall, 1e-3))

    def _totals(self) -> tuple[float, ...]:
        spent = {name: histogram.total for name, histogram in self._timings.stages.items()}
        own, models = spent["pictures"], spent["detect"] + spent["explain"]
        return time.monotonic(), time.process_time(), self._timings.seconds_full, own, models
