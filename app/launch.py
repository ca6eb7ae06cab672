"""The steps that `run`, `replay` and `serve run` share on the way to a running application."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from deadpan.actors import cluster
from deadpan.models.checkpoint import Checkpoint
from deadpan.settings import Settings
from deadpan.streaming.kafka.client import Feed, describe_topic
from deadpan.streaming.results.table import ResultTable
from deadpan.terminal import say

if TYPE_CHECKING:
    from deadpan.actors.serving import Deployed


def prepare_feed(settings: Settings) -> Feed:
    """Find the topic, then create the table: a wrong address leaves no folder behind."""
    brokers, name, out = (settings.require(key) for key in ("brokers", "topic", "out"))
    topic = describe_topic(brokers, name)
    table = ResultTable.create(out)
    return Feed(brokers, topic, table.folder, table.id)


@contextmanager
def launched(
    settings: Settings,
    checkpoint: Checkpoint,
    name: str,
    feed: Feed | None = None,
    http_port: int | None = None,
) -> Iterator["Deployed"]:
    """The application, for as long as the block lasts."""
    if settings.ray is None:  # Here the download shows its progress; in a replica it would not.
        checkpoint.fetch_backbones(explainer=settings.explain)
    say(f"Joining Ray at {settings.ray}" if settings.ray else "Starting a private Ray cluster")
    with cluster.connected(settings.ray):
        from deadpan.actors import application, serving

        say("Loading the models")
        built = application.build(settings, checkpoint, feed)
        with serving.deployed(built, name, http_port, shared_cluster=bool(settings.ray)) as running:
            yield running


def say_if_replicas_stopped(running: "Deployed") -> None:
    for deployment in running.newly_unhealthy():
        say(f"A replica of the {deployment} stopped and is being replaced. Posts wait for it.")
