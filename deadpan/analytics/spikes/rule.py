"""From the windows that stand out to episodes: one for each stretch of a watch's bad day."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from deadpan.analytics.periods import DAY, MINUTE, WEEK, Period
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.analytics.spikes.tally import MEASURES, SERIES, Counts, Measure, from_minute, to_minute
from deadpan.analytics.spikes.windows import Rise, find_rises, p_value

LEAD_IN = 2 * DAY
"""How long before a period a spike may have begun, and its start still be found."""

_POSTS_PER_AUTHOR = 2
_FAR_WORSE = 3


@dataclass(frozen=True, kw_only=True)
class Episode:
    watch: str | None
    """`None` for posts stored with no watch set."""
    measure: Measure
    since: datetime
    at: datetime
    """The window that first showed it is from `since` to just before `at`. The counts are its."""
    until: datetime
    """The last check at which it went on."""
    posts: int
    flagged: int
    """The posts that `measure` counts, and at most two of each author's."""
    authors: int
    usual: float
    baseline_posts: int
    baseline_flagged: int
    p_value: float

    @property
    def ratio(self) -> float:
        return self.flagged / self.usual


@dataclass(frozen=True)
class Spike:
    """What raised an alert, or would have, for as long as it lasted."""

    period: Period
    watch: str | None
    kind: str
    """`complaints` or `sarcastic`."""

    def is_one_with(self, other: "Spike") -> bool:
        return self.watch == other.watch and self.period.overlaps(other.period)


def spikes_in(tally: pl.DataFrame, period: Period, settings: SpikeSettings) -> list[Spike]:
    """For a chart. Those that reach into the period come whole."""
    # A window goes on ringing after the last post, which would end a spike in the future.
    last_minute = tally.select(pl.col("minute").max().fill_null(0)).item()
    last_check = from_minute(min(last_minute + 1, to_minute(period.until + WEEK)))
    found = find_spikes(tally, settings, period.since - LEAD_IN, last_check)
    spikes: list[Spike] = []
    for own in sorted(found, key=lambda own: (own.watch or "", own.since)):
        spike = Spike(Period(own.since, own.until), own.watch, MEASURES[own.measure])
        # A spike that grows far worse raises a second alert, but it is one stretch of time.
        if spikes and spike.is_one_with(spikes[-1]):
            first = spikes.pop()
            lasting = Period(first.period.since, max(own.until, first.period.until))
            spike = replace(first, period=lasting)
        spikes.append(spike)
    shown = (spike for spike in spikes if spike.period.overlaps(period))
    return sorted(shown, key=lambda spike: spike.period.since)


def find_spikes(
    tally: pl.DataFrame, settings: SpikeSettings, since: datetime | None, until: datetime
) -> list[Episode]:
    """What the checks from `since` to `until` find. `tally` should start `HISTORY` earlier."""
    first, last = to_minute(since) if since else 0, to_minute(until)
    episodes: list[Episode] = []
    for of_watch in tally.filter(pl.col("minute") < last).sort("minute").partition_by("watch"):
        rises = [
            rise
            for series in map(Counts, of_watch.partition_by(SERIES))
            for measure in MEASURES
            for rise in find_rises(series, measure, settings, first, last)
        ]
        # Of those that end together, the first measure and the shortest window come first.
        rises.sort(key=lambda rise: rise.end)
        episodes += _episodes(of_watch["watch"][0], rises, settings)
    return sorted(episodes, key=lambda episode: (episode.at, episode.watch or ""))


def _episodes(watch: str | None, rises: list[Rise], settings: SpikeSettings) -> Iterator[Episode]:
    cooldown = settings.alert_cooldown_minutes * MINUTE
    current: Episode | None = None
    for rise in rises:
        since, at = from_minute(rise.start), from_minute(rise.end)
        if current and (since < current.until or at - current.until < cooldown):
            current = replace(current, until=at)
            is_news = since >= current.at and at - current.at >= cooldown
            found = _worsened(current, rise, settings) if is_news else None
        else:
            found = _confirmed(watch, rise, settings)
        if found:
            if current:
                yield current
            current = found
    if current:
        yield current


def _worsened(current: Episode, rise: Rise, settings: SpikeSettings) -> Episode | None:
    needed = max(_FAR_WORSE * current.ratio * rise.usual, _FAR_WORSE * current.flagged)
    if rise.counts.between(rise.measure, rise.start, rise.end) < needed:
        return None
    found = _confirmed(current.watch, rise, settings)
    return found if found and found.flagged >= needed else None


def _confirmed(watch: str | None, rise: Rise, settings: SpikeSettings) -> Episode | None:
    """The rise as an episode, unless it is the work of a few accounts."""
    counts, start, end = rise.counts, rise.start, rise.end
    by_author = counts.posts_by_author(rise.measure, start, end)
    flagged = int(np.minimum(by_author, _POSTS_PER_AUTHOR).sum())
    if len(by_author) < settings.alert_min_authors:
        return None
    p = float(p_value(flagged, rise.usual, rise.shape, rise.measure, end - start, settings))
    if flagged < settings.alert_min_ratio * rise.usual or p > settings.alert_p_value:
        return None
    return Episode(
        watch=watch,
        measure=rise.measure,
        since=from_minute(start),
        at=from_minute(end),
        until=from_minute(end),
        posts=int(counts.between("posts", start, end)),
        flagged=flagged,
        authors=len(by_author),
        usual=rise.usual,
        baseline_posts=int(counts.between("posts", *rise.baseline).sum()),
        baseline_flagged=int(counts.between(rise.measure, *rise.baseline).sum()),
        p_value=p,
    )
