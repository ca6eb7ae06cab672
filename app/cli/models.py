"""The commands that make and measure model folders."""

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
    preset: Annotated[
        str | None, Option(metavar="default|quick|paper", help="With --data: the recipe.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="With --data: change the recipe, as in detector.amif.reasoning_steps=2.",
        ),
    ] = None,
    only: Annotated[
        str | None, Option(metavar="detector|explainer", help="With --data: train just one.")
    ] = None,
    device: Annotated[str | None, Option(metavar="auto|cpu|cuda")] = None,
    config: options.Config = None,
) -> None:
    """Train both models, or fine-tune the detector on your labels. Resumes."""
    from deadpan import settings, tuning
    from deadpan.errors import SettingsError

    chosen = settings.load(config, device=device, model=start)
    parts = ["detector", "explainer"]
    if only not in (None, *parts):
        raise SettingsError(f"--only is detector or explainer, not {only}.")
    if data and not labels and not start:
        parts = [only] if only else parts
        tuning.train(data, out, preset or "default", changes or [], limit, parts, chosen)
    elif labels and not (data or limit or preset or changes or only):
        tuning.fine_tune(labels, out, chosen)
    else:
        raise SettingsError("Give either --data and its options, or --labels [--from].")


@commands.command()
def evaluate(
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The research data sets, to test on.")
    ] = None,
    labels: Labels = None,
    only: Annotated[
        str | None, Option(metavar="detector|explainer", help="With --data: test just one.")
    ] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=20, help="Use at most N posts of each set.")
    ] = None,
    tsne: Annotated[
        Path | None, Option(metavar="FILE", help="Plot the detector's features, as a PNG.")
    ] = None,
    as_json: options.Json = False,
    ocr: options.Ocr = None,
    model: options.Model = None,
    threshold: options.Threshold = None,
    config: options.Config = None,
) -> None:
    """Measure a model beside baselines, on the research sets or on your labels."""
    from deadpan import evaluating, settings
    from deadpan.errors import SettingsError

    if not data and not labels:
        raise SettingsError("Give --data, --labels or both.")
    if only not in (None, "detector", "explainer"):
        raise SettingsError(f"--only is detector or explainer, not {only}.")
    chosen = settings.load(config, model=model, threshold=threshold, ocr=ocr)
    evaluating.evaluate(data, labels, only, limit, tsne, chosen, as_json=as_json)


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
