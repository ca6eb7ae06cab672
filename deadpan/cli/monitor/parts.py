"""The work of each process. It imports only what it needs, and says `ready` once it is."""

from collections import Counter
from pathlib import Path

from deadpan.records import Item, Post
from deadpan.settings import Settings
from deadpan.terminal import say, stop_request


def dashboard(settings: Settings) -> None:
    from deadpan.cli.dashboard import listening

    server = listening(settings.require("out"), settings)
    say("Listening.", ready=server.url)
    server.serve()


def kafka(folder: Path) -> None:
    from deadpan.streaming.kafka.broker import local_broker

    with local_broker(folder, say=say) as broker:
        say("Listening.", ready=broker.address)
        broker.process.wait()
        raise broker.failure()


def bridge(settings: Settings) -> None:
    from deadpan.cli.bridge import carry
    from deadpan.streaming.bridges.bluesky import Bluesky

    said = -1

    def on_progress(sent: Counter[type[Item]]) -> None:
        nonlocal said
        if said < 0:
            say("The topic exists.", ready=True)
        if sent[Post] != said:
            say("Posts so far.", matched=(said := sent[Post]))

    with stop_request() as stop:
        carry(Bluesky(settings.bridges.bluesky_url), settings, stop, on_progress)


def pipeline(settings: Settings) -> None:
    from deadpan.cli.run import run_live

    run_live(settings, until_caught_up=False)
