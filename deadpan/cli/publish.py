"""`deadpan publish`."""

from collections import Counter
from typing import Annotated

import typer
from typer import Option

from deadpan import settings
from deadpan.cli import options
from deadpan.inputs.archives import Archives
from deadpan.printable import counted
from deadpan.records import Deletion, Item, Post, Rejected
from deadpan.streaming.kafka.publish import Publisher
from deadpan.terminal import Meter, say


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
    timezone: options.Timezone = None,
    encoding: options.Encoding = None,
    schema_registry: options.SchemaRegistry = None,
    image_root: options.ImageRoot = None,
    config: options.Config = None,
) -> None:
    flags = {k: v for k, v in locals().items() if k not in ("paths", "speed", "partitions")}
    chosen = settings.load(**flags)
    archives = Archives(paths, chosen.inputs, image_root=chosen.pictures.image_root)
    publisher = Publisher(chosen.require("brokers"), chosen.require("topic"), partitions)
    with Meter("Publishing", "posts") as meter:
        sent = publisher.publish(archives, speed, lambda sent: meter.update(sent[Post], None))
    for note in archives.notes:
        say(note)
    typer.echo(f"Published {describe_sent(sent)} to {chosen.stream.topic}.")
    if publisher.pictures_left_out:
        left_out = counted(publisher.pictures_left_out, "picture")
        say(f"Left out {left_out}: missing, outside the archive's folder, or too large.")
    for reason, count in archives.skipped.items():
        say(f"Skipped {count:,} {reason}.")


def describe_sent(sent: Counter[type[Item]]) -> str:
    others = ((Deletion, "deletion"), (Rejected, "unreadable record"))
    parts = [counted(sent[kind], noun) for kind, noun in others if sent[kind]]
    return ", ".join([counted(sent[Post], "post"), *parts])
