"""`deadpan compact`."""

from typing import Annotated

import typer

from deadpan.cli import options
from deadpan.printable import counted
from deadpan.store.upkeep import keep_up


def compact(
    results: options.Results,
    erase_now: Annotated[
        bool,
        typer.Option(
            "--erase-now",
            help="Also erase unreadable records, and remove old files at once. "
            "Only when nothing is using the folder.",
        ),
    ] = False,
) -> None:
    done = keep_up(results, at_once=erase_now, is_last=True)
    typer.echo(
        f"The table went from {counted(done.files_before, 'file')} to {done.files_after:,}. "
        f"Erased {counted(done.posts_erased, 'deleted post')}."
    )
