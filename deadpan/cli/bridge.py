"""`deadpan bridge`."""

import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from deadpan import settings
from deadpan.cli import options
from deadpan.cli.publish import describe_sent
from deadpan.models.language import detect
from deadpan.records import Item, Post
from deadpan.settings import Settings
from deadpan.streaming.bridges.bluesky import Bluesky
from deadpan.streaming.bridges.bridge import Bridge
from deadpan.streaming.bridges.connection import Platform
from deadpan.streaming.bridges.mastodon import Mastodon
from deadpan.streaming.bridges.tokens import Token
from deadpan.streaming.bridges.x import X
from deadpan.streaming.selection.selector import Selector
from deadpan.streaming.selection.settings import SelectionSettings
from deadpan.streaming.selection.watch import parse_watch
from deadpan.terminal import Meter, say, stop_request

bridge = typer.Typer(no_args_is_help=True)
CursorFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="Where to keep the bridge's place. [default: your state folder]"),
]


@bridge.command()
def bluesky(
    brokers: options.Brokers = None,
    topic: options.Topic = None,
    watch: options.Watch = None,
    bluesky_url: options.BlueskyUrl = None,
    cursor_file: CursorFile = None,
    config: options.Config = None,
) -> None:
    """Bluesky's public posts. No account is needed."""
    chosen = settings.load(**locals())
    _run(Bluesky(chosen.bridges.bluesky_url), chosen)


@bridge.command()
def mastodon(
    brokers: options.Brokers = None,
    topic: options.Topic = None,
    watch: options.Watch = None,
    mastodon_url: Annotated[str | None, Option(metavar="URL", help="The server.")] = None,
    mastodon_stream: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="public (the default), public:local, user, list:ID or '#tag'."),
    ] = None,
    mastodon_token_file: Annotated[
        Path | None, Option(metavar="FILE", help="Instead of DEADPAN_MASTODON_TOKEN.")
    ] = None,
    cursor_file: CursorFile = None,
    config: options.Config = None,
) -> None:
    """One Mastodon server's streams. Most servers ask for a user's token."""
    chosen = settings.load(**locals())
    token = Token.read("mastodon", chosen.bridges.mastodon_token_file)
    _run(Mastodon(chosen.require("mastodon_url"), chosen.bridges.mastodon_stream, token), chosen)


@bridge.command()
def x(
    brokers: options.Brokers = None,
    topic: options.Topic = None,
    watch: options.Watch = None,
    x_url: Annotated[str | None, Option(metavar="URL", help="Another address of the API.")] = None,
    x_token_file: Annotated[
        Path | None, Option(metavar="FILE", help="Instead of DEADPAN_X_TOKEN.")
    ] = None,
    cursor_file: CursorFile = None,
    config: options.Config = None,
) -> None:
    """X's filtered stream. Each watch is stored at X as a rule of your app."""
    chosen = settings.load(**locals())
    watches = [parse_watch(line) for line in chosen.selection.watch]
    _run(X(chosen.bridges.x_url, watches, Token.read("x", chosen.bridges.x_token_file)), chosen)


def _run(platform: Platform, chosen: Settings) -> None:
    with stop_request() as stop, Meter("Bridging", "posts") as meter:
        sent = carry(platform, chosen, stop, lambda sent: meter.update(sent[Post], None))
    typer.echo(f"Sent {describe_sent(sent)} to {chosen.stream.topic}.")


def carry(
    platform: Platform,
    chosen: Settings,
    stop: threading.Event,
    on_progress: Callable[[Counter[type[Item]]], None],
) -> Counter[type[Item]]:
    brokers, topic = chosen.require("brokers"), chosen.require("topic")
    # Only the watches: a period or a sample in a shared config file is meant for replays.
    selector = Selector(SelectionSettings(watch=chosen.selection.watch), detect)
    carrier = Bridge(platform, selector, say)
    return carrier.run(brokers, topic, chosen.bridges.cursor_file, stop, on_progress)
