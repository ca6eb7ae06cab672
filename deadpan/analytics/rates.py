"""Shares, and how far they can be trusted."""

from dataclasses import dataclass
from typing import TypeVar

import polars as pl

_Z = 1.96  # For 95%.
_Number = TypeVar("_Number", float, pl.Expr)


def wilson(rate: _Number, size: _Number) -> tuple[_Number, _Number]:
    """The 95% Wilson score interval, which stays sensible for a handful of posts."""
    pull = _Z**2 / size
    centre = rate + pull / 2
    reach = _Z * ((rate * (1 - rate) + pull / 4) / size) ** 0.5
    return (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)


@dataclass(frozen=True)
class Rate:
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: int, size: int, *, reposts: int = 0) -> "Rate | None":
        """`None` for no posts. Reposts count in the rate, but add nothing to its certainty."""
        if not size:
            return None
        low, high = wilson(hits / size, float(max(size - reposts, 1)))
        return cls(hits / size, max(low, 0.0), min(high, 1.0))
