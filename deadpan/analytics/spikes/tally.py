"""Posts counted by the minute. Time is in whole minutes since 1970."""

from datetime import UTC, datetime
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from deadpan.analytics.kinds import IS_ORIGINAL, KINDS
from deadpan.analytics.periods import MINUTE

Measure = Literal["complaints", "sarcasm"]
Whole = NDArray[np.int64]

MEASURES: dict[Measure, str] = {"complaints": "complaints", "sarcasm": "sarcastic"}
"""The kind of post that each counts, the more telling first."""
SERIES = ("watch", "model", "threshold")
"""A new model or threshold moves the counts by itself, so each has its own past."""
DAY_MINUTES = 24 * 60
TURN_MINUTES = 10
"""An author counts once in this time. Tallies cut at its multiples can be concatenated."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_OFF_MINUTES = 20 * 60
"""No night is this long: the feed was off."""
_STRAGGLERS = 0.02
_STRAGGLERS_PACE = 0.1


def to_minute(moment: datetime) -> int:
    return (moment - _EPOCH) // MINUTE


def from_minute(minute: int) -> datetime:
    return _EPOCH + int(minute) * MINUTE


def tally(posts: pl.LazyFrame) -> pl.DataFrame:
    """For each series and minute: its scored original posts, each measure's count, and by whom."""
    watches = pl.when(pl.col("watches").list.len() > 0).then("watches").otherwise([None])
    minute = pl.col("minute")
    # With no name to go by, each post is taken to have an author of its own.
    author = pl.coalesce("author", "key").hash()
    is_counted = pl.any_horizontal(KINDS[kind] for kind in MEASURES.values())
    # The posts that no measure counts stay in their own minute.
    turn = pl.when(pl.col("author").is_null()).then(minute).otherwise(minute // TURN_MINUTES)
    return (
        posts.filter(IS_ORIGINAL)
        .drop_nulls(["sarcastic", "created_at"])
        .select(
            "model",
            "threshold",
            *(KINDS[kind].alias(measure) for measure, kind in MEASURES.items()),
            minute=pl.col("created_at").dt.epoch("s") // 60,
            watch=watches,
            author=pl.when(is_counted).then(author),
        )
        .explode("watch")
        .group_by(*SERIES, "author", turn=turn)
        .agg(minute.min(), pl.col(*MEASURES).any(), posts=pl.len())
        .group_by(*SERIES, "minute")
        .agg(
            pl.col("posts", *MEASURES).sum(),
            *(pl.col("author").filter(measure).alias(f"{measure}_by") for measure in MEASURES),
        )
        .collect()
    )


class Counts:
    """Sums over any spans of a frame that has a `minute` and `posts`, sorted by minute."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame
        self.minutes: Whole = frame["minute"].to_numpy()
        self._totals = {
            column.name: np.concatenate([[0], np.cumsum(column.to_numpy(), dtype=np.int64)])
            for column in frame.select(pl.selectors.integer() - pl.selectors.by_name("minute"))
        }
        heard = self.minutes[self._first_of_the_feed() :]
        is_break = np.diff(heard) >= _OFF_MINUTES
        self._on_from = heard[np.concatenate([[True], is_break])]
        self._on_until = np.append(heard[:-1][is_break] + 1, np.iinfo(np.int64).max)

    def rows_before(self, minute: ArrayLike) -> Whole:
        return np.searchsorted(self.minutes, np.asarray(minute))

    def between(self, column: str, start: ArrayLike, end: ArrayLike) -> Whole:
        total = self._totals[column]
        return total[self.rows_before(end)] - total[self.rows_before(start)]

    def was_on(self, start: Whole, end: Whole) -> NDArray[np.bool_]:
        """Whether the feed ran all through each span, so that no posts means that none came."""
        stretch = np.searchsorted(self._on_from, start, side="right") - 1
        return (stretch >= 0) & (end <= self._on_until[stretch])

    def posts_by_author(self, measure: Measure, start: int, end: int) -> Whole:
        first, last = self.rows_before([start, end])
        authors = self._frame[f"{measure}_by"][int(first) : int(last)].explode().drop_nulls()
        return authors.unique_counts().to_numpy()

    def _first_of_the_feed(self) -> int:
        """Edits and wrong clocks date a few posts before the feed began. They are no history."""
        total = self._totals["posts"]
        row = int(np.searchsorted(total[:-1], total[-1] * _STRAGGLERS, side="right")) - 1
        before, after = self.minutes[row] - self.minutes[0], self.minutes[-1] - self.minutes[row]
        return row if total[row] * (after + 1) < _STRAGGLERS_PACE * total[-1] * before else 0
