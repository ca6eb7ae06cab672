"""The alerts that were raised, and who has yet to receive them. It holds no post's text."""

from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from deadpan.delivery.alerts.alert import Alert

RETRIED_FOR = timedelta(days=1)


class Entry(BaseModel):
    id: str
    alert: Alert = Field(discriminator="kind")
    owed: set[str]


class Ledger(BaseModel):
    destinations: set[str] = set()
    """Those of every process that has followed this folder: one may raise what another sends."""
    entries: list[Entry] = []

    def last_raised(self, kind: str) -> dict[str | None, datetime]:
        return {e.alert.watch: e.alert.at for e in self.entries if e.alert.kind == kind}

    def expire(self, now: datetime) -> set[tuple[str, str]]:
        """Drop old entries, but for each watch's last. Returns the ids and places given up on."""
        abandoned = set()
        latest = {(entry.alert.kind, entry.alert.watch): entry for entry in self.entries}
        old = [entry for entry in self.entries if now - entry.alert.at > RETRIED_FOR]
        for entry in old:
            abandoned |= {(entry.id, destination) for destination in entry.owed}
            entry.owed.clear()
            if entry is not latest[entry.alert.kind, entry.alert.watch]:
                self.entries.remove(entry)
        return abandoned
