"""`deadpan repair`."""

import typer

from deadpan.cli import options
from deadpan.printable import counted
from deadpan.store import repair as repairing

_LISTED = 20
_ROWS = {"post": "post", "delete": "deletion", "rejected": "rejected record"}


def repair(results: options.Results) -> None:
    done = repairing.repair(results)
    if not done.damaged:
        typer.echo(f"Nothing in {results} is damaged.")
        return
    typer.echo(f"Mended {results}, which had {counted(len(done.damaged), 'damaged file')}.")
    if not done.losses:
        typer.echo("Nothing was lost.")
        return
    for loss in done.losses[:_LISTED]:
        what = counted(loss.rows or 0, _ROWS[loss.kind]) if loss.kind else "one commit"
        since = f"{loss.since:%Y-%m-%d %H:%M:%S}" if loss.since.year > 1970 else "the start"
        typer.echo(
            f"Lost with {loss.name}: {what}, "
            f"stored between {since} and {loss.until:%Y-%m-%d %H:%M:%S} UTC."
        )
    if more := done.losses[_LISTED:]:
        typer.echo(f"And likewise with {counted(len(more), 'more file')}.")
    if done.found_again:
        back = counted(done.found_again, "row")
        typer.echo(f"Got {back} of that back from whole files that the folder still held.")
    typer.echo(
        "`deadpan run` reads lost records again if Kafka still holds them. "
        "For archives, repeat the same `deadpan replay`."
    )
    if any(loss.kind in (None, "delete") for loss in done.losses):
        typer.echo("Deleted posts may show until then. Repeat any `deadpan forget` of that time.")
