"""Where a pipeline's time goes, as histograms that only ever grow."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

STAGES = ("pictures", "detect", "explain", "commit")
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_POSTS = (1, 2, 4, 8, 16, 32, 64, 128)


@dataclass
class Histogram:
    bounds: tuple[float, ...]
    counts: list[int]
    """One for each bound, and one for what is beyond the last."""
    total: float = 0.0

    @classmethod
    def up_to(cls, bounds: tuple[float, ...]) -> "Histogram":
        return cls(bounds, [0] * (len(bounds) + 1))

    def add(self, value: float) -> None:
        self.counts[bisect_left(self.bounds, value)] += 1
        self.total += value


@dataclass
class Timings:
    stages: dict[str, Histogram] = field(
        default_factory=lambda: {stage: Histogram.up_to(_SECONDS) for stage in STAGES}
    )
    batches: Histogram = field(default_factory=lambda: Histogram.up_to(_POSTS))
    seconds_full: float = 0.0
    """Spent with no room to read."""

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.stages[name].add(time.monotonic() - started)
