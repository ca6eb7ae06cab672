"""`deadpan train` and `deadpan calibrate`: progress on the way, and figures at the end."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from deadpan.cli.models import own_posts
from deadpan.models import thresholds
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.models.looking import Looker
from deadpan.models.progress import Progress, Step
from deadpan.preparing import need_extra, prepare_models
from deadpan.printable import counted
from deadpan.settings import Settings
from deadpan.terminal import Meter, say

_POSTS_AT_ONCE = 64


def train(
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


def fine_tune(labelled: Path, out: Path, settings: Settings) -> None:
    need_extra("Training")
    start = Checkpoint.open(settings.models.model)
    look = Looker(start.detector.pictures, settings.models.ocr)
    posts, labels = own_posts.read(labelled, look, settings.pictures, labelled=True)
    say(f"Read {counted(len(posts), 'labelled post')}, {sum(labels):,} sarcastic.")
    from deadpan.models.training import fine_tuning

    with meters() as progress:
        figures = fine_tuning.fine_tune(start, posts, labels, out, settings.models.device, progress)
    print(f"{'On the fifth that was held out':<36}before  after")
    for name, (before, after) in figures.items():
        print(f"  {name:<34}{before:6.3f}  {after:5.3f}")
    print(f"Use it with --model {out}.")


def calibrate(
    source: Path, out: Path, precision: float | None, share: float | None, settings: Settings
) -> None:
    start = Checkpoint.open(settings.models.model)
    start.check_derivable(out)
    labelled = precision is not None
    look = Looker(start.detector.pictures, settings.models.ocr)
    posts, given = own_posts.read(source, look, settings.pictures, labelled=labelled)
    prepare_models(settings.models)
    from deadpan.models.inference import Detector

    detect, scores, labels = Detector(start, settings.models), [], []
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


@contextmanager
def meters() -> Iterator[Progress]:
    """One meter for each stage in turn."""
    shown: dict[str, Meter] = {}
    with ExitStack() as current:

        def show(step: Step) -> None:
            if step.stage not in shown:
                current.close()
                unit = "done" if step.loss is None else "steps"
                title = step.stage[0].upper() + step.stage[1:]
                shown[step.stage] = current.enter_context(Meter(title, unit))
            note = "" if step.loss is None else f"loss {step.loss:.3f}"
            shown[step.stage].update(step.done, step.total, note)

        yield show
