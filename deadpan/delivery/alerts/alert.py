"""What every kind of alert has, and what every kind's rule does."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import datetime

from pydantic import BaseModel

from deadpan.delivery.alerts.evidence import Evidence
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.store.reader import TableReader


class Alert(BaseModel, ABC, frozen=True):
    """Its fields are stored in the ledger and sent to the webhook, so they hold no post's text."""

    kind: str
    watch: str | None = None
    since: datetime
    at: datetime

    @abstractmethod
    def headline(self) -> str: ...

    def details(self) -> list[str]:
        return []

    def evidence(self, table: TableReader) -> Evidence:
        return Evidence()

    def link(self, dashboard_url: str) -> str:
        return dashboard_url

    def id_in(self, table: TableReader) -> str:
        """The same for every attempt at delivery, and in a backtest that finds the same window."""
        identity = repr((table.id, self.kind, self.watch, int(self.since.timestamp())))
        return hashlib.sha256(identity.encode()).hexdigest()[:16]


class Rule(ABC):
    def __init__(
        self,
        table: TableReader,
        settings: AlertSettings,
        say: Callable[[str], None],
        listening_since: datetime | None,
    ) -> None:
        """The time before `listening_since`, when a run began, is not held against the feed."""
        self.table, self.settings = table, settings
        self.say, self.listening_since = say, listening_since

    @abstractmethod
    def due(self, now: datetime, raised: Sequence[Alert], *, final: bool) -> Sequence[Alert]:
        """What is new at `now`, given the alerts of all kinds that were `raised` lately.

        No check follows a `final` one.
        """

    @abstractmethod
    def backtest(self, since: datetime | None, until: datetime) -> Sequence[Alert]:
        """What would have been raised had each post arrived when it was written."""
