"""Typical input, from which an export learns how large each layer's channels get."""

import numpy as np
from PIL import Image, ImageDraw

from deadpan.models.pixels import Pixels

POSTS = (
    "Oh great, the 7:15 is cancelled again. Thanks a lot @acme, just what I needed today!",
    "Happy birthday to my wonderful sister 🎂 hope you have the best day #family",
    "New report: house prices rose 3.2% last year, the slowest growth since 2012...",
    "does anyone know why my laptop won't charge? i've tried two cables and it's still dead",
    'Nothing says "premium service" like a cold meal, a broken seat and no apology 🙄',
    "What a game!!! We were two goals down and won it in the last minute. So proud of this team",
)


def pictures(side: int) -> list[Pixels]:
    """Smooth colour at several scales, as in photographs, and print, as in screenshots."""
    chance, drawn = np.random.default_rng(0), []
    for cells in (2, 5, 14, 40):
        colours = chance.integers(0, 256, (cells, cells, 3), np.uint8)
        drawn.append(Image.fromarray(colours).resize((side, side), Image.Resampling.BICUBIC))
    for paper, ink in (("white", "black"), ("black", "white")):
        page = Image.new("RGB", (3 * side, 3 * side), paper)
        ImageDraw.Draw(page).text((9, 9), "\n\n".join(POSTS), ink, font_size=side // 6)
        drawn.append(page.resize((side, side)))
    return [np.asarray(picture) for picture in drawn]
