"""Running alerts and the hand-off beside whatever writes the results."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from typing import Protocol

from deadpan.backoff import Backoff
from deadpan.delivery.alerts.monitor import Monitor
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.delivery.handoff.choice import Choice
from deadpan.delivery.handoff.outlets import outlets
from deadpan.delivery.handoff.relay import Relay
from deadpan.delivery.handoff.settings import HandoffSettings
from deadpan.delivery.webhook import DeliveryError
from deadpan.errors import StreamError
from deadpan.printable import printable
from deadpan.store.checking import reading
from deadpan.store.files import Busy
from deadpan.store.location import Where
from deadpan.store.troubles import TroubleNote
from deadpan.streaming.kafka.settings import Brokers
from deadpan.terminal import say, stop_request

LAST_ATTEMPT_SECONDS = 20.0

_SHORTEST_REST = 1.0
_LONGEST_REST = 15.0
_REST_PER_SECOND_OF_WORK = 4
"""Once caught up, a job leaves most of a core to scoring."""


class Job(Protocol):
    name: str

    @property
    def trouble(self) -> str | None:
        """Why something is still undelivered, although `step` goes on."""

    def step(self) -> bool:
        """Do a little work, and return whether more is waiting. It is retried if it raises."""

    def finish(self) -> None:
        """Make a last attempt at all that is waiting."""

    def close(self) -> None: ...


def following(
    results: Where,
    alerts: AlertSettings,
    handoff: HandoffSettings,
    *,
    brokers: Brokers | None,
    say: Callable[[str], None],
) -> AbstractContextManager[None]:
    """Raise alerts, and hand off what is committed, while the returned block lasts.

    Unusable settings raise at once. Any later failure is only said, and retried.
    """
    choice = Choice.of(handoff)
    relays = [Relay(results, to, choice, say, history=False) for to in outlets(handoff, brokers)]
    monitor = Monitor(results, alerts, say, listening_since=datetime.now(UTC))
    for relay in relays:
        # A new cursor has to be on disk before the first commit. A failure recurs in `step`.
        with suppress(StreamError, OSError):
            relay.open()
    return in_background(results, [monitor, *relays], say)


@contextmanager
def in_background(
    results: Where, jobs: Sequence[Job], say: Callable[[str], None]
) -> Iterator[None]:
    """Each job has a thread, so a dead receiver holds up no other."""
    stop = threading.Event()
    threads = [
        threading.Thread(
            target=_keep_at, args=(results, job, stop, say), name=job.name, daemon=True
        )
        for job in jobs
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + LAST_ATTEMPT_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
            if thread.is_alive():
                say(f"{thread.name}: not finished. The rest is sent at the next start.")


def until_interrupted(results: Where, jobs: Sequence[Job]) -> None:
    with stop_request() as stop, in_background(results, jobs, say):
        stop.wait()


def finish_all(results: Where, jobs: Sequence[Job]) -> None:
    """Do all that is waiting, here and now. One job's failure does not keep the others from it."""
    failures = []
    for job in jobs:
        try:
            with reading(results):
                job.finish()
        except StreamError as error:
            failures.append(f"{job.name}: {error}")
    if failures:
        raise StreamError(" ".join(failures))


def _keep_at(results: Where, job: Job, stop: threading.Event, say: Callable[[str], None]) -> None:
    backoff = Backoff()
    note, trouble, is_waiting_its_turn = TroubleNote(results, job.name), None, False
    while not stop.is_set():
        started = time.monotonic()
        more = False
        if backoff.due:
            try:
                with reading(results):
                    more = job.step()
            except Exception as error:
                backoff.failed(error.retry_after if isinstance(error, DeliveryError) else 0)
                is_waiting_its_turn = isinstance(error, Busy)
                if _cause(error) != trouble:
                    trouble = _cause(error)
                    say(f"{job.name}: {trouble} Trying again.")
            else:
                backoff.succeeded()
                if trouble:
                    trouble = None
                    say(f"{job.name}: working again.")
        note.keep(None if trouble and is_waiting_its_turn else trouble or job.trouble)
        if more:
            continue
        rest = (time.monotonic() - started) * _REST_PER_SECOND_OF_WORK
        stop.wait(min(max(rest, _SHORTEST_REST), _LONGEST_REST))
    try:
        job.finish()
    except Exception as error:
        say(f"{job.name}: {_cause(error)}")
    finally:
        note.keep(None)
        job.close()


def _cause(error: Exception) -> str:
    known = isinstance(error, StreamError)
    return printable(str(error) if known else f"{type(error).__name__}: {error}")
