"""Checking once a minute, and getting each alert to its destinations.

An alert is on disk before it is sent, and is marked once it is received. So it survives a
restart, and is repeated, under the same id, only if the process dies between the two.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from deadpan.analytics.spikes.tally import to_minute
from deadpan.backoff import Backoff
from deadpan.delivery.alerts.checks import Checks
from deadpan.delivery.alerts.ledger import Ledger, Raised
from deadpan.delivery.alerts.messages import Message
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.delivery.state import StateFile
from deadpan.delivery.webhook import DeliveryError, Refused, Webhook
from deadpan.errors import StreamError
from deadpan.store.files import Busy
from deadpan.store.location import Where


@dataclass
class _Destination:
    webhook: Webhook
    render: Callable[[Message], bytes]
    backoff: Backoff = field(default_factory=Backoff)
    trouble: str | None = None
    """Why an alert is still owed."""


class Monitor:
    name = "Alerts"

    def __init__(
        self,
        results: Where,
        settings: AlertSettings,
        say: Callable[[str], None],
        *,
        show: Callable[[Message], None] | None = None,
        listening_since: datetime | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        """Each new alert is given to `show`, or else put in words for `say`."""
        self._checks = Checks(results, settings, say, listening_since)
        self._file = StateFile(results, "alerts", Ledger)
        self._say = say
        self._show = show or self._say_lines
        self._clock = clock
        self._checked: int | None = None
        self._seen: set[str] | None = None
        self._destinations = {
            key: _Destination(Webhook(name, url), render)
            for key, name, url, render in (
                ("slack", "Slack", settings.alert_slack, Message.slack),
                ("webhook", "the alert webhook", settings.alert_webhook, Message.json),
            )
            if url
        }

    @property
    def trouble(self) -> str | None:
        return " ".join(to.trouble for to in self._destinations.values() if to.trouble) or None

    def step(self) -> bool:
        now = self._clock()
        retry = any(to.trouble and to.backoff.due for to in self._destinations.values())
        if retry or to_minute(now) != self._checked:
            with suppress(Busy):  # Another monitor is at work on the ledger, and soon done.
                self._work(now, final=False)
        return False

    def finish(self) -> None:
        """Check now, and try once to send whatever is owed. Raises if something still is."""
        self._work(self._clock(), final=True)
        if self.trouble:
            raise StreamError(f"{self.trouble} The alert is kept for the next start.")

    def close(self) -> None:
        for destination in self._destinations.values():
            destination.webhook.close()

    def _work(self, now: datetime, *, final: bool) -> None:
        with self._file.locked():
            ledger = self._file.read() or Ledger()
            if self._seen is None:
                self._seen = {entry.id for entry in ledger.entries}
            if final or to_minute(now) != self._checked:
                self._record(ledger, now, final=final)
                self._checked = to_minute(now)
            for entry in ledger.entries:
                if entry.id not in self._seen:
                    self._show(self._checks.describe(entry.alert))
                    self._seen.add(entry.id)
            for key, destination in self._destinations.items():
                if final or destination.backoff.due:
                    self._deliver(ledger, key, destination, quietly=final)

    def _record(self, ledger: Ledger, now: datetime, *, final: bool) -> None:
        before = ledger.model_copy(deep=True)
        ledger.destinations.update(self._destinations)
        for alert in self._checks.due(now, [e.alert for e in ledger.entries], final=final):
            entry = {"id": alert.id_in(self._checks.table), "alert": alert, "raised_at": now}
            ledger.entries.append(Raised.model_validate(entry | {"owed": ledger.destinations}))
        for identity, key in ledger.expire(now):
            if destination := self._destinations.get(key):
                self._say(f"Gave up on alert {identity}: {destination.webhook.name} never took it.")
        if ledger != before:
            self._file.write(ledger)

    def _deliver(self, ledger: Ledger, key: str, to: _Destination, *, quietly: bool) -> None:
        failure: DeliveryError | None = None
        for entry in ledger.entries:
            if key not in entry.owed:
                continue
            try:
                to.webhook.post(to.render(self._checks.describe(entry.alert)))
            except Refused as error:  # The next alert may fare better.
                failure = error
            except DeliveryError as error:
                failure = error
                break
            else:
                entry.owed.remove(key)
                self._file.write(ledger)
        if failure is None:
            to.backoff.succeeded()
        else:
            to.backoff.failed(failure.retry_after)
            if str(failure) != to.trouble and not quietly:
                self._say(f"{failure} The alert will be sent again.")
        to.trouble = str(failure) if failure else None

    def _say_lines(self, message: Message) -> None:
        for line in message.lines():
            self._say(line)
