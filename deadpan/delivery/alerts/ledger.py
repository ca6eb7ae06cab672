"""The alerts that were raised, and who has yet to receive them. It holds no post's text."""

from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from deadpan.delivery.alerts.checks import AnyAlert

RETRIED_FOR = timedelta(days=1)


class Raised(BaseModel):
    id: str
    alert: AnyAlert = Field(discriminator="kind")
    owed: set[str]
    raised_at: datetime | None = None
    """Later than the alert's own time if its posts were stored late."""


class Ledger(BaseModel):
    destinations: set[str] = set()
    """Those of every process that has followed this folder: one may raise what another sends."""
    entries: list[Raised] = []

    def expire(self, now: datetime) -> set[tuple[str, str]]:
        """Drop old entries, but for each watch's last. Returns the ids and places given up on."""
        abandoned = set()
        latest = {(entry.alert.kind, entry.alert.watch): entry for entry in self.entries}
        old = [e for e in self.entries if now - (e.raised_at or e.alert.at) > RETRIED_FOR]
        for entry in old:
            abandoned |= {(entry.id, destination) for destination in entry.owed}
            entry.owed.clear()
            if entry is not latest[entry.alert.kind, entry.alert.watch]:
                self.entries.remove(entry)
        return abandoned
