"""Setting each window's count against what was to be expected. One check ends each minute."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.analytics.spikes.tally import DAY_MINUTES, Counts, Measure, Whole
from deadpan.analytics.spikes.usual import HISTORY, SLOT_MINUTES, Floats, Usual, learn, window_sums

_FIRST_DAY: dict[Measure, tuple[float, float]] = {"complaints": (2, 0.2), "sarcasm": (1.25, 0.12)}
"""The clump and spread to assume. What one post sets off shares its mood, but seldom its tone."""
_SHARE_OF_FALSE_ALERTS: dict[Measure, float] = {"complaints": 1, "sarcasm": 0.25}
_LONGEST_ALLOWED_FOR = 240
"""Longer windows tell of a bad day late, so they get a smaller share of the false alerts."""
_DAYS_BACK = np.arange(1, HISTORY.days + 1) * DAY_MINUTES
_LATELY_MINUTES = 60
_STEEPEST_MORNING = 3
"""Unaided, the pace rises to no more than this many times that of the last hours."""


@dataclass(frozen=True)
class Rise:
    """A window that holds more than chance allows, if its posts are by enough people."""

    counts: Counts
    measure: Measure
    start: int
    end: int
    usual: float
    shape: float
    baseline: tuple[Whole, Whole]
    """The starts and ends of the spans that it is set against."""


def find_rises(
    counts: Counts, measure: Measure, settings: SpikeSettings, first_check: int, last_check: int
) -> Iterator[Rise]:
    usual_on = cache(partial(_usual_on, counts, measure, settings.windows))
    days = np.unique(counts.minutes // DAY_MINUTES)
    for day in map(int, np.union1d(days, days + 1)):
        midnight = day * DAY_MINUTES
        first, last = max(first_check, midnight + 1), min(last_check, midnight + DAY_MINUTES)
        at_most = counts.between(measure, first - settings.windows[-1], last)
        if first <= last and at_most >= settings.alert_min_authors:
            checks, usual = np.arange(first, last + 1), (usual_on(day - 1), usual_on(day))
            for window in settings.windows:
                yield from _rises(counts, measure, settings, checks, window, usual)


def _usual_on(counts: Counts, measure: Measure, windows: list[int], day: int) -> Usual:
    starts = np.arange((day - HISTORY.days) * DAY_MINUTES, day * DAY_MINUTES, SLOT_MINUTES)
    ends = starts + SLOT_MINUTES
    history = np.where(counts.was_on(starts, ends), counts.between(measure, starts, ends), np.nan)
    return learn(history.reshape(HISTORY.days, -1), windows)


def _rises(
    counts: Counts,
    measure: Measure,
    settings: SpikeSettings,
    checks: Whole,
    window: int,
    days: tuple[Usual, Usual],
) -> Iterator[Rise]:
    """For `checks` on one day, given what is usual on the day before and on that day."""
    today, lately = days[1], min(max(window // 4, 1), _LATELY_MINUTES)
    by_minute = np.repeat(np.concatenate([day.posts for day in days]), SLOT_MINUTES) / SLOT_MINUTES
    of_day = (checks - 1) % DAY_MINUTES

    def in_last(minutes: int, values: Floats) -> Floats:
        return window_sums(values, minutes)[DAY_MINUTES + of_day + 1 - minutes]

    has_history = in_last(window, np.isnan(by_minute).astype(float)) == 0
    guess, guess_evidence = _from_the_hours_before(counts, measure, settings, checks, window)
    usual = np.where(has_history, in_last(window, np.nan_to_num(by_minute)), guess)
    usual_lately = np.where(has_history, in_last(lately, np.nan_to_num(by_minute)), 0)
    evidence = np.where(has_history, today.evidence[of_day // SLOT_MINUTES], guess_evidence)
    assumed_clump, assumed_spread = _FIRST_DAY[measure]
    clump = np.where(has_history, today.clump, assumed_clump)
    wander = np.where(has_history, today.spreads[window], assumed_spread)
    # The negative binomial with the variance that `Usual` gives, and the doubt in `usual` itself.
    shape = 1 / ((clump - 1) / usual + wander**2 + clump / evidence)

    count = counts.between(measure, checks - window, checks)
    # A long window would otherwise go on ringing for hours after a short spike.
    goes_on = counts.between(measure, checks - lately, checks) > (
        settings.alert_min_ratio * np.where(has_history, usual_lately, guess * lately / window)
    )
    large = np.flatnonzero(goes_on & (count >= settings.alert_min_ratio * usual))
    p = p_value(count[large], usual[large], shape[large], measure, window, settings)
    for at in large[p <= settings.alert_p_value]:
        start, end = int(checks[at]) - window, int(checks[at])
        baseline = np.array([start - settings.alert_baseline_minutes]), np.array([start])
        baseline = (start - _DAYS_BACK, end - _DAYS_BACK) if has_history[at] else baseline
        yield Rise(counts, measure, start, end, float(usual[at]), float(shape[at]), baseline)


def p_value(
    count: ArrayLike,
    usual: ArrayLike,
    shape: ArrayLike,
    measure: Measure,
    window: int,
    settings: SpikeSettings,
) -> Floats:
    """The chance of `count` posts or more, scaled so that one limit suits every window.

    A window twice as long has half as many turns at being unlucky, and is allowed for that.
    """
    shortest = settings.alert_window_minutes
    turns = shortest / min(window, max(_LONGEST_ALLOWED_FOR, shortest))
    chance = betainc(count, shape, np.divide(usual, np.add(usual, shape)))
    return chance * turns / _SHARE_OF_FALSE_ALERTS[measure]


def _from_the_hours_before(
    counts: Counts, measure: Measure, settings: SpikeSettings, checks: Whole, window: int
) -> tuple[Floats, Floats]:
    """What is usual on a watch's first day, and the number of posts that this rests on.

    The day's rhythm is not known yet, so the other posts stand in for it.
    """
    start = checks - window
    before = start - settings.alert_baseline_minutes
    earlier = counts.between(measure, before, start) + 1
    others_earlier = counts.between("posts", before, start) - earlier + 2
    others = counts.between("posts", start, checks) - counts.between(measure, start, checks) + 1
    minutes_heard = counts.rows_before(start) - counts.rows_before(before)
    first_heard = counts.minutes[np.minimum(counts.rows_before(before), len(counts.minutes) - 1)]
    as_before = earlier * window / np.maximum(start - first_heard, 1)
    by_mix = np.maximum(earlier * others / others_earlier, as_before)
    by_pace = _STEEPEST_MORNING * earlier * window / np.maximum(minutes_heard, 1)
    longest = max(settings.alert_baseline_minutes // 2, settings.alert_window_minutes)
    can_tell = counts.was_on(start - 1, checks) & (minutes_heard > 0) & (window <= longest)
    evidence = np.where(
        by_mix < by_pace, 1 / (1 / earlier + 1 / others_earlier + 1 / others), earlier
    )
    return np.where(can_tell, np.minimum(by_mix, by_pace), np.nan), evidence
