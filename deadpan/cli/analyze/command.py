"""`deadpan analyze`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from deadpan import settings
from deadpan.cli import options
from deadpan.cli.analyze.verdict_text import in_words
from deadpan.errors import SettingsError
from deadpan.models.verdicts import Explain
from deadpan.records import PICTURES_FINE


def analyze(
    text: Annotated[
        str, Argument(metavar="TEXT", help="The post. May be left out for a picture.")
    ] = "",
    image: Annotated[
        list[Path] | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="Its picture. May be repeated."),
    ] = None,
    ocr: options.Ocr = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw ω, and where in the picture each word looks, as a PNG."),
    ] = None,
    as_json: options.Json = False,
    model: options.Model = None,
    threshold: options.Threshold = None,
    config: options.Config = None,
) -> None:
    if not text.strip() and not image:
        raise SettingsError("Give the post's text, a picture with --image, or both.")
    chosen = settings.load(config, model=model, threshold=threshold, ocr=ocr)

    from deadpan.analyzer import Analyzer
    from deadpan.preparing import need_extra, prepare_models

    if plot:
        need_extra("--plot")
    checkpoint = prepare_models(chosen.models)
    analyzer = Analyzer.from_settings(chosen.models)
    explain: Explain = "sarcastic" if chosen.models.explain else "none"
    [result] = analyzer.analyze([text], [image], explain)
    typer.echo(json.dumps(dataclasses.asdict(result)) if as_json else in_words(result))
    if plot:
        from deadpan.models.evaluation.attention_plot import plot_post
        from deadpan.models.text import with_picture_words

        opened = result.image_status in PICTURES_FINE
        picture = image[0].read_bytes() if image and opened else None
        plot_post(checkpoint, with_picture_words(text, result.image_text), picture, plot)
