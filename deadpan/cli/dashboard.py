"""`deadpan dashboard`."""

from contextlib import suppress

import typer

from deadpan.cli import options
from deadpan.dashboard.server import Dashboard
from deadpan.settings import Settings, load
from deadpan.store.location import Location


def dashboard(
    results: options.Results,
    host: options.DashboardHost = None,
    port: options.DashboardPort = None,
    config: options.Config = None,
) -> None:
    server = listening(results, load(config, dashboard_host=host, dashboard_port=port))
    with suppress(KeyboardInterrupt):
        typer.echo(f"The dashboard is at {server.url} (Ctrl-C stops it).")
        server.serve()


def listening(results: Location, settings: Settings) -> Dashboard:
    api_token = settings.api.api_token_value()
    return Dashboard(results, settings.dashboard, settings.pictures, api_token, settings.alerts)
