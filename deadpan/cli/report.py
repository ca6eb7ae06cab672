"""`deadpan report`."""

from pathlib import Path
from typing import Annotated

import typer

from deadpan.analytics.filters import Filters
from deadpan.analytics.pages.report import as_json, write_html
from deadpan.analytics.summary import summarise
from deadpan.analytics.terminal import print_report
from deadpan.cli import options
from deadpan.settings import load
from deadpan.store.table import check_outside
from deadpan.store.view import raw_rows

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
    config: options.Config = None,
) -> None:
    filters = Filters.parse(since, until, watch, platform, contains)
    if not html and not json:
        print_report(results, filters)
        return

    settings = load(config)
    if html:
        check_outside(results, html)
    summary = summarise(raw_rows(results), filters)
    if html:
        write_html(summary, results.name, html, settings.pictures)
        typer.echo(f"Wrote {html}.", err=json)
    if json:
        typer.echo(as_json(summary))
