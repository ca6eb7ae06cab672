"""The commands that make model folders."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from deadpan.cli import options

commands = typer.Typer()

ModelOut = Annotated[Path, Option(metavar="DIR", help="The model folder to write.")]
Labels = Annotated[
    Path | None,
    Option(
        metavar="PATH",
        help="Posts with a label column, or a results folder with answers from the dashboard.",
    ),
]


@commands.command()
def train(
    out: ModelOut,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The research data sets, to train both models on.")
    ] = None,
    labels: Labels = None,
    start: Annotated[
        Path | None,
        Option(
            "--from",
            metavar="DIR",
            help="With --labels: the model to fine-tune. [default: shipped]",
        ),
    ] = None,
    limit: Annotated[
        int | None,
        Option(
            metavar="N", min=20, help="With --data: use at most N posts of each set, for a trial."
        ),
    ] = None,
    device: Annotated[str | None, Option(metavar="auto|cpu|cuda")] = None,
    config: options.Config = None,
) -> None:
    """Train both models, or fine-tune the detector on your labels. Resumes."""
    from deadpan import settings, tuning
    from deadpan.errors import SettingsError

    chosen = settings.load(config, device=device, model=start)
    if data and not labels and not start:
        tuning.train(data, out, limit, chosen)
    elif labels and not data and not limit:
        tuning.fine_tune(labels, out, chosen)
    else:
        raise SettingsError("Give either --data [--limit], or --labels [--from].")


@commands.command()
def calibrate(
    posts: Annotated[
        Path,
        typer.Argument(
            metavar="PATH",
            help="Your own posts: an archive, or a results folder with answers from the dashboard.",
        ),
    ],
    out: ModelOut,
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
    """Choose the threshold for your own feed."""
    from deadpan import settings, tuning
    from deadpan.errors import SettingsError

    if (precision is None) == (share is None):
        raise SettingsError("Give either --precision or --share.")
    tuning.calibrate(posts, out, precision, share, settings.load(config, model=model))
