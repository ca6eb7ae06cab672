"""Reading results: `report` and `dashboard`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from deadpan.cli import options

commands = typer.Typer()

Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write one self-contained page, with charts.")
]
Host = Annotated[
    str | None,
    typer.Option(
        "--dashboard-host",
        "--host",
        metavar="ADDRESS",
        help="Listen here instead of 127.0.0.1. Needs DEADPAN_DASHBOARD_TOKEN.",
    ),
]
Port = Annotated[
    int | None,
    typer.Option(
        "--dashboard-port", "--port", metavar="PORT", help="8050 by default; 0 takes a free one."
    ),
]


@commands.command()
def report(
    results: options.Results,
    html: Html = None,
    json: options.Json = False,
    since: options.Since = None,
    until: options.Until = None,
    watch: options.OneWatch = None,
    platform: options.Platform = None,
    contains: options.Contains = None,
    config: options.Config = None,
) -> None:
    """Summarise results: totals, the rate over time, hashtags and the strongest posts."""
    from deadpan.analytics.filters import Filters

    filters = Filters.parse(since, until, watch, platform, contains)
    if not html and not json:
        from deadpan.analytics.terminal import print_report

        print_report(results, filters)
        return

    from deadpan.analytics.pages.report import as_json, write_html
    from deadpan.analytics.summary import summarise
    from deadpan.settings import load
    from deadpan.streaming.results.table import check_outside
    from deadpan.streaming.results.view import raw_rows

    settings = load(config)
    if html:
        check_outside(results, html)
    summary = summarise(raw_rows(results), filters)
    if html:
        write_html(summary, results.name, html, settings)
        typer.echo(f"Wrote {html}.", err=json)
    if json:
        typer.echo(as_json(summary))


@commands.command()
def dashboard(
    results: options.Results, host: Host = None, port: Port = None, config: options.Config = None
) -> None:
    """Serve a live page of charts, posts and pipeline health, until interrupted."""
    from deadpan.analytics.dashboard.server import Dashboard
    from deadpan.settings import load

    settings = load(config, dashboard_host=host, dashboard_port=port)
    server = Dashboard(results, settings, settings, settings.api_token_value())
    with suppress(KeyboardInterrupt):
        typer.echo(f"The dashboard is at {server.url} (Ctrl-C stops it).")
        server.serve()
