"""What an outlet has been sent, and what it is still owed. It holds no post's text."""

from datetime import datetime

import polars as pl
from pydantic import AwareDatetime, BaseModel

from deadpan.delivery.handoff.choice import Choice

RowId = tuple[str, AwareDatetime]
"""A stored row's `key` and `processed_at`."""


class Offer(BaseModel):
    """The receiver may have the posts of this choice that were stored in this period."""

    choice: Choice
    first: AwareDatetime
    last: AwareDatetime

    @property
    def test(self) -> pl.Expr:
        return self.choice.test & pl.col("processed_at").is_between(self.first, self.last)


class Cursor(BaseModel):
    """The posts of the commits up to `version` are sent, but for `backlog` and `refused`."""

    table_id: str
    version: int
    at: AwareDatetime
    """About when that commit was made, to find our place by once the log has lost it."""
    backlog: AwareDatetime | None = None
    """Posts stored from this time until `at` are still to be sent."""
    refused: set[RowId] = set()
    """Set aside, so that one post which the receiver dislikes does not hold up the rest."""
    unexplained: set[RowId] = set()
    """Sent while their explanation was pending."""
    offers: list[Offer] = []

    @property
    def offered(self) -> pl.Expr:
        return pl.any_horizontal(False, *(offer.test for offer in self.offers)).fill_null(False)

    def wanted(self, choice: Choice) -> pl.Expr:
        """New limits withdraw nothing that was within those of its time."""
        return self.offered | choice.test.fill_null(False)

    def note_offer(self, choice: Choice, first: datetime, last: datetime) -> None:
        for offer in self.offers:
            if offer.choice == choice:
                offer.first, offer.last = min(offer.first, first), max(offer.last, last)
                return
        self.offers.append(Offer(choice=choice, first=first, last=last))


class Settled(BaseModel):
    """What needs no further message."""

    keys: set[str] = set()
    """The deleted posts that the receiver was told of, or never had."""
    withdrawals: set[RowId] = set()
    """The rows that it was sent although they are outside the limits."""
    never_sent: set[RowId] = set()
    """Within the limits, but replaced or deleted before their turn."""
