"""The commands that provide Kafka and fill it."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from deadpan.cli import options

commands = typer.Typer()


@commands.command()
def publish(
    paths: options.Paths,
    brokers: options.Brokers = None,
    topic: options.Topic = None,
    speed: Annotated[
        float | None,
        Option(metavar="N", min=0.001, help="N times the posts' own pace. [default: flat out]"),
    ] = None,
    partitions: Annotated[int, Option(min=1, help="For a topic that does not exist yet.")] = 4,
    column: options.Column = None,
    date_order: options.DateOrder = None,
    image_root: options.ImageRoot = None,
    config: options.Config = None,
) -> None:
    """Send archives into Kafka, with their local pictures."""
    from deadpan import settings
    from deadpan.analytics.printable import counted
    from deadpan.streaming.archives import Archives
    from deadpan.streaming.kafka.publish import Publisher
    from deadpan.terminal import Meter, say

    chosen = settings.load(config, brokers=brokers, topic=topic, image_root=image_root)
    archives = Archives(
        paths, columns=column or (), date_order=date_order, image_root=chosen.image_root
    )
    chosen.require("brokers")
    publisher = Publisher(chosen.require("kafka"), chosen.require("topic"), partitions)
    counts = publisher.counts
    with Meter("Publishing", "posts") as meter:
        publisher.publish(archives, speed, lambda: meter.update(counts["post"], None))
    for note in archives.notes:
        say(note)
    sent = [counted(counts["post"], "post")]
    for kind, noun in (("delete", "deletion"), ("rejected", "unreadable record")):
        sent += [counted(counts[kind], noun)] if counts[kind] else []
    typer.echo(f"Published {', '.join(sent)} to {chosen.topic}.")
    if counts["picture_failed"]:
        left_out = counted(counts["picture_failed"], "picture")
        say(f"Left out {left_out}: missing, outside the archive's folder, or too large.")
    for reason, count in archives.skipped.items():
        say(f"Skipped {count:,} {reason}.")


@commands.command()
def broker(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 9092,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep topics here. [default: they end with the broker]"),
    ] = None,
) -> None:
    """Run a single-node Apache Kafka on loopback until interrupted."""
    import tempfile
    from contextlib import suppress

    from deadpan.streaming.kafka.broker import local_broker
    from deadpan.terminal import say

    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="deadpan-kafka-") as scratch,
        local_broker(data or Path(scratch), port, say) as running,
    ):
        typer.echo(f"Kafka is ready at {running.address}. Ctrl-C stops it.")
        running.process.wait()
        raise running.failure()
