"""`deadpan demo`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from deadpan.cli import options


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The results folder.")] = Path("demo-results"),
) -> None:
    from deadpan.cli.demo.run import run_demo

    if not run_demo(out):
        raise typer.Exit(options.INTERRUPTED)
