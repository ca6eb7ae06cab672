"""What an outlet has been sent, and what it is still owed. It holds no post's text."""

from datetime import datetime

import polars as pl
from pydantic import AwareDatetime, BaseModel

from deadpan.delivery.handoff.choice import Choice

RowId = tuple[str, AwareDatetime]
"""A stored row's `key` and `processed_at`."""


class Place(BaseModel):
    version: int
    """A commit."""
    at: AwareDatetime
    """About when it was made, to find our place by once the log has lost it."""


class Offer(BaseModel):
    """The receiver may have the posts of this choice that were stored in this period."""

    choice: Choice
    first: AwareDatetime
    last: AwareDatetime

    @property
    def test(self) -> pl.Expr:
        return self.choice.test & pl.col("processed_at").is_between(self.first, self.last)


class Erasure(BaseModel):
    key: str
    platform: str | None
    id: str | None
    watches: list[str] | None
    processed_at: AwareDatetime


class Cursor(Place):
    """The posts of the commits up to its own place are sent, but for `backlog` and `refused`."""

    table_id: str
    backlog: AwareDatetime | None = None
    """Posts stored from this time until `at` are still to be sent."""
    refused: set[RowId] = set()
    """Set aside, so that one post which the receiver dislikes does not hold up the rest."""
    unexplained: set[RowId] = set()
    """Sent while their explanation was pending."""
    offers: list[Offer] = []
    deletions: Place | None = None
    """The deletions up to here are sent, or in `erasures`. Release 0.1 kept no such place."""
    erasures: list[Erasure] = []

    def note_offer(self, choice: Choice, first: datetime, last: datetime) -> bool:
        """Returns whether that is news."""
        for offer in self.offers:
            if offer.choice == choice:
                before = offer.first, offer.last
                offer.first, offer.last = min(offer.first, first), max(offer.last, last)
                return before != (offer.first, offer.last)
        self.offers.append(Offer(choice=choice, first=first, last=last))
        return True
