"""`deadpan evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from deadpan import settings
from deadpan.cli import options
from deadpan.errors import SettingsError


def evaluate(
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The real feeds and research sets, to test on.")
    ] = None,
    labels: options.Labels = None,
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
    from deadpan.cli.models import evaluating

    if not data and not labels:
        raise SettingsError("Give --data, --labels or both.")
    if only not in (None, "detector", "explainer"):
        raise SettingsError(f"--only is detector or explainer, not {only}.")
    chosen = settings.load(config, model=model, threshold=threshold, ocr=ocr)
    evaluating.evaluate(data, labels, only, limit, tsne, chosen, as_json=as_json)
