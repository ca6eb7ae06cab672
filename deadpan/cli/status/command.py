"""`deadpan status`."""

import json

import typer

from deadpan.cli import options
from deadpan.cli.status.run_status import in_words, is_healthy, read_status


def status(results: options.Results, as_json: options.Json = False) -> None:
    found = read_status(results)
    typer.echo(json.dumps(found) if as_json else in_words(found))
    raise typer.Exit(0 if is_healthy(found) else 1)
