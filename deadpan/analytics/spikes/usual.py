"""What each hour usually brings, and how far it strays, learnt from the days before.

Arrays here have a row for each day and a column for each ten-minute slot.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

HISTORY = timedelta(days=21)
SLOT_MINUTES = 10
SLOTS_A_DAY = 24 * 60 // SLOT_MINUTES

_HOUR = 60 // SLOT_MINUTES
_REACHES = (2 * _HOUR, _HOUR, _HOUR // 2, 1, 0)
"""How many slots on either side are averaged: the fewest that hold enough posts."""
_ENOUGH_POSTS = 150
_WEEKDAY_REACH = 6 * _HOUR
_WEEKEND_DOUBT, _WEEKDAY_DOUBT = 20, 200
"""A kind of day is taken to be like the others until it has shown about this many posts."""

_ASSUMED_CLUMP, _ASSUMED_POSTS = 2.0, 100
_LARGEST_CLUMP = 2.5
"""Whatever a watch varies beyond this is put down to its spread."""
_ASSUMED_SPREAD, _ASSUMED_DAYS = 0.3, 2
_LEAST_SPREAD = 0.1
_HIGH_SHARE, _HIGH_Z = 0.9, 1.28
"""One window in ten is 1.28 standard deviations up. Going by that ignores earlier spikes."""


@dataclass(frozen=True)
class Usual:
    """One day's expectations. A window's variance is `clump * posts + (spread * posts) ** 2`."""

    posts: Floats
    """By slot. NaN where no earlier day has seen that time."""
    evidence: Floats
    """By slot, the number of earlier posts that the figure rests on."""
    clump: float
    """1 if posts come singly, and more if one sets off others."""
    spreads: dict[int, float]
    """By a window's minutes: how far the pace itself wanders, as a share of the usual."""


def learn(history: Floats, windows: list[int]) -> Usual:
    """For the day after `history`, which counts posts, and has NaN where the feed was off."""
    counts = np.vstack([history, np.full(SLOTS_A_DAY, np.nan)])
    ordinary = _ordinary(counts)
    # Each day is predicted from the others: the last for use, the rest to see how well that goes.
    expected, evidence = _by_hour(np.where(ordinary, counts, 0), ordinary)
    ordinary &= ~np.isnan(expected)
    expected *= _by_weekday(np.where(ordinary, counts, 0), np.where(ordinary, expected, 0))
    clump = _clump(counts[ordinary], expected[ordinary])
    known = ~np.isnan(counts + expected)
    spreads = {size: _spread(counts[known], expected[known], clump, size) for size in windows}
    return Usual(expected[-1], evidence[-1], clump, spreads)


def window_sums(posts: Floats, size: int) -> Floats:
    """The sum of every `size` neighbours along the last axis."""
    total = np.cumsum(np.insert(posts, 0, 0, axis=-1), axis=-1)
    return total[..., size:] - total[..., :-size]


def _ordinary(counts: Floats) -> Mask:
    """Leaves out earlier spikes and outages, by setting each day against the middle one."""
    known = ~np.isnan(counts)
    share_known = _around(known.astype(float), _HOUR) / (2 * _HOUR + 1)
    nearby = _around(np.nan_to_num(counts), _HOUR) / np.where(known, share_known, np.nan)
    middle = np.sort(nearby, axis=0)[known.sum(axis=0) // 2, np.arange(SLOTS_A_DAY)]
    chance = 3 * np.sqrt(middle + 1)
    return (nearby <= 2 * middle + chance) & (nearby >= (middle - chance) / 5)


def _by_hour(counts: Floats, ordinary: Mask) -> tuple[Floats, Floats]:
    posts, days = counts.sum(axis=0) - counts, (ordinary.sum(axis=0) - ordinary).astype(float)
    evidence, slots = np.zeros_like(posts), np.zeros_like(posts)
    for reach in _REACHES:
        nearby = _around(posts, reach)
        will_do = (nearby >= _ENOUGH_POSTS) | (reach == _REACHES[0])
        evidence = np.where(will_do, nearby + 1, evidence)  # No hour is sure to be empty.
        slots = np.where(will_do, _around(days, reach), slots)
    return evidence / np.where(days > 0, slots, np.nan), evidence


def _by_weekday(counts: Floats, expected: Floats) -> Floats:
    """Three weeks say little of a small watch's Tuesdays, but enough of its working days.

    Its weekend is the two days in a row that stand out most, since countries and trades differ.
    """
    weekdays = np.arange(len(counts)) % 7
    pairs = (weekdays - np.arange(7)[:, None]) % 7 < 2
    weekend = pairs[np.abs(pairs @ (counts - expected).sum(axis=1)).argmax()]
    # Before a whole week is known, one odd day would be taken for a pattern.
    weekend &= expected.any(axis=1).sum() >= 7
    factor = np.ones_like(counts)
    for kinds, doubt in ((weekend, _WEEKEND_DOUBT), (weekdays, _WEEKDAY_DOUBT)):
        alike = (kinds[:, None] == kinds) - np.eye(len(kinds))
        came, due = (alike @ _around(own, _WEEKDAY_REACH) for own in (counts, expected * factor))
        factor *= (came + doubt) / (due + doubt)
    return factor


def _clump(counts: Floats, expected: Floats) -> float:
    size = _HOUR // 2
    misses = (window_sums(counts - expected, size) ** 2).sum() / size
    clump = (misses + _ASSUMED_CLUMP * _ASSUMED_POSTS) / (expected.sum() + _ASSUMED_POSTS)
    return float(np.clip(clump, 1, _LARGEST_CLUMP))


def _spread(counts: Floats, expected: Floats, clump: float, window: int) -> float:
    size = max(window // SLOT_MINUTES, 1)
    came, due = window_sums(counts, size), window_sums(expected, size)
    if not len(came):
        return _ASSUMED_SPREAD
    # For each window, the squared spread that would put it just `_HIGH_Z` up.
    needed = ((np.maximum(came - due - 0.5, 0) / _HIGH_Z) ** 2 - clump * due) / due**2
    seen = max(float(np.quantile(needed, _HIGH_SHARE)), _LEAST_SPREAD**2)
    trust = len(counts) / (len(counts) + _ASSUMED_DAYS * SLOTS_A_DAY)
    return float(np.sqrt(trust * seen + (1 - trust) * max(seen, _ASSUMED_SPREAD**2)))


def _around(posts: Floats, reach: int) -> Floats:
    """Each slot with its neighbours on the clock's face."""
    wrapped = np.hstack([posts[:, SLOTS_A_DAY - reach :], posts, posts[:, :reach]])
    return window_sums(wrapped, 2 * reach + 1)
