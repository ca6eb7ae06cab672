"""`deadpan compact`."""

from typing import Annotated

import typer

from deadpan.cli import options
from deadpan.errors import StoreUnavailable
from deadpan.printable import counted
from deadpan.store.location import Location
from deadpan.store.upkeep import keep_up
from deadpan.terminal import say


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
    if done.versions_stay:
        say(done.versions_stay, "warning")


def last_upkeep(results: Location) -> None:
    """For the end of a run or a replay: no other may ever come to erase what is deleted."""
    try:
        done = keep_up(results, is_last=True)
        if done.posts_erased:
            say(f"Erased {counted(done.posts_erased, 'deleted post')}.")
        if done.versions_stay:
            say(done.versions_stay, "warning")
    except StoreUnavailable as error:
        say(f"{error} Deleted posts stay on the disk until `deadpan compact`.", "warning")
