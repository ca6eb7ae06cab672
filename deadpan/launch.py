"""The steps that `run`, `replay` and `serve run` share on the way to a running application."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from deadpan.actors import cluster
from deadpan.actors.feed import Feed
from deadpan.actors.settings import DEPLOYMENTS
from deadpan.actors.status import Cause, Waiting
from deadpan.errors import SettingsError
from deadpan.models.checkpoint import Checkpoint
from deadpan.preparing import prepare_models
from deadpan.settings import Settings
from deadpan.store.table import ResultTable
from deadpan.streaming.kafka.topics import Subscription
from deadpan.terminal import say, say_waiting

if TYPE_CHECKING:
    from deadpan.actors.serving import Deployed

_BACK: dict[Cause, str] = {
    "kafka": "Kafka answers again.",
    "store": "Results can be stored again.",
    "registry": "The Schema Registry answers again.",
    "feed": "The feed moves again.",
}


def subscription(settings: Settings) -> Subscription:
    brokers = settings.require("brokers")
    if (pattern := settings.stream.topic_pattern) is None:
        names = dict.fromkeys(name.strip() for name in settings.require("topic").split(","))
        return Subscription(brokers, tuple(names))
    if settings.stream.topic:
        raise SettingsError("Give either a topic or a topic_pattern.")
    return Subscription(brokers, (), pattern.pattern, settings.handoff.handoff_topic)


def prepare_feed(settings: Settings, *, patient: bool = False) -> Feed:
    """Find the topics, then create the table: a wrong address leaves no folder behind."""
    topics, out = subscription(settings), settings.require("out")
    for name in ("since", "until"):
        if settings[name] is not None:
            raise SettingsError(f"{name} is for `deadpan replay`. A live run has no period.")
    topics.check()
    table = ResultTable.create(out)
    return Feed(topics, table.folder, table.id, patient)


@contextmanager
def launched(
    settings: Settings, model: Checkpoint, name: str, feed: Feed | None, http_port: int | None
) -> Iterator["Deployed"]:
    """The application, for as long as the block lasts."""
    if (address := settings.serving.ray) is None:
        prepare_models(settings.models)
    say(f"Joining Ray at {address}" if address else "Starting a private Ray cluster")
    with cluster.connected(address, _room_for_all(settings)):
        from deadpan.actors.serving import deployed

        say("Loading the models")
        with deployed(settings.pipeline, model, name, feed, http_port) as running:
            yield running


def _room_for_all(settings: Settings) -> int | None:
    """No node will join a private cluster, so it offers what the largest fleet reserves."""
    most = sum(settings.serving.replicas(deployment)[1] for deployment in DEPLOYMENTS)
    if settings.serving.autoscales:
        return most * (settings.models.threads or 1) + 1
    return max(settings.models.cores, -(-(most + 1) // 4)) if most > len(DEPLOYMENTS) else None


class News:
    """Says when replicas change in number, and when a wait begins or ends."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._known: Mapping[str, int] = {}
        self._waiting: Waiting = {}

    def __call__(self, running: Mapping[str, int], waiting: Waiting) -> None:
        for name in DEPLOYMENTS:
            before, now = self._known.get(name), running.get(name, 0)
            if before is not None and now < min(before, self._settings.serving.replicas(name)[0]):
                say(f"A replica of the {name} stopped and is being replaced.", "warning")
            elif before is not None and now != before:
                say(f"{name} replicas: {now}.")
        for cause in waiting.keys() - self._waiting.keys():
            say_waiting(waiting[cause])
        for cause in self._waiting.keys() - waiting.keys():
            if cause != "feed" or not waiting:  # Or only its cause has come to light.
                say(_BACK[cause])
        self._known, self._waiting = running, waiting
