"""Putting every rule to a result table: as it stands now, or over its past."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

import polars as pl

from deadpan.analytics.periods import MINUTE
from deadpan.delivery.alerts.alert import Alert
from deadpan.delivery.alerts.messages import Message
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.delivery.alerts.silence import Silence, SilenceRule
from deadpan.delivery.alerts.spike import Spike, SpikeRule
from deadpan.errors import StreamError
from deadpan.store.location import Where
from deadpan.store.reader import TableReader
from deadpan.store.view import current_posts

AnyAlert = Spike | Silence
RULES = (SpikeRule, SilenceRule)
"""A new kind of alert is a module with its `Alert` and `Rule`, named here."""

_CLOCK_LEAD = timedelta(days=1)
_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)


class Checks:
    def __init__(
        self,
        results: Where,
        settings: AlertSettings,
        say: Callable[[str], None],
        listening_since: datetime | None = None,
    ) -> None:
        self.table = TableReader(results)
        self._dashboard_url = str(settings.alert_dashboard_url)
        self._rules = [rule(self.table, settings, say, listening_since) for rule in RULES]

    def due(self, now: datetime, raised: Sequence[Alert], *, final: bool) -> list[Alert]:
        self.table.refresh()
        return [alert for rule in self._rules for alert in rule.due(now, raised, final=final)]

    def backtest(self, since: datetime | None, until: datetime | None) -> Iterator[Message]:
        since, written = since and max(since, _EARLIEST), pl.col("created_at")
        believable = written.is_between(_EARLIEST, pl.col("processed_at") + _CLOCK_LEAD)
        times = current_posts(self.table, since).filter(believable).select(written)
        first, last = times.select(first=written.min(), last=written.max()).collect().row(0)
        if first is None or (until and until <= first):
            raise StreamError(f"{self.table.folder} holds no dated posts from that period.")
        end = min(until, last + MINUTE) if until else last + MINUTE
        alerts = [alert for rule in self._rules for alert in rule.backtest(since, end)]
        for alert in sorted(alerts, key=lambda alert: alert.at):
            if not since or alert.at >= since:
                yield self.describe(alert)

    def describe(self, alert: Alert) -> Message:
        link = alert.link(self._dashboard_url)
        return Message(alert.id_in(self.table), alert, alert.evidence(self.table), link)
