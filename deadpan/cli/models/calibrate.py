"""`deadpan calibrate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from deadpan.cli import options
from deadpan.cli.models import own_posts
from deadpan.errors import SettingsError
from deadpan.models import thresholds
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.verdicts import Query
from deadpan.preparing import prepare_models
from deadpan.printable import counted
from deadpan.settings import Settings, load
from deadpan.terminal import Meter

_POSTS_AT_ONCE = 64


def calibrate(
    source: Annotated[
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
    if (precision is None) == (share is None):
        raise SettingsError("Give either --precision or --share.")
    settings = load(config, model=model)
    start = Checkpoint.open(settings.models.model)
    start.check_derivable(out)
    labelled = precision is not None
    posts, given = own_posts.read(source, start, settings, labelled=labelled)
    scores, labels = _scored(posts, given, start, settings)
    if precision is not None:
        threshold = thresholds.for_precision(scores, labels, precision)
    else:
        threshold = thresholds.for_share(scores, share or 0)
    threshold = max(0.0, threshold - 1e-5)  # The post that sets it stays flagged in any batch.
    calibration = start.detector.calibration
    start.derive(out, calibration.model_copy(update={"threshold": threshold}))

    print(f"On {counted(len(scores), 'scored post')}:")
    for name, cut in (("before", calibration.threshold), ("after", threshold)):
        flagged = [label for score, label in zip(scores, labels, strict=True) if score >= cut]
        line = f"  {name:<7}threshold {cut:.3f}, flags {len(flagged) / len(scores):.1%}"
        if labelled and flagged:
            line += f", precision {sum(flagged) / len(flagged):.0%}"
            line += f", finds {sum(flagged) / sum(labels):.0%}"
        print(line)
    print(f"Use it with --model {out}.")


def _scored(
    posts: list[Query], given: list[bool], start: Checkpoint, settings: Settings
) -> tuple[list[float], list[bool]]:
    prepare_models(settings.models)
    from deadpan.models.inference import Detector

    # A shortcut's score is good only for the old threshold.
    thorough = settings.models.model_copy(update={"shortcuts": False})
    detect, scores, labels = Detector(start, thorough), [], []
    with Meter("Scoring", "posts") as meter:
        for first in range(0, len(posts), _POSTS_AT_ONCE):
            meter.update(first, len(posts))
            for place, found in enumerate(detect(posts[first : first + _POSTS_AT_ONCE]), first):
                if found.result.score is not None:
                    # A marked post is flagged whatever the threshold.
                    scores.append(1.0 if found.result.marker else found.result.score)
                    labels.append(given[place])
    return scores, labels
