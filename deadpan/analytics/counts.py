"""How many posts there are of each kind: in all, in a bucket of time, or in a watch."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass

import polars as pl

from deadpan.analytics.kinds import IS_ORIGINAL, IS_SARCASTIC, KINDS
from deadpan.analytics.rates import Rate

_IS_SCORED = pl.col("sarcastic").is_not_null()
_NEARLY_ALL = 0.95

FLAGS = {
    "posts": pl.col("key").is_not_null(),
    "reposts": ~IS_ORIGINAL,
    "scored": _IS_SCORED,
    "scored_reposts": _IS_SCORED & ~IS_ORIGINAL,
    **KINDS,
    "sarcastic_neutral": IS_SARCASTIC & KINDS["neutral"],
    "sarcastic_positive": IS_SARCASTIC & KINDS["positive"],
}
"""For each field of `Counts`, whether a post is counted there."""
SUMS = pl.col(*FLAGS).sum()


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
    def of(cls, sums: Mapping[str, int]) -> "Counts":
        return cls(**{name: sums[name] for name in FLAGS})

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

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


def count(posts: pl.LazyFrame) -> Counts:
    return Counts.of(posts.select(**FLAGS).sum().collect(engine="streaming").row(0, named=True))
