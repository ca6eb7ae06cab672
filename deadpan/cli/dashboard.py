"""`deadpan dashboard`."""

from contextlib import suppress
from typing import Annotated

import typer

from deadpan.cli import options
from deadpan.dashboard.server import Dashboard
from deadpan.settings import load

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


def dashboard(
    results: options.Results, host: Host = None, port: Port = None, config: options.Config = None
) -> None:
    settings = load(config, dashboard_host=host, dashboard_port=port)
    server = Dashboard(
        results, settings.dashboard, settings.pictures, settings.api.api_token_value()
    )
    with suppress(KeyboardInterrupt):
        typer.echo(f"The dashboard is at {server.url} (Ctrl-C stops it).")
        server.serve()
