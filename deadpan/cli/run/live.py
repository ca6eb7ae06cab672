"""`deadpan run`: start the application on its topics, and watch it until it is time to stop."""

import errno
import socket
import threading
from contextlib import closing
from typing import TYPE_CHECKING

from deadpan.actors.feed import Feed
from deadpan.actors.status import Cause, RunStatus
from deadpan.delivery.follow import following
from deadpan.errors import SettingsError, StreamError
from deadpan.launch import ReplicaNews, launched, prepare_feed
from deadpan.models.checkpoint import Checkpoint
from deadpan.settings import Settings
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.pending import PendingExplanations
from deadpan.streaming.kafka.lag import Lag, LagMeter, Offsets, advance
from deadpan.streaming.kafka.latest import preview
from deadpan.streaming.pipeline import STOP_GRACE_SECONDS
from deadpan.terminal import Meter, describe, say, say_waiting, stop_request

if TYPE_CHECKING:
    from deadpan.actors.serving import Deployed

_USUAL_PORT = 8000
_LOOK_EVERY_SECONDS = 2.0
_BACK: dict[Cause, str] = {
    "kafka": "Kafka answers again.",
    "store": "Results can be stored again.",
    "registry": "The Schema Registry answers again.",
    "feed": "The feed moves again.",
}


def run(settings: Settings, *, until_caught_up: bool) -> bool:
    """Returns whether it ended by catching up, rather than by being interrupted."""
    checkpoint = Checkpoint.open(settings.models.model)
    settings.api.check_exposure(settings.api.http_host)
    port = _http_port(settings)
    feed = prepare_feed(settings, patient=until_caught_up)
    with closing(LagMeter(feed.subscription, feed.open_table())) as meter:
        start = meter.measure()
    for note in preview(feed.subscription, settings.inputs, is_new=not any(start.stored.values())):
        say(note)
    alerts_and_handoff = following(
        feed.folder, settings.alerts, settings.handoff, brokers=settings.kafka, say=say
    )
    if until_caught_up and not start.total and not _explanations_wanted(feed, settings):
        with alerts_and_handoff:
            say(f"{settings.stream.out} already holds all of {feed.subscription}.")
        return True
    with (
        Heartbeat.cleared_afterwards(feed.folder),
        launched(settings, checkpoint, f"deadpan-{feed.table_id}", feed, port) as running,
        # Starting Ray forks and changes the environment, which is unsafe beside busy threads.
        alerts_and_handoff,
        stop_request() as stop,
    ):
        if running.api_url:
            say(f"The API is at {running.api_url}/v1/analyze", api=running.api_url)
        else:
            say("There is no API: this cluster's Serve has no HTTP proxy.")
        say(f"Reading {feed.subscription}. Ctrl-C stops.", ready=True)
        _watch(settings, running, start, start.ends if until_caught_up else None, stop)
        if stop.is_set():
            say("Stopping: storing what is ready.")
        status = _ask(running, "stop", STOP_GRACE_SECONDS + 25)
    say(f"Stored in {settings.stream.out}: {describe(status.tally)}." if status else "Stopped.")
    return not stop.is_set()


def _explanations_wanted(feed: Feed, settings: Settings) -> bool:
    return settings.models.explain and bool(PendingExplanations(feed.folder).next(1))


def _watch(
    settings: Settings, running: "Deployed", start: Lag, goal: Offsets | None, stop: threading.Event
) -> None:
    earlier, replica_news = RunStatus(), ReplicaNews(settings)
    done, stored = 0, start.stored
    with Meter("Reading", "records") as meter:
        while not stop.wait(_LOOK_EVERY_SECONDS):
            if (status := _ask(running, "status", 5)) is None:
                running.replicas()  # Raises if the application is gone for good.
                continue
            if status.replicas:  # A new Gateway has not counted them yet.
                replica_news(status.replicas)
            _say_changes(earlier, status)
            earlier = status
            if status.lag is None:
                continue
            done, stored = done + advance(stored, status.lag.stored), status.lag.stored
            left = status.lag.total if goal is None else status.lag.short_of(goal)
            meter.update(done, done + left, f"{status.tally['sarcastic']:,} sarcastic")
            if (
                goal is not None
                and not left
                and (status.pending == 0 or not settings.models.explain)
            ):
                return


def _say_changes(earlier: RunStatus, now: RunStatus) -> None:
    for cause in now.waiting.keys() - earlier.waiting.keys():
        say_waiting(now.waiting[cause])
    for cause in earlier.waiting.keys() - now.waiting.keys():
        if cause != "feed" or not now.waiting:  # Or only its cause has come to light.
            say(_BACK[cause])
    if now.tally["gaps"] > earlier.tally["gaps"]:
        say("Kafka's retention removed unread records. A rejected row says which.", "warning")
    if now.pending and not earlier.pending:
        say("The explainer is behind. Verdicts are stored, and their explanations will follow.")
    if now.upkeep_failure and now.upkeep_failure != earlier.upkeep_failure:
        say(now.upkeep_failure, "warning")


def _ask(running: "Deployed", method: str, seconds: float) -> RunStatus | None:
    """`None` while the Gateway is being replaced. Raises if a consumer has failed."""
    from ray.exceptions import RayError
    from ray.serve.exceptions import RayServeException

    asked = getattr(running.ingress, method).remote()
    try:
        status: RunStatus = asked.result(timeout_s=seconds)
    except (RayError, RayServeException, TimeoutError):
        asked.cancel()
        return None
    for consumer in status.consumers:
        if consumer.failure:
            raise StreamError(consumer.failure)
    return status


def _http_port(settings: Settings) -> int:
    wanted = _USUAL_PORT if settings.api.http_port is None else settings.api.http_port
    if settings.serving.ray:  # The port is the head node's, and may already be Serve's.
        return wanted or _free_port("127.0.0.1", 0)
    try:
        return _free_port(settings.api.http_host, wanted)
    except OSError as error:
        if settings.api.http_port is None and error.errno == errno.EADDRINUSE:
            return _free_port(settings.api.http_host, 0)
        where = f"{settings.api.http_host}, port {wanted}"
        raise SettingsError(f"Cannot serve the API on {where}: {error.strerror}.") from None


def _free_port(host: str, port: int) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as probe:
        return probe.getsockname()[1]
