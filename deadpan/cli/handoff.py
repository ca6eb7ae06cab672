"""`deadpan handoff`."""

from contextlib import ExitStack, closing
from typing import Annotated

from typer import Option

from deadpan.analytics.filters import Filters
from deadpan.cli import options
from deadpan.delivery.follow import finish_all, until_interrupted
from deadpan.delivery.handoff.choice import Choice
from deadpan.delivery.handoff.outlets import outlets
from deadpan.delivery.handoff.relay import Relay
from deadpan.errors import SettingsError
from deadpan.moments import parse_moment
from deadpan.printable import counted
from deadpan.settings import load
from deadpan.terminal import say

_NO_SETTINGS = ("results", "since", "until_caught_up")


def handoff(
    results: options.Results,
    handoff_topic: Annotated[
        str | None, Option(metavar="NAME", help="Send flagged posts to this Kafka topic.")
    ] = None,
    brokers: options.Brokers = None,
    handoff_webhook: options.HandoffWebhook = None,
    handoff_watch: options.HandoffWatch = None,
    handoff_sentiment: options.HandoffSentiment = None,
    handoff_min_score: options.HandoffMinScore = None,
    handoff_complaints: options.HandoffComplaints = None,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="Start over with the posts stored from then on. 0s is now."),
    ] = None,
    until_caught_up: Annotated[
        bool, Option("--until-caught-up", help="Stop once all that is stored has been sent.")
    ] = False,
    config: options.Config = None,
) -> None:
    settings = load(**{name: value for name, value in locals().items() if name not in _NO_SETTINGS})
    if not settings.selection.watch:  # Or the names were checked against those.
        Filters(watches=tuple(settings.handoff.handoff_watch)).checked(results)
    choice = Choice.of(settings.handoff)
    start = parse_moment(since) if since else None
    relays = [
        Relay(results, to, choice, say, history=True)
        for to in outlets(settings.handoff, settings.kafka)
    ]
    if not relays:
        raise SettingsError("Say where to send posts, with --handoff-topic or --handoff-webhook.")
    with ExitStack() as opened:
        for relay in relays:
            opened.enter_context(closing(relay)).open()
            if start:
                relay.rewind(start)
        if until_caught_up:
            finish_all(results, relays)
        else:
            say(f"Following {results}. Ctrl-C stops.")
            opened.pop_all()  # Each relay's thread closes it.
            until_interrupted(results, relays)
    for relay in relays:
        erasures = f" and {counted(relay.sent_erasures, 'erasure')}" if relay.sent_erasures else ""
        say(f"{relay.name}: sent {counted(relay.sent, 'post')}{erasures}.")
