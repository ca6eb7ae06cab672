"""`deadpan run`: start the application on a topic, and watch it until it is time to stop."""

import threading
from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING

from deadpan.analytics.follow import following, in_background
from deadpan.errors import SettingsError
from deadpan.launch import launched, prepare_feed, say_if_replicas_stopped
from deadpan.models.checkpoint import Checkpoint
from deadpan.settings import Settings
from deadpan.streaming.errors import StreamError
from deadpan.streaming.kafka.broker import free_port
from deadpan.streaming.kafka.client import Feed
from deadpan.streaming.kafka.lag import LagMeter, Offsets, distance
from deadpan.streaming.pipeline import STOP_GRACE_SECONDS
from deadpan.streaming.results.heartbeat import Heartbeat
from deadpan.streaming.results.table import ResultTable
from deadpan.streaming.results.upkeep import HourlyUpkeep
from deadpan.terminal import Meter, describe, say, stop_request

if TYPE_CHECKING:
    from deadpan.actors.serving import Deployed

_USUAL_PORT = 8000
_LOOK_EVERY_SECONDS = 1.0


def run(settings: Settings, *, until_caught_up: bool) -> bool:
    """Returns whether it ended by catching up, rather than by being interrupted."""
    checkpoint = Checkpoint.open(settings.model)
    port = _http_port(settings)
    feed = prepare_feed(settings)
    with closing(LagMeter(feed.brokers, feed.topic, ResultTable(feed.folder))) as lag:
        start, ends = lag.measure()
        goal = ends if until_caught_up else None
        with following(feed.folder, settings, brokers=feed.brokers, say=say):
            if goal is not None and not distance(start, goal):
                say(f"{settings.out} already holds all of {feed.topic.name}.")
                return True
            name = f"deadpan-{feed.table_id}"
            with (
                launched(settings, checkpoint, name, feed, port) as running,
                stop_request() as stop,
                Heartbeat.cleared_afterwards(feed.folder),
                in_background([HourlyUpkeep(feed.folder)], say),
            ):
                if running.api_url:
                    say(f"The API is at {running.api_url}/v1/analyze")
                else:
                    say("There is no API: this cluster's Serve has no HTTP proxy on loopback.")
                say(f"Reading {feed.topic.name}. Ctrl-C stops.")
                _watch(feed, running, lag, start, goal, stop)
                if stop.is_set():
                    say("Stopping: storing what is ready.")
                tally = _ask(running, "stop", STOP_GRACE_SECONDS + 20)
    say(f"Stored in {settings.out}: {describe(tally)}." if tally is not None else "Stopped.")
    return not stop.is_set()


def _watch(
    feed: Feed,
    running: "Deployed",
    lag: LagMeter,
    start: Offsets,
    goal: Offsets | None,
    stop: threading.Event,
) -> None:
    trouble, tally = None, Counter[str]()
    with Meter(feed.topic.name, "records") as meter:
        while not stop.wait(_LOOK_EVERY_SECONDS):
            tally = _ask(running, "status", 5) or tally
            say_if_replicas_stopped(running)
            try:
                stored, ends = lag.measure()
            except StreamError as error:
                if trouble is None:
                    say(f"{error}. Waiting for it.")
                trouble = error
                Heartbeat(api_url=running.api_url, lag=None).write(feed.folder)
                continue
            if trouble:
                say("Kafka answers again.")
            trouble = None
            Heartbeat(api_url=running.api_url, lag=distance(stored, ends)).write(feed.folder)
            done, left = distance(start, stored), distance(stored, goal or ends)
            meter.update(done, done + left, f"{tally['sarcastic']:,} sarcastic")
            if goal is not None and not left:
                return


def _ask(running: "Deployed", method: str, seconds: float) -> Counter[str] | None:
    """The consumers' tally, or `None` while one is being replaced. Raises if one has failed."""
    from ray.exceptions import RayError
    from ray.serve.exceptions import RayServeException

    try:
        statuses = running.consumers.broadcast(method).results(timeout_s=seconds)
    except (RayError, RayServeException, TimeoutError):
        return None
    for status in statuses:
        if status.failure:
            raise StreamError(status.failure)
    return sum((status.tally for status in statuses), Counter())


def _http_port(settings: Settings) -> int:
    wanted = _USUAL_PORT if settings.http_port is None else settings.http_port
    if settings.ray:  # The port is the head node's, and may already be Serve's.
        return wanted or free_port()
    try:
        return free_port(wanted)
    except OSError as error:
        if settings.http_port is None:
            return free_port()
        raise SettingsError(f"Cannot serve the API on port {wanted}: {error.strerror}.") from None
