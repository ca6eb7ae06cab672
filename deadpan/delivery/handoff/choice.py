"""Which posts are handed off."""

from typing import Self

import polars as pl
from pydantic import BaseModel

from deadpan.analytics.kinds import IS_COMPLAINT, IS_ORIGINAL, IS_SARCASTIC
from deadpan.delivery.handoff.settings import HandoffSettings


class Choice(BaseModel, frozen=True):
    """By default, every flagged post."""

    watches: tuple[str, ...] = ()
    sentiments: tuple[str, ...] = ()
    min_score: float | None = None
    complaints: bool = False

    @classmethod
    def of(cls, settings: HandoffSettings) -> Self:
        return cls(
            watches=tuple(name.lower() for name in settings.handoff_watch),
            sentiments=tuple(settings.handoff_sentiment),
            min_score=settings.handoff_min_score,
            complaints=settings.handoff_complaints,
        )

    @property
    def test(self) -> pl.Expr:
        wanted = IS_SARCASTIC
        if self.min_score is not None:
            wanted &= pl.col("score") >= self.min_score
        if self.sentiments:
            wanted &= pl.col("sentiment").is_in(self.sentiments)
        if self.complaints:
            wanted |= IS_COMPLAINT & IS_ORIGINAL
        if self.watches:
            is_chosen = pl.element().str.to_lowercase().is_in(self.watches)
            wanted &= pl.col("watches").list.eval(is_chosen).list.any()
        return wanted
