"""Putting the rules to a result table: as it stands now, or over its past."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

import polars as pl

from deadpan.analytics.filters import Filters
from deadpan.delivery.alerts.alert import Alert, Silence, alert_id
from deadpan.delivery.alerts.evidence import gather
from deadpan.delivery.alerts.ledger import Ledger
from deadpan.delivery.alerts.messages import Message
from deadpan.delivery.alerts.rules import find_silences, find_spikes, from_minute, to_minute
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.errors import StreamError
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.location import Where
from deadpan.store.table import ResultTable
from deadpan.store.view import raw_rows

_MINUTE = timedelta(minutes=1)


class Checks:
    def __init__(
        self,
        results: Where,
        settings: AlertSettings,
        say: Callable[[str], None],
        listening_since: datetime | None = None,
    ) -> None:
        """The time before `listening_since`, when a run began, is not held against the feed."""
        self.table = ResultTable(results)
        self._settings = settings
        self._say = say
        self._listening_since = listening_since
        self._window = settings.alert_window_minutes * _MINUTE
        self._baseline = settings.alert_baseline_minutes * _MINUTE
        self._lag: int | None = None
        self._warned_of_undated = False

    def due(self, now: datetime, ledger: Ledger, *, final: bool = False) -> list[Alert]:
        """The alerts to raise. A `final` check also takes in the minute that is not over yet.

        Windows end at the present and go by `created_at`, so a backlog's spikes are in none.
        """
        self.table.refresh()
        last_stored = self._last_stored()
        check = from_minute(to_minute(now))
        alerts: list[Alert] = []
        if last_stored and last_stored >= check - self._window:
            posts = Filters(since=check - self._window - self._baseline).scan(self.table.folder)
            last_check = check + _MINUTE if final else check
            raised = ledger.last_raised("spike")
            alerts += find_spikes(posts, self._settings, check, last_check, raised)
        if silence := self._silence(now, last_stored, ledger.last_raised("silence").get(None)):
            alerts.append(silence)
        return alerts

    def backtest(self, period: Filters) -> Iterator[Message]:
        """What would have been raised had each post arrived when it was written."""
        start = period.since and period.since - self._window - self._baseline
        posts = Filters(since=start, until=period.until).scan(self.table.folder)
        times = posts.select("created_at")
        last = times.max().collect().item()
        if last is None:
            raise StreamError(f"{self.table.folder} holds no dated posts from that period.")
        end = period.until or last + _MINUTE
        alerts: list[Alert] = [
            *find_spikes(posts, self._settings, period.since, end),
            *find_silences(times, self._settings, last),
        ]
        for alert in sorted(alerts, key=lambda alert: alert.at):
            if not period.since or alert.at >= period.since:
                yield self.describe(alert)

    def describe(self, alert: Alert) -> Message:
        evidence = gather(self.table.folder, alert, self._baseline)
        return Message(alert_id(self.table.id, alert), alert, evidence)

    def _last_stored(self) -> datetime | None:
        """From the log's statistics, so that an idle check opens no data file."""
        files = pl.DataFrame(self.table.delta.get_add_actions(flatten=True))
        if files.is_empty() or "post" not in files["partition.kind"]:
            return None
        posts = files.filter(pl.col("partition.kind") == "post")
        newest = posts.top_k(1, by="max.processed_at").row(0, named=True)
        if newest["null_count.created_at"] == newest["num_records"] and not self._warned_of_undated:
            self._warned_of_undated = True
            self._say(
                "Posts with no created_at cannot be told from a backlog: they raise no spike."
            )
        return newest["max.processed_at"].astimezone(UTC)

    def _silence(
        self, now: datetime, last_stored: datetime | None, last_raised: datetime | None
    ) -> Silence | None:
        beat = Heartbeat.read(self.table.folder)
        earlier_lag, self._lag = self._lag, beat.lag if beat else None
        # The watches may drop all of a backlog, and then nothing is stored while it shrinks.
        catching_up = self._lag and (earlier_lag is None or self._lag < earlier_lag)
        quiet_since = last_stored or datetime.fromtimestamp(
            self.table.delta.metadata().created_time / 1000, UTC
        )
        shortest = self._settings.alert_silence_minutes * _MINUTE
        if (
            not shortest
            or catching_up
            or (last_raised and last_raised > quiet_since)
            or now - max(quiet_since, self._listening_since or quiet_since) < shortest
        ):
            return None
        if last_stored is None:
            return Silence(since=quiet_since, at=now, lag=self._lag)
        start = last_stored - self._baseline
        arrivals = raw_rows(self.table.folder).filter(
            pl.col("kind") == "post", pl.col("day") >= start.date(), pl.col("processed_at") >= start
        )
        for silence in find_silences(arrivals.select("processed_at"), self._settings, now):
            if silence.since > last_stored:
                return Silence(since=silence.since, at=now, lag=self._lag)
        return None
