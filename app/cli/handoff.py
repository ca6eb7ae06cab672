"""Acting on results: `alerts`, `handoff`, `export` and `forget`."""

import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from deadpan.cli import options

if TYPE_CHECKING:
    from collections.abc import Sequence

    from deadpan.analytics.follow import Job

commands = typer.Typer()

_LISTED = 10


def _say(message: str) -> None:
    from deadpan.analytics.printable import printable

    typer.echo(printable(message), err=True)


def _until_interrupted(jobs: "Sequence[Job]") -> None:
    from deadpan.analytics.follow import in_background
    from deadpan.terminal import stop_request

    with stop_request() as stop, in_background(jobs, _say):
        stop.wait()


@commands.command()
def alerts(
    results: options.Results,
    alert_slack: Annotated[
        str | None, Option(metavar="URL", help="Send alerts to this Slack incoming webhook.")
    ] = None,
    alert_webhook: Annotated[
        str | None, Option(metavar="URL", help="Send alerts here, as JSON.")
    ] = None,
    once: Annotated[bool, Option("--once", help="Check now, and stop.")] = False,
    backtest: Annotated[
        bool, Option("--backtest", help="Show what would have fired. Nothing is sent.")
    ] = False,
    since: options.Since = None,
    until: options.Until = None,
    alert_window_minutes: Annotated[
        int | None, Option(metavar="N", help="The recent period that is tested.")
    ] = None,
    alert_baseline_minutes: Annotated[
        int | None, Option(metavar="N", help="The period before it, to compare with.")
    ] = None,
    alert_p_value: Annotated[
        float | None, Option(metavar="P", help="Alert when chance is at most this likely.")
    ] = None,
    alert_min_ratio: Annotated[
        float | None, Option(metavar="X", help="The smallest rise, as a multiple of the baseline.")
    ] = None,
    alert_min_authors: Annotated[
        int | None, Option(metavar="N", help="The fewest authors of flagged posts.")
    ] = None,
    alert_cooldown_minutes: Annotated[
        int | None, Option(metavar="N", help="The pause between a watch's alerts.")
    ] = None,
    alert_silence_minutes: Annotated[
        int | None, Option(metavar="N", help="Alert after this long with no post. 0 is never.")
    ] = None,
    json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Say when sarcasm spikes in a watch, or the feed goes silent."""
    from deadpan.analytics.alerts.checks import Checks
    from deadpan.analytics.alerts.messages import Message
    from deadpan.analytics.alerts.monitor import Monitor
    from deadpan.analytics.filters import Filters
    from deadpan.analytics.printable import counted
    from deadpan.errors import SettingsError
    from deadpan.settings import load

    settings = load(
        config,
        alert_slack=alert_slack,
        alert_webhook=alert_webhook,
        alert_window_minutes=alert_window_minutes,
        alert_baseline_minutes=alert_baseline_minutes,
        alert_p_value=alert_p_value,
        alert_min_ratio=alert_min_ratio,
        alert_min_authors=alert_min_authors,
        alert_cooldown_minutes=alert_cooldown_minutes,
        alert_silence_minutes=alert_silence_minutes,
    )
    if (since or until) and not backtest:
        raise SettingsError("--since and --until go with --backtest.")
    shown: list[str] = []

    def show(message: Message) -> None:
        shown.append(message.id)
        typer.echo(message.json().decode() if json else "\n".join(message.lines()))

    if backtest:
        for message in Checks(results, settings, _say).backtest(Filters.parse(since, until)):
            show(message)
        _say(f"{counted(len(shown), 'alert')} would have fired.")
    elif once:
        with closing(Monitor(results, settings, _say, show=show)) as monitor:
            monitor.finish()
        _say(f"{counted(len(shown), 'new alert')}.")
    else:
        monitor = Monitor(results, settings, _say, show=show)
        _say(f"Checking {results} every minute. Ctrl-C stops.")
        _until_interrupted([monitor])


@commands.command()
def handoff(
    results: options.Results,
    handoff_topic: Annotated[
        str | None, Option(metavar="NAME", help="Send flagged posts to this Kafka topic.")
    ] = None,
    brokers: options.Brokers = None,
    handoff_webhook: Annotated[
        str | None, Option(metavar="URL", help="Send flagged posts here, as JSON.")
    ] = None,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="Start over with the posts stored from then on. 0s is now."),
    ] = None,
    until_caught_up: Annotated[
        bool, Option("--until-caught-up", help="Stop once all that is stored has been sent.")
    ] = False,
    config: options.Config = None,
) -> None:
    """Send flagged posts to a Kafka topic or a webhook, going on from last time."""
    from deadpan.analytics.follow import finish_all
    from deadpan.analytics.handoff.outlets import outlets
    from deadpan.analytics.handoff.relay import Relay
    from deadpan.analytics.printable import counted
    from deadpan.errors import SettingsError
    from deadpan.settings import load
    from deadpan.streaming.moments import parse_moment

    settings = load(
        config, handoff_topic=handoff_topic, handoff_webhook=handoff_webhook, brokers=brokers
    )
    start = parse_moment(since) if since else None
    relays = [Relay(results, to, _say, history=True) for to in outlets(settings, settings.kafka)]
    if not relays:
        raise SettingsError("Say where to send posts, with --handoff-topic or --handoff-webhook.")
    with ExitStack() as opened:
        for relay in relays:
            opened.enter_context(closing(relay)).open()
            if start:
                relay.rewind(start)
        if until_caught_up:
            finish_all(relays)
        else:
            _say(f"Following {results}. Ctrl-C stops.")
            opened.pop_all()  # Each relay's thread closes it.
            _until_interrupted(relays)
    for relay in relays:
        _say(f"{relay.name}: sent {counted(relay.sent, 'post')}.")


@commands.command()
def export(
    results: options.Results,
    to: Annotated[Path, Option(metavar="FILE", help="A .csv, .xlsx, .jsonl or .parquet file.")],
    since: options.Since = None,
    until: options.Until = None,
    watch: options.OneWatch = None,
    platform: options.Platform = None,
    contains: options.Contains = None,
    sarcastic: Annotated[bool, Option("--sarcastic", help="Only flagged posts.")] = False,
    pseudonymise: Annotated[
        bool, Option("--pseudonymise", help="Replace accounts and ids, and leave links out.")
    ] = False,
    ids_only: Annotated[bool, Option("--ids-only", help="Only key, platform and id.")] = False,
) -> None:
    """Write posts to a file for a spreadsheet or a script."""
    from deadpan.analytics.export.files import export_posts
    from deadpan.analytics.filters import Filters
    from deadpan.analytics.printable import counted

    filters = Filters.parse(since, until, watch, platform, contains)
    count = export_posts(
        results, to, filters, sarcastic_only=sarcastic, pseudonymous=pseudonymise, ids_only=ids_only
    )
    _say(f"Wrote {counted(count, 'post')} to {to}.")


@commands.command()
def forget(
    results: options.Results,
    author: Annotated[
        list[str] | None, Option(metavar="NAME", help="An account: its posts, now and in future.")
    ] = None,
    post: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="A post's id, key or link.")
    ] = None,
    authors: Annotated[Path | None, Option(metavar="FILE", help="A list of accounts.")] = None,
    ids: Annotated[
        Path | None, Option(metavar="FILE", help="A list of ids, keys or links.")
    ] = None,
    platform: options.Platform = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Erase posts, by author or by id, with their reposts. This cannot be undone."""
    from deadpan.analytics.forget import erasure, request
    from deadpan.analytics.forget.lists import collect
    from deadpan.analytics.printable import counted
    from deadpan.errors import SettingsError
    from deadpan.streaming.errors import StreamError

    if not (author or post or authors or ids):
        raise SettingsError("Say what to forget, with --author, --id, --authors or --ids.")
    plan = request.plan(
        results, collect("id", post, ids, platform), collect("author", author, authors, platform)
    )
    if plan.unknown:
        more = len(plan.unknown) - _LISTED
        rest = f" and {more:,} more" if more > 0 else ""
        _say(f"No stored post matches {', '.join(plan.unknown[:_LISTED])}{rest}.")
        if any(re.fullmatch(r"\d{15}00+", value) for value in plan.unknown):
            _say("A long id that ends in zeros was probably rounded by a spreadsheet.")
    posts = counted(plan.posts["key"].n_unique(), "post")
    accounts = counted(len(plan.accounts), "account")
    if dry_run:
        _say(
            f"Would erase {posts}" + (f", and hide {accounts} for good." if plan.accounts else ".")
        )
        return
    remains = erasure.forget(results, plan)
    if plan.accounts:
        _say(f"Later posts of {accounts} will be hidden as they arrive.")
    if remains:
        raise StreamError(
            f"Hid {posts}, but some are still on the disk: {'; '.join(remains[:_LISTED])}. "
            "Upkeep removes them within two days, or `deadpan compact --erase-now` does at once."
        )
    if plan.deletions:
        _say(f"Erased {posts}. Only the ids and account names stay, to keep them out.")
