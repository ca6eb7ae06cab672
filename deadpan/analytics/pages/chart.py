"""Where the timeline chart's marks go. The template draws them.

Horizontal places are percentages and vertical ones pixels, so the chart fits any width while
its labels keep their size.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from deadpan.analytics import wording
from deadpan.analytics.timeline import STEPS, Bucket, Timeline, round_down

_RATE_TOP, _RATE_BOTTOM = 26, 186
_VOLUME_TOP, _VOLUME_BOTTOM = 226, 296
_RATE_CEILINGS = (0.02, 0.04, 0.08, 0.12, 0.2, 0.4, 0.6, 0.8, 1.0)
_MOST_TICKS = 8
_MOST_DOTS = 32


class Label(NamedTuple):
    at: float
    text: str


@dataclass(frozen=True)
class Column:
    bucket: Bucket
    end: datetime
    left: float
    posts_height: float
    sarcastic_height: float
    description: str


@dataclass(frozen=True)
class Spike:
    start: datetime
    end: datetime
    left: float
    width: float
    description: str


class Chart:
    top, rate_bottom, volume_top, bottom = _RATE_TOP, _RATE_BOTTOM, _VOLUME_TOP, _VOLUME_BOTTOM

    def __init__(self, timeline: Timeline) -> None:
        self._buckets, self._step = timeline.buckets, timeline.step
        self.column_width = 100 / len(self._buckets)
        highest = max((bucket.rate.value for bucket in self._buckets if bucket.rate), default=0)
        self._rate_ceiling = next((top for top in _RATE_CEILINGS if top >= highest * 1.15), 1.0)
        self._volume_ceiling = _round_up(max(bucket.posts for bucket in self._buckets))
        self.columns = [self._column(place, bucket) for place, bucket in enumerate(self._buckets)]

    def levels(self) -> list[Label]:
        rates = [self._rate_ceiling * quarter / 4 for quarter in range(5)]
        return [
            *(Label(self._y(rate), f"{rate * 100:.3g}%") for rate in rates),
            Label(_VOLUME_TOP, _short(self._volume_ceiling)),
            Label(_VOLUME_BOTTOM, "0"),
        ]

    def ticks(self) -> list[Label]:
        first, length = self._buckets[0].start, self._step * len(self._buckets)
        steps = (step for step in STEPS if step >= self._step and length / step <= _MOST_TICKS)
        gap = next(steps, STEPS[-1])
        times = (round_down(first, gap) + gap * count for count in range(_MOST_TICKS + 2))
        return [
            Label((time - first) / length * 100, _tick_text(time, gap))
            for time in times
            if first <= time < first + length
        ]

    def curves(self) -> list[tuple[str, str]]:
        """The points of the line and of its band, for each stretch that has scored posts."""
        curves = []
        for stretch in self._stretches():
            rated = [(c.left, c.bucket.rate) for c in stretch if c.bucket.rate]
            spots = [(left + self.column_width / 2, rate) for left, rate in rated]
            edged = [(rated[0][0], rated[0][1]), *spots]
            edged.append((rated[-1][0] + self.column_width, rated[-1][1]))
            band = [(x, rate.high) for x, rate in edged]
            band += [(x, rate.low) for x, rate in reversed(edged)]
            curves.append((self._points([(x, r.value) for x, r in spots]), self._points(band)))
        return curves

    def dots(self) -> list[tuple[float, float]]:
        """Where points are few, or stand alone and so make no line."""
        return [
            (column.left + self.column_width / 2, self._y(column.bucket.rate.value))
            for stretch in self._stretches()
            for column in stretch
            if column.bucket.rate and (len(stretch) == 1 or len(self.columns) <= _MOST_DOTS)
        ]

    def spikes(self) -> list[Spike]:
        """Neighbouring spikes are one event."""
        runs = [list(run) for on, run in groupby(self.columns, lambda c: c.bucket.spike) if on]
        return [self._spike(run) for run in runs]

    def _spike(self, run: list[Column]) -> Spike:
        start, end = run[0].bucket.start, run[-1].end
        rate = sum(c.bucket.sarcastic for c in run) / sum(c.bucket.scored for c in run)
        description = f"{wording.period(start, end)}: {rate:.0%} sarcastic"
        return Spike(start, end, run[0].left, self.column_width * len(run), description)

    def _stretches(self) -> list[list[Column]]:
        runs = groupby(self.columns, lambda column: column.bucket.rate is not None)
        return [list(run) for rated, run in runs if rated]

    def _column(self, place: int, bucket: Bucket) -> Column:
        end, rate = bucket.start + self._step, bucket.rate
        facts = [
            wording.period(bucket.start, end),
            wording.counted(bucket.posts, "post"),
            rate and f"{bucket.sarcastic:,} sarcastic",
            rate and f"{rate.value:.0%} ({wording.interval(rate)})",
            bucket.new_model and f"new model {bucket.new_model[:12]}",
        ]
        scale = (_VOLUME_BOTTOM - _VOLUME_TOP) / self._volume_ceiling
        return Column(
            bucket,
            end,
            place * self.column_width,
            bucket.posts * scale,
            bucket.sarcastic * scale,
            " · ".join(fact for fact in facts if fact),
        )

    def _y(self, rate: float) -> float:
        return _RATE_BOTTOM - min(rate / self._rate_ceiling, 1) * (_RATE_BOTTOM - _RATE_TOP)

    def _points(self, spots: list[tuple[float, float]]) -> str:
        return " ".join(f"{x:.2f},{self._y(rate):.1f}" for x, rate in spots)


def _round_up(count: int) -> int:
    unit = 10 ** max(len(str(count)) - 2, 0)
    return max(-(-count // unit) * unit, 1)


def _short(count: int) -> str:
    if count >= 1_000_000:
        return f"{count / 1_000_000:g}M"
    return f"{count / 1000:g}k" if count >= 1000 else str(count)


def _tick_text(time: datetime, gap: timedelta) -> str:
    if gap.days > 28:
        return f"{time:%b %Y}"
    return f"{time:%H:%M}" if time.hour or time.minute else f"{time.day} {time:%b}"
