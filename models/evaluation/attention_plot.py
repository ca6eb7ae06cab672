"""One post's ω, and where in its picture each word looks (equation 9)."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from deadpan.models import pixels
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.engines.networks import load_detector
from deadpan.models.picture_encoder import PictureEncoder

_MOST_WORDS = 11
_COLUMNS = 4
_SIDE = 448


@torch.inference_mode()
def plot_post(checkpoint: Checkpoint, text: str, picture: bytes | None, file: Path) -> None:
    config, network = checkpoint.detector.pictures, load_detector(checkpoint)
    regions, shown = None, None
    if picture:
        decoded = torch.tensor(pixels.decode(picture, config))
        regions = PictureEncoder(config)(decoded[None])[0].half().numpy()
        shown = pixels.opened(picture, config, _SIDE).resize((_SIDE, _SIDE))
    passage = network.deciding_passage(text)
    output = network.read([passage.tokens], [regions]).amif
    words = _by_word(passage.text, passage.spans, output.attention[0, 1:].numpy()) if shown else []

    columns = min(_COLUMNS, 1 + len(words))
    rows = -(-(1 + len(words)) // columns)
    figure = Figure(figsize=(max(4, 2.6 * columns), 2.8 * rows), layout="constrained")
    bars = figure.add_subplot(rows, columns, 1, title="ω", ylim=(0, 1.1))
    bars.bar_label(bars.bar(["text", "both", "picture"], output.weights[0].tolist()), fmt="%.2f")
    for number, (word, attention) in enumerate(words, 2):
        # Any tokens before the square grid stand for the whole picture.
        side = math.isqrt(len(attention))
        grid = attention[-side * side :].reshape(side, side)
        axes = figure.add_subplot(rows, columns, number, xticks=[], yticks=[])
        axes.set_title(word[:24], parse_math=False)
        axes.set_xlabel(f"{1 - grid.sum():.0%} on the whole picture", size=8)
        axes.imshow(np.asarray(shown), extent=(0, 1, 0, 1))
        glow = np.stack([np.ones_like(grid), 0.3 + 0 * grid, 0 * grid, 0.85 * np.sqrt(grid)], -1)
        axes.imshow(glow.clip(0, 1), extent=(0, 1, 0, 1))
    with warnings.catch_warnings(action="ignore"):  # Of glyphs that the font lacks.
        figure.savefig(file, dpi=100, format="png")


def _by_word(text: str, offsets: list[tuple[int, int]], attention: Any) -> list[tuple[str, Any]]:
    """The mean attention of each word's tokens."""
    words, start = [], 0
    for word in text.split(" "):
        end = start + len(word)
        own = [index for index, (_, last) in enumerate(offsets) if start < last <= end]
        if own and any(map(str.isalnum, word)):
            words.append((word, attention[own].mean(0)))
        start = end + 1
    return words[:_MOST_WORDS]
