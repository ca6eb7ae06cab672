"""Where the timeline chart's marks go. The template draws them.

It shows numbers, never shares, so that a thin bucket cannot look like a peak. Horizontal places
are percentages and vertical ones pixels, so it fits any width and its labels keep their size.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from deadpan.analytics import wording
from deadpan.analytics.counts import Counts
from deadpan.analytics.periods import STEPS, Period, edges
from deadpan.analytics.spikes.rule import Spike
from deadpan.analytics.timeline import Bucket, Timeline

LAYERS = {
    "as-praise": "Complaints worded as praise",
    "complaints": "Other complaints",
    "sarcastic": "Other sarcasm",
    "neutral": "Neutral",
    "positive": "Positive",
    "unknown": "No sentiment",
}
_LAYERS_WITHOUT_SENTIMENT = {"sarcastic": "Sarcastic", "unknown": "Other posts"}
_NARROWEST_BAND = 1.0


class Label(NamedTuple):
    at: float
    text: str


class Piece(NamedTuple):
    layer: str
    top: float
    height: float


@dataclass(frozen=True)
class Column:
    bucket: Bucket
    left: float
    pieces: list[Piece]
    reach: float
    """The top of what a click opens. Above a bar in a spike, a click opens the spike."""
    description: str


@dataclass(frozen=True)
class Band:
    spike: Spike
    left: float
    width: float


def layers(counts: Counts) -> dict[str, int]:
    """From the bottom up. They add up to all the posts."""
    sizes = {
        "as-praise": counts.as_praise,
        "complaints": counts.complaints - counts.as_praise,
        "sarcastic": counts.sarcastic - counts.as_praise,
        "neutral": counts.neutral - counts.sarcastic_neutral,
        "positive": counts.positive - counts.sarcastic_positive,
    }
    return sizes | {"unknown": counts.posts - sum(sizes.values())}


def legend(totals: Counts) -> dict[str, str]:
    titles = LAYERS if totals.with_sentiment else _LAYERS_WITHOUT_SENTIMENT
    return {layer: titles[layer] for layer, size in layers(totals).items() if size}


class Chart:
    top = 12

    def __init__(self, timeline: Timeline, spikes: list[Spike], height: int, ticks: int) -> None:
        self._timeline, self._spikes, self._most_ticks = timeline, spikes, ticks
        self.bottom = self.top + height
        self.column_width = 100 / len(timeline.buckets)
        highest = max(bucket.counts.posts for bucket in timeline.buckets)
        self._level = _round_up(highest / 5)
        self._ceiling = max(-(-highest // self._level), 1) * self._level
        self.columns = [self._column(*placed) for placed in enumerate(timeline.buckets)]

    def levels(self) -> list[Label]:
        sizes = range(0, self._ceiling + 1, self._level)
        return [Label(self._y(size), _short(size)) for size in sizes]

    def ticks(self) -> list[Label]:
        period, step, zone = self._timeline.period, self._timeline.step, self._timeline.zone
        length = period.length
        gaps = (gap for gap in STEPS if gap >= step and length / gap <= 3.5 * self._most_ticks)
        gap = next((gap for gap in gaps if gap.days or length / gap <= self._most_ticks), STEPS[-1])
        times = [
            time for time in edges(period.since, period.until, gap, zone) if time >= period.since
        ]
        times = [time for time in times if time < period.until] or [period.since]
        # A day's name stands under its bar, and a time at the bar's edge.
        shift = self.column_width / 2 if step.days else 0
        return [
            Label(self._x(time) + shift, _tick_text(time.astimezone(zone), gap))
            for time in times[:: -(-len(times) // self._most_ticks)]
        ]

    def bands(self) -> list[Band]:
        ends = [(own, self._x(own.period.since), self._x(own.period.until)) for own in self._spikes]
        return [Band(own, left, max(right - left, _NARROWEST_BAND)) for own, left, right in ends]

    def _column(self, place: int, bucket: Bucket) -> Column:
        pieces, below = [], 0
        for layer, size in layers(bucket.counts).items():
            if size:
                top = self._y(below + size)
                pieces.append(Piece(layer, top, self._y(below) - top))
                below += size
        in_spike = any(spike.period.overlaps(bucket.period) for spike in self._spikes)
        return Column(
            bucket,
            place * self.column_width,
            pieces,
            self._y(below) if in_spike else self.top,
            self._describe(bucket.period, bucket.counts),
        )

    def _describe(self, period: Period, counts: Counts) -> str:
        facts = [wording.Clock(self._timeline.zone).period(period)]
        facts.append(wording.counted(counts.posts, "post"))
        if counts.with_sentiment:
            complaints = wording.counted(counts.complaints, "complaint")
            facts.append(f"{complaints} ({counts.as_praise:,} worded as praise)")
            facts += [f"{counts.neutral:,} neutral", f"{counts.positive:,} positive"]
        if counts.sarcastic > counts.as_praise or not counts.with_sentiment:
            facts.append(f"{counts.sarcastic:,} sarcastic")
        return " · ".join(facts)

    def _x(self, time: datetime) -> float:
        period = self._timeline.period
        return min(max((time - period.since) / period.length, 0), 1) * 100

    def _y(self, posts: int) -> float:
        return self.bottom - posts / self._ceiling * (self.bottom - self.top)


def _round_up(size: float) -> int:
    """To 1, 2 or 5 times a power of ten."""
    unit: int = 10 ** (len(str(int(size))) - 1)
    return next(unit * times for times in (1, 2, 5, 10) if unit * times >= size)


def _short(count: int) -> str:
    if count >= 1_000_000:
        return f"{count / 1_000_000:g}M"
    return f"{count / 1000:g}k" if count >= 1000 else str(count)


def _tick_text(time: datetime, gap: timedelta) -> str:
    if gap.days >= 28:
        return f"{time.day} {time:%b %y}"
    if gap.days == 1:
        return f"{time:%a} {time.day} {time:%b}"
    return f"{time:%H:%M}" if time.hour or time.minute else f"{time.day} {time:%b}"
