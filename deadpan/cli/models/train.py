"""`deadpan train`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from deadpan.cli import options
from deadpan.cli.models import own_posts
from deadpan.cli.models.progress import meters
from deadpan.errors import SettingsError
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.preparing import need_extra
from deadpan.printable import counted
from deadpan.settings import Settings, load
from deadpan.terminal import say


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
    chosen = load(config, device=device, model=start)
    parts = ["detector", "explainer"]
    if only not in (None, *parts):
        raise SettingsError(f"--only is detector or explainer, not {only}.")
    if data and not labels and not start:
        parts = [only] if only else parts
        _train(data, out, preset or "default", changes or [], limit, parts, chosen)
    elif labels and not (data or limit or preset or changes or only):
        _fine_tune(labels, out, chosen)
    else:
        raise SettingsError("Give either --data and its options, or --labels [--from].")


def _train(
    data: Path,
    out: Path,
    preset: str,
    changes: Sequence[str],
    limit: int | None,
    parts: Collection[str],
    settings: Settings,
) -> None:
    need_extra("Training")
    from deadpan.models.training.recipes import PRESETS

    if preset not in PRESETS:
        raise ModelError(f"There is no preset {preset}. There are: {', '.join(PRESETS)}.")
    recipe = PRESETS[preset].changed(changes)
    from deadpan.models.training import run

    with meters() as progress:
        recipe = recipe.limited(limit) if limit else recipe
        report = run.train(data, out, recipe, settings.models.device, progress, parts)
    print("On validation posts:")
    for name, value in report.figures.items():
        print(f"  {name:<34}{value:.3f}")
    if report.left_out:
        print(report.left_out)
    print(f"Use it with --model {out}. {out / 'work'} is only for resuming, and can be deleted.")


def _fine_tune(labelled: Path, out: Path, settings: Settings) -> None:
    need_extra("Training")
    start = Checkpoint.open(settings.models.model)
    posts, labels = own_posts.read(labelled, start, settings, labelled=True)
    say(f"Read {counted(len(posts), 'labelled post')}, {sum(labels):,} sarcastic.")
    from deadpan.models.training import fine_tuning

    with meters() as progress:
        figures = fine_tuning.fine_tune(start, posts, labels, out, settings.models.device, progress)
    print(f"{'On the fifth that was held out':<36}before  after")
    for name, (before, after) in figures.items():
        print(f"  {name:<34}{before:6.3f}  {after:5.3f}")
    print(f"Use it with --model {out}.")
