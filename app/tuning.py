"""`deadpan train` and `deadpan calibrate`: progress on the way, and figures at the end."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from deadpan import own_posts
from deadpan.analytics.printable import counted
from deadpan.models import thresholds
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.settings import Settings
from deadpan.terminal import Meter, say

if TYPE_CHECKING:
    from deadpan.models.training.fit import Progress, Step

_POSTS_AT_ONCE = 64


def train(data: Path, out: Path, limit: int | None, settings: Settings) -> None:
    _need_training_extra()
    from deadpan.models.training import run
    from deadpan.models.training.recipes import QUICK

    with _progress() as progress:
        recipe = QUICK.limited(limit) if limit else QUICK
        figures = run.train(data, out, recipe, settings.device, progress)
    print("On validation posts:")
    for name, value in figures.items():
        print(f"  {name:<34}{value:.3f}")
    print(f"Use it with --model {out}. {out / 'work'} is only for resuming, and can be deleted.")


def fine_tune(labelled: Path, out: Path, settings: Settings) -> None:
    _need_training_extra()
    start = Checkpoint.open(settings.model)
    posts, labels = own_posts.read(labelled, start.detector.pictures, settings, labelled=True)
    say(f"Read {counted(len(posts), 'labelled post')}, {sum(labels):,} sarcastic.")
    from deadpan.models.training import fine_tuning

    with _progress() as progress:
        figures = fine_tuning.fine_tune(start, posts, labels, out, settings.device, progress)
    print(f"{'On the fifth that was held out':<36}before  after")
    for name, (before, after) in figures.items():
        print(f"  {name:<34}{before:6.3f}  {after:5.3f}")
    print(f"Use it with --model {out}.")


def calibrate(
    source: Path, out: Path, precision: float | None, share: float | None, settings: Settings
) -> None:
    start = Checkpoint.open(settings.model)
    start.check_derivable(out)
    labelled = precision is not None
    posts, given = own_posts.read(source, start.detector.pictures, settings, labelled=labelled)
    from deadpan.models.inference import Detector

    detect, scores, labels = Detector(start, settings.device), [], []
    with Meter("Scoring", "posts") as meter:
        for first in range(0, len(posts), _POSTS_AT_ONCE):
            meter.update(first, len(posts))
            for place, found in enumerate(detect(posts[first : first + _POSTS_AT_ONCE]), first):
                if found.result.score is not None:
                    # A marked post is flagged whatever the threshold.
                    scores.append(1.0 if found.result.marker else found.result.score)
                    labels.append(given[place])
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


def _need_training_extra() -> None:
    if not (find_spec("peft") and find_spec("sklearn")):
        raise ModelError("Training needs the `train` extra. In a checkout: pip install '.[train]'")


@contextmanager
def _progress() -> Iterator["Progress"]:
    """One meter for each stage in turn."""
    meters: dict[str, Meter] = {}
    with ExitStack() as current:

        def show(step: "Step") -> None:
            if step.stage not in meters:
                current.close()
                unit = "encoded" if step.loss is None else "steps"
                meters[step.stage] = current.enter_context(Meter(step.stage.title(), unit))
            note = "" if step.loss is None else f"loss {step.loss:.3f}"
            meters[step.stage].update(step.done, step.total, note)

        try:
            yield show
        except KeyboardInterrupt:
            say("Interrupted. The same command resumes from the last minute's state.")
            raise
