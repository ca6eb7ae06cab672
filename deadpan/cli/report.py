"""`deadpan report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from deadpan.analytics.filters import Filters
from deadpan.analytics.pages.rendering import as_html
from deadpan.analytics.periods import UNITS, UTC_ZONE, local_zone, parse_zone
from deadpan.analytics.report import as_json, read_report
from deadpan.analytics.source import Source
from deadpan.analytics.terminal import print_report
from deadpan.cli import options
from deadpan.errors import StreamError
from deadpan.settings import load
from deadpan.store.reader import TableReader

Per = Annotated[
    Literal["hour", "day", "week"] | None,
    typer.Option(help="The length of a bar over time. By default, whatever suits the period."),
]
Timezone = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="For the times shown and typed: America/New_York. "
        "This machine's by default, and UTC with --json.",
    ),
]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write one self-contained page, with charts.")
]


def report(
    results: options.Results,
    html: Html = None,
    json: options.Json = False,
    since: options.Since = None,
    until: options.Until = None,
    watch: options.WatchNames = None,
    platform: options.Platform = None,
    contains: options.Contains = None,
    per: Per = None,
    timezone: Timezone = None,
    config: options.Config = None,
) -> None:
    zone = parse_zone(timezone) if timezone else UTC_ZONE if json else local_zone()
    filters = Filters.parse(since, until, watch, platform, contains, zone)
    settings = load(config)
    source = Source(TableReader(results), settings.alerts)
    found = read_report(source, filters, zone, UNITS[per] if per else None)
    if html:
        page = as_html(found, settings.pictures)
        try:
            html.write_bytes(page)
        except OSError as error:
            raise StreamError(f"Cannot write {html}: {error.strerror}.") from None
        typer.echo(f"Wrote {html}.", err=json)
    if json:
        typer.echo(as_json(found))
    if not html and not json:
        print_report(found)
