"""Measurements, each with a bootstrap interval."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

Array = NDArray[Any]
MODEL = "model"

_RESAMPLES = 1_000


@dataclass(frozen=True)
class Figure:
    section: str
    measure: str
    system: str
    value: float
    low: float
    high: float
    """With `low`, the 95% interval from resampling the posts."""
    posts: int


@dataclass
class Findings:
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was not measured, and why."""

    def add(
        self, place: tuple[str, str, str], statistic: Callable[..., float], *columns: Array
    ) -> None:
        """`place` is the section, measure and system. Each column has a row for each post."""
        count, chance = len(columns[0]), np.random.default_rng(0)
        if not count or np.isnan(value := statistic(*columns)):
            self.notes.append(f"{place[1]} ({place[2]}) has too few posts to measure.")
            return
        draws = (chance.integers(count, size=count) for _ in range(_RESAMPLES))
        resampled = [statistic(*(column[draw] for column in columns)) for draw in draws]
        low, high = np.nanpercentile(resampled, [2.5, 97.5])
        value, low, high = (round(float(x), 2) for x in (value, low, high))
        self.figures.append(Figure(*place, value, low, high, count))


def mean(values: Array) -> float:
    return float(np.mean(values)) if len(values) else np.nan


def percent(values: Array) -> float:
    return 100 * mean(values)


def auc(scores: Array, labels: Array) -> float:
    """From the ranks: a thousand resamples through scikit-learn's checks take too long."""
    positives, negatives = labels.sum(), (~labels).sum()
    if not positives or not negatives:
        return np.nan
    return 100 * (rankdata(scores)[labels].mean() - (positives + 1) / 2) / negatives


def average_precision(scores: Array, labels: Array) -> float:
    ranked = labels[np.argsort(-scores, kind="stable")]
    return percent((ranked.cumsum() / np.arange(1, len(ranked) + 1))[ranked])


def accuracy(flagged: Array, labels: Array) -> float:
    return percent(flagged == labels)


def precision(flagged: Array, labels: Array) -> float:
    return percent(labels[flagged])


def recall(flagged: Array, labels: Array) -> float:
    return percent(flagged[labels])


def f1(flagged: Array, labels: Array) -> float:
    claimed_or_true = flagged.sum() + labels.sum()
    return 200 * (flagged & labels).sum() / claimed_or_true if claimed_or_true else np.nan
