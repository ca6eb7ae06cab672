"""The steps that `run`, `replay` and `serve run` share on the way to a running application."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from deadpan.actors import cluster
from deadpan.actors.feed import Feed
from deadpan.actors.settings import DEPLOYMENTS
from deadpan.errors import SettingsError
from deadpan.models.checkpoint import Checkpoint
from deadpan.preparing import prepare_models
from deadpan.settings import Settings
from deadpan.store.table import ResultTable
from deadpan.streaming.kafka.topics import Subscription
from deadpan.terminal import say

if TYPE_CHECKING:
    from deadpan.actors.serving import Deployed


def subscription(settings: Settings) -> Subscription:
    settings.require("brokers")
    assert settings.kafka
    if settings.topic_pattern is None:
        names = dict.fromkeys(name.strip() for name in settings.require("topic").split(","))
        return Subscription(settings.kafka, tuple(names))
    if settings.topic:
        raise SettingsError("Give either a topic or a topic_pattern.")
    return Subscription(settings.kafka, (), settings.topic_pattern.pattern, settings.handoff_topic)


def prepare_feed(settings: Settings, *, patient: bool = False) -> Feed:
    """Find the topics, then create the table: a wrong address leaves no folder behind."""
    topics, out = subscription(settings), settings.require("out")
    topics.check()
    table = ResultTable.create(out)
    return Feed(topics, table.folder, table.id, patient)


@contextmanager
def launched(
    settings: Settings,
    checkpoint: Checkpoint,
    name: str,
    feed: Feed | None = None,
    http_port: int | None = None,
) -> Iterator["Deployed"]:
    """The application, for as long as the block lasts."""
    if settings.ray is None:
        prepare_models(settings)
    say(f"Joining Ray at {settings.ray}" if settings.ray else "Starting a private Ray cluster")
    with cluster.connected(settings.ray, _room_for_all(settings)):
        from deadpan.actors import application, serving

        say("Loading the models")
        built = application.build(settings, checkpoint, feed)
        with serving.deployed(built, name, settings, http_port) as running:
            yield running


def _room_for_all(settings: Settings) -> int | None:
    """No node will join a private cluster, so it offers what the largest fleet reserves."""
    most = sum(settings.replicas(deployment)[1] for deployment in DEPLOYMENTS)
    if settings.autoscales:
        return most * (settings.threads or 1) + 1
    return max(settings.cores, -(-(most + 1) // 4)) if most > len(DEPLOYMENTS) else None


class ReplicaNews:
    """Says when a deployment's replicas change in number."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._known: Mapping[str, int] = {}

    def __call__(self, running: Mapping[str, int]) -> None:
        for name in DEPLOYMENTS:
            before, now = self._known.get(name), running.get(name, 0)
            if before is not None and now < min(before, self._settings.replicas(name)[0]):
                say(f"A replica of the {name} stopped and is being replaced.", "warning")
            elif before is not None and now != before:
                say(f"{name} replicas: {now}.")
        self._known = running
