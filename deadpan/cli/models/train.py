"""`deadpan train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from deadpan import settings
from deadpan.cli import options
from deadpan.errors import SettingsError


def train(
    out: options.ModelOut,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The research sets and real feeds, to train on.")
    ] = None,
    labels: options.Labels = None,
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
    from deadpan.cli.models import tuning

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
