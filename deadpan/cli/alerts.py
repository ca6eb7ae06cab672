"""`deadpan alerts`."""

from contextlib import closing
from typing import Annotated

import typer
from typer import Option

from deadpan.analytics.filters import Filters
from deadpan.cli import options
from deadpan.delivery.alerts.checks import Checks
from deadpan.delivery.alerts.messages import Message
from deadpan.delivery.alerts.monitor import Monitor
from deadpan.delivery.follow import until_interrupted
from deadpan.errors import SettingsError
from deadpan.printable import counted
from deadpan.settings import load
from deadpan.terminal import say


def alerts(
    results: options.Results,
    alert_slack: options.AlertSlack = None,
    alert_webhook: options.AlertWebhook = None,
    alert_dashboard_url: Annotated[
        str | None, Option(metavar="URL", help="The dashboard's address, for alerts to link to.")
    ] = None,
    once: Annotated[bool, Option("--once", help="Check now, and stop.")] = False,
    backtest: Annotated[
        bool, Option("--backtest", help="Show what would have fired. Nothing is sent.")
    ] = False,
    since: options.Since = None,
    until: options.Until = None,
    alert_window_minutes: Annotated[
        int | None, Option(metavar="N", help="The shortest period that is tested.")
    ] = None,
    alert_baseline_minutes: Annotated[
        int | None, Option(metavar="N", help="On a watch's first day, the period to compare with.")
    ] = None,
    alert_p_value: Annotated[
        float | None, Option(metavar="P", help="Alert when chance is at most this likely.")
    ] = None,
    alert_min_ratio: Annotated[
        float | None, Option(metavar="X", help="The smallest rise, as a multiple of the usual.")
    ] = None,
    alert_min_authors: Annotated[
        int | None, Option(metavar="N", help="The fewest authors of the counted posts.")
    ] = None,
    alert_cooldown_minutes: Annotated[
        int | None, Option(metavar="N", help="The calm that ends a spike.")
    ] = None,
    alert_silence_minutes: Annotated[
        int | None, Option(metavar="N", help="Alert after this long with no post. 0 is never.")
    ] = None,
    json: options.Json = False,
    config: options.Config = None,
) -> None:
    flags = {name: value for name, value in locals().items() if name.startswith("alert_")}
    settings = load(config, **flags)
    if (since or until) and not backtest:
        raise SettingsError("--since and --until go with --backtest.")
    shown: list[str] = []

    def show(message: Message) -> None:
        shown.append(message.id)
        typer.echo(message.json().decode() if json else "\n".join(message.lines()))

    if backtest:
        period = Filters.parse(since, until)
        for message in Checks(results, settings.alerts, say).backtest(period.since, period.until):
            show(message)
        say(f"{counted(len(shown), 'alert')} would have fired.")
    elif once:
        with closing(Monitor(results, settings.alerts, say, show=show)) as monitor:
            monitor.finish()
        say(f"{counted(len(shown), 'new alert')}.")
    else:
        monitor = Monitor(results, settings.alerts, say, show=show)
        say(f"Checking {results} every minute. Ctrl-C stops.")
        until_interrupted(results, [monitor])
