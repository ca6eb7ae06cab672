"""`deadpan annotate`."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from deadpan import settings
from deadpan.cli import options
from deadpan.delivery.annotate.files import annotate_file
from deadpan.printable import counted
from deadpan.records import Result, ToScore
from deadpan.terminal import Meter, say

if TYPE_CHECKING:
    from deadpan.analyzer import Analyzer


def annotate(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A .csv, .tsv, .xlsx, .jsonl or .parquet file.")
    ],
    to: Annotated[Path, Option(metavar="FILE", help="The copy, in the same format.")],
    column: options.Column = None,
    encoding: options.Encoding = None,
    images: options.Images = None,
    image_root: options.ImageRoot = None,
    ocr: options.Ocr = None,
    explain: options.Explain = None,
    model: options.Model = None,
    threshold: options.Threshold = None,
    config: options.Config = None,
) -> None:
    chosen = settings.load(**{k: v for k, v in locals().items() if k not in ("file", "to")})
    meter, scored = Meter("Annotating", "posts"), 0

    @cache  # Not before the file is understood, so that a slip is named at once.
    def analyzer() -> "Analyzer":
        from deadpan.analyzer import Analyzer

        return Analyzer.from_settings(chosen.models)

    def score(posts: Sequence[ToScore]) -> list[Result]:
        nonlocal scored
        wanted = chosen.models.explain
        results = analyzer().analyze_posts(
            posts, chosen.pictures, "sarcastic" if wanted else "none"
        )
        meter.update(scored := scored + len(posts), None)
        return results

    with meter:
        done = annotate_file(file, to, score, chosen.inputs, chosen.pictures.image_root, say)
    rows, sarcastic, negative = (
        done.tally.pop(name, 0) for name in ("rows", "sarcastic", "negative")
    )
    complaints = f", {negative:,} negative" if negative else ""  # Old models give no sentiment.
    say(f"Wrote {to}: {counted(rows, 'row')}, {sarcastic:,} sarcastic{complaints}.")
    say(f"The new columns are {', '.join(done.columns)}.")
    if done.tally:
        say(f"Not scored: {', '.join(f'{why} ({n:,})' for why, n in done.tally.most_common())}.")
