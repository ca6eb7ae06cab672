"""Showing how far training or an evaluation is."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from deadpan.models.progress import Progress, Step
from deadpan.terminal import Meter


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
