"""`deadpan run`: start the application on its topics, and watch it until it is time to stop."""

import errno
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from deadpan.actors.status import RunStatus
from deadpan.actors.watchdog import ClusterDied
from deadpan.cli import options
from deadpan.cli.compact import last_upkeep
from deadpan.delivery.follow import following
from deadpan.errors import SettingsError
from deadpan.launch import News, launched, prepare_feed
from deadpan.models.checkpoint import Checkpoint
from deadpan.settings import Settings, load
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.location import Location
from deadpan.store.pending import PendingExplanations
from deadpan.streaming.hosts import free_port
from deadpan.streaming.kafka.lag import Lag, LagMeter, Offsets, advance
from deadpan.streaming.kafka.latest import preview
from deadpan.streaming.kafka.topics import Subscription
from deadpan.streaming.pipeline import STOP_GRACE_SECONDS
from deadpan.terminal import Meter, describe, say, stop_request

if TYPE_CHECKING:
    from deadpan.actors.serving import Deployed

_USUAL_PORT = 8000
_LOOK_EVERY_SECONDS = 2.0


def run(
    brokers: options.Brokers = None,
    topic: options.Topics = None,
    topic_pattern: options.TopicPattern = None,
    out: options.Out = None,
    until_caught_up: Annotated[
        bool, Option("--until-caught-up", help="Stop once what the topic holds now is stored.")
    ] = False,
    watch: options.Watch = None,
    column: options.Column = None,
    date_order: options.DateOrder = None,
    timezone: options.Timezone = None,
    schema_registry: options.SchemaRegistry = None,
    http_host: Annotated[
        str | None,
        Option(metavar="HOST", help="The API's address. Beyond loopback, it needs a token."),
    ] = None,
    http_port: Annotated[
        int | None, Option(metavar="PORT", help="The API's port. [default: 8000, or a free one]")
    ] = None,
    images: options.Images = None,
    ocr: options.Ocr = None,
    explain: options.Explain = None,
    image_root: options.ImageRoot = None,
    allow_host: options.AllowHost = None,
    alert_webhook: options.AlertWebhook = None,
    alert_slack: options.AlertSlack = None,
    handoff_topic: Annotated[
        str | None, Option(metavar="NAME", help="Send flagged posts to this Kafka topic.")
    ] = None,
    handoff_webhook: options.HandoffWebhook = None,
    handoff_watch: options.HandoffWatch = None,
    handoff_sentiment: options.HandoffSentiment = None,
    handoff_min_score: options.HandoffMinScore = None,
    handoff_complaints: options.HandoffComplaints = None,
    model: options.Model = None,
    threshold: options.Threshold = None,
    ray: options.Ray = None,
    log_format: options.LogFormat = None,
    config: options.Config = None,
) -> None:
    flags = {name: value for name, value in locals().items() if name != "until_caught_up"}
    if not run_live(load(**flags), until_caught_up=until_caught_up) and until_caught_up:
        raise typer.Exit(options.INTERRUPTED)


def run_live(settings: Settings, *, until_caught_up: bool) -> bool:
    """Returns whether it ended by catching up, rather than by being interrupted."""
    checkpoint = Checkpoint.open(settings.models.model)
    settings.api.check_exposure(settings.api.http_host)
    port = _http_port(settings)
    feed = prepare_feed(settings, patient=until_caught_up)
    with closing(LagMeter(feed.subscription, feed.open_table())) as meter:
        start = meter.measure()
    tell = partial(_say_how_read, feed.subscription, settings)
    is_told = tell(is_new=not any(start.stored.values()))
    alerts_and_handoff = following(
        feed.folder, settings.alerts, settings.handoff, brokers=settings.kafka, say=say
    )
    is_done = until_caught_up and not start.total
    if is_done and not (settings.models.explain and PendingExplanations(feed.folder).next(1)):
        with alerts_and_handoff:
            say(f"{settings.stream.out} already holds all of {feed.subscription}.")
        last_upkeep(feed.folder)
        return True
    with (
        _upkeep_if_ray_dies(feed.folder),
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
        goal = start.ends if until_caught_up else None
        _watch(settings, running, start, goal, stop, None if is_told else tell)
        if stop.is_set():
            say("Stopping: storing what is ready.")
        status = running.ask("stop", STOP_GRACE_SECONDS + 25)
    last_upkeep(feed.folder)
    say(f"Stored in {settings.stream.out}: {describe(status.tally)}." if status else "Stopped.")
    return not stop.is_set()


@contextmanager
def _upkeep_if_ray_dies(results: Location) -> Iterator[None]:
    """It does when a service manager stops the run by signalling all of its processes."""
    try:
        yield
    except ClusterDied:
        last_upkeep(results)
        raise


def _say_how_read(subscription: Subscription, settings: Settings, is_new: bool = False) -> bool:
    for note in (notes := preview(subscription, settings.inputs, is_new=is_new)):
        say(note)
    return bool(notes)


def _watch(
    settings: Settings,
    running: "Deployed",
    start: Lag,
    goal: Offsets | None,
    stop: threading.Event,
    on_first_records: Callable[[], object] | None,
) -> None:
    earlier, news, done, stored = RunStatus(), News(settings), 0, start.stored
    with Meter("Reading", "records") as meter:
        while not stop.wait(_LOOK_EVERY_SECONDS):
            if (status := running.ask("status", 5)) is None:
                running.replicas()  # Raises if the application is gone for good.
                continue
            if status.replicas:  # A new Gateway has not counted them yet.
                news(status.replicas, status.waiting)
            _say_changes(earlier, status)
            earlier = status
            if status.lag is None:
                continue
            done, stored = done + advance(stored, status.lag.stored), status.lag.stored
            if done and on_first_records:
                on_first_records()
                on_first_records = None
            left = status.lag.total if goal is None else status.lag.short_of(goal)
            meter.update(done, done + left, f"{status.tally['sarcastic']:,} sarcastic")
            all_explained = status.pending == 0 or not settings.models.explain
            if goal is not None and not left and all_explained:
                return


def _say_changes(earlier: RunStatus, now: RunStatus) -> None:
    if now.tally["gaps"] > earlier.tally["gaps"]:
        say("Kafka's retention removed unread records. A rejected row says which.", "warning")
    if now.pending and not earlier.pending:
        say("The explainer is behind. Verdicts are stored, and their explanations will follow.")
    if now.upkeep_failure and now.upkeep_failure != earlier.upkeep_failure:
        say(now.upkeep_failure, "warning")


def _http_port(settings: Settings) -> int:
    wanted = _USUAL_PORT if settings.api.http_port is None else settings.api.http_port
    if settings.serving.ray:  # The port is the head node's, and may already be Serve's.
        return wanted or free_port()
    try:
        return free_port(wanted, settings.api.http_host)
    except OSError as error:
        if settings.api.http_port is None and error.errno == errno.EADDRINUSE:
            return free_port(0, settings.api.http_host)
        where = f"{settings.api.http_host}, port {wanted}"
        raise SettingsError(f"Cannot serve the API on {where}: {error.strerror}.") from None
