"""`deadpan export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from deadpan.analytics.filters import Filters
from deadpan.cli import options
from deadpan.delivery.export.files import export_posts
from deadpan.printable import counted
from deadpan.terminal import say


def export(
    results: options.Results,
    to: Annotated[Path, Option(metavar="FILE", help="A .csv, .xlsx, .jsonl or .parquet file.")],
    since: options.Since = None,
    until: options.Until = None,
    watch: options.WatchNames = None,
    platform: options.Platform = None,
    contains: options.Contains = None,
    sarcastic: Annotated[bool, Option("--sarcastic", help="Only flagged posts.")] = False,
    complaints: Annotated[bool, Option("--complaints", help="Only negative posts.")] = False,
    pseudonymise: Annotated[
        bool, Option("--pseudonymise", help="Replace accounts and ids, and leave links out.")
    ] = False,
    ids_only: Annotated[bool, Option("--ids-only", help="Only key, platform and id.")] = False,
) -> None:
    filters = Filters.parse(since, until, watch, platform, contains).checked(results)
    count = export_posts(
        results,
        to,
        filters,
        sarcastic_only=sarcastic,
        complaints_only=complaints,
        pseudonymous=pseudonymise,
        ids_only=ids_only,
    )
    say(f"Wrote {counted(count, 'post')} to {to}.")
