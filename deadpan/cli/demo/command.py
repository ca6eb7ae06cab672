"""`deadpan demo`: the real broker, deployments and report, on the invented posts."""

import shlex
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from shutil import which
from typing import Annotated

from typer import Exit, Option

from deadpan.analytics.filters import Filters
from deadpan.analytics.periods import local_zone
from deadpan.analytics.report import read_report
from deadpan.analytics.source import Source
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.analytics.terminal import print_report
from deadpan.cli import options
from deadpan.cli.demo.posts import write_archive
from deadpan.cli.replay import replay_files
from deadpan.cli.run import run_live
from deadpan.inputs.archives import Archives
from deadpan.settings import Settings
from deadpan.store.location import Location
from deadpan.store.reader import TableReader
from deadpan.streaming.kafka.broker import local_broker
from deadpan.streaming.kafka.jars import KafkaUnavailable
from deadpan.streaming.kafka.publish import Publisher
from deadpan.terminal import say

_TOPIC = "demo-posts"


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The results folder.")] = Path("demo-results"),
) -> None:
    """The user's own settings play no part in it."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="deadpan-demo-")))
        files = [write_archive(scratch)]
        try:
            say("Starting Kafka")
            broker = stack.enter_context(local_broker(scratch / "kafka", say=say))
        except KafkaUnavailable as missing:
            say(f"{missing} Replaying the posts from a file instead.")
            finished = replay_files(files, Settings.of(out=Location(out)))
        else:
            Publisher(broker.address, _TOPIC, partitions=2).publish(Archives(files))
            settings = Settings.of(brokers=broker.address, topic=_TOPIC, out=Location(out))
            finished = run_live(settings, until_caught_up=True)
    if not finished:
        raise Exit(options.INTERRUPTED)
    print_report(read_report(Source(TableReader(out), SpikeSettings()), Filters(), local_zone()))
    command = "deadpan" if which("deadpan") or not sys.argv[0].endswith("deadpan") else sys.argv[0]
    print(f"\nSee the same posts in your browser: {shlex.join([command, 'dashboard', str(out)])}")
