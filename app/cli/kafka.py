"""The commands that provide Kafka and fill it."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from deadpan.cli import options
from deadpan.streaming.post import Deletion, Item, Post, Rejected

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
    with Meter("Publishing", "posts") as meter:
        sent = publisher.publish(archives, speed, lambda sent: meter.update(sent[Post], None))
    for note in archives.notes:
        say(note)
    typer.echo(f"Published {describe_sent(sent)} to {chosen.topic}.")
    if publisher.pictures_left_out:
        left_out = counted(publisher.pictures_left_out, "picture")
        say(f"Left out {left_out}: missing, outside the archive's folder, or too large.")
    for reason, count in archives.skipped.items():
        say(f"Skipped {count:,} {reason}.")


@commands.command()
def broker(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 9092,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep topics here. [default: your state folder]"),
    ] = None,
) -> None:
    """Run a single-node Apache Kafka on loopback until interrupted."""
    from contextlib import suppress

    from deadpan.streaming.kafka.broker import default_folder, local_broker
    from deadpan.terminal import say

    folder = data or default_folder(port)
    with suppress(KeyboardInterrupt), local_broker(folder, port, say) as running:
        typer.echo(f"Kafka is ready at {running.address}. Ctrl-C stops it.")
        say(f"Its topics are kept in {folder}.")
        running.process.wait()
        raise running.failure()


def describe_sent(sent: Counter[type[Item]]) -> str:
    from deadpan.analytics.printable import counted

    others = ((Deletion, "deletion"), (Rejected, "unreadable record"))
    parts = [counted(sent[kind], noun) for kind, noun in others if sent[kind]]
    return ", ".join([counted(sent[Post], "post"), *parts])
