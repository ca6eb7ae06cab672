"""How many posts there are of each kind, their shares, and how far those can be trusted."""

from dataclasses import dataclass
from typing import Self, TypeVar

import polars as pl

from deadpan.analytics.kinds import IS_ORIGINAL, IS_SARCASTIC, IS_SCORED, KINDS

_Z = 1.96  # For 95%.
_NEARLY_ALL = 0.95
_Number = TypeVar("_Number", float, pl.Expr)

FLAGS = {
    "posts": pl.col("key").is_not_null(),
    "reposts": ~IS_ORIGINAL,
    "scored": IS_SCORED,
    "scored_reposts": IS_SCORED & ~IS_ORIGINAL,
    **KINDS,
    "sarcastic_neutral": IS_SARCASTIC & KINDS["neutral"],
    "sarcastic_positive": IS_SARCASTIC & KINDS["positive"],
}
"""For each field of `Counts`, whether a post is counted there."""
SUMS = pl.col(*FLAGS).sum()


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
    def of(cls, hits: int, size: int, *, reposts: int = 0) -> Self | None:
        """`None` for no posts. Reposts count in the rate, but add nothing to its certainty."""
        if not size:
            return None
        low, high = wilson(hits / size, float(max(size - reposts, 1)))
        return cls(hits / size, max(low, 0.0), min(high, 1.0))


@dataclass(frozen=True)
class Counts:
    posts: int = 0
    reposts: int = 0
    scored: int = 0
    scored_reposts: int = 0
    sarcastic: int = 0
    complaints: int = 0
    as_praise: int = 0
    """The sarcastic complaints."""
    neutral: int = 0
    positive: int = 0
    sarcastic_neutral: int = 0
    sarcastic_positive: int = 0

    @classmethod
    def of(cls, flags: pl.LazyFrame) -> Self:
        """From rows of `FLAGS`, or of their sums."""
        return cls(**flags.select(SUMS).collect().row(0, named=True))

    @property
    def with_sentiment(self) -> int:
        return self.complaints + self.neutral + self.positive

    def number(self, kind: str) -> int:
        return int(getattr(self, kind))

    def share(self, kind: str) -> Rate | None:
        """Among the posts that could be of this kind."""
        size = self.scored if kind == "sarcastic" else self.with_sentiment
        reposts = self.scored_reposts * size // max(self.scored, 1)
        return Rate.of(self.number(kind), size, reposts=reposts)

    def tells(self, kind: str) -> bool:
        """Posts that an earlier model scored have no sentiment, so their complaints are unknown."""
        return kind in ("posts", "sarcastic") or self.with_sentiment >= _NEARLY_ALL * self.scored


def size_of(posts: pl.LazyFrame) -> int:
    return int(posts.select(pl.len()).collect().item())
