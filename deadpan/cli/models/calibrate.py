"""`deadpan calibrate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from deadpan import settings
from deadpan.cli import options
from deadpan.errors import SettingsError


def calibrate(
    posts: Annotated[
        Path,
        typer.Argument(
            metavar="PATH",
            help="Your own posts: an archive, or a results folder with answers from the dashboard.",
        ),
    ],
    out: options.ModelOut,
    precision: Annotated[
        float | None,
        Option(min=0, max=1, help="The share of flags that should be right. Needs labels."),
    ] = None,
    share: Annotated[
        float | None, Option(min=0, max=1, help="The share of posts to flag. Needs no labels.")
    ] = None,
    model: options.Model = None,
    config: options.Config = None,
) -> None:
    from deadpan.cli.models import tuning

    if (precision is None) == (share is None):
        raise SettingsError("Give either --precision or --share.")
    tuning.calibrate(posts, out, precision, share, settings.load(config, model=model))
