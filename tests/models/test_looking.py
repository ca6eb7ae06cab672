import io

import pytest
from PIL import Image, ImageDraw

from deadpan.cli.demo.pictures import PICTURES
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.looking import Looker

TOP, BOTTOM = "OH GOOD ANOTHER MEETING", "JUST WHAT I NEEDED"
CAPTION = "how my week at the office is going"


@pytest.fixture(scope="module")
def look():
    return Looker(Checkpoint.open().detector.pictures, "auto")


def meme(size, letter, kind):
    """`letter` is the font's size, as a share of the shorter side."""
    picture, file = PICTURES["sunset"]().resize(size), io.BytesIO()
    font = round(letter * min(size))
    style = {"font_size": font, "anchor": "mm", "stroke_width": font // 14, "stroke_fill": "black"}
    for text, height in ((TOP, 0.1), (BOTTOM, 0.9)):
        ImageDraw.Draw(picture).text((size[0] / 2, height * size[1]), text, "white", **style)
    picture.save(file, kind)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("size", [(400, 400), (680, 450), (900, 380), (900, 1200), (3000, 2000)])
def test_a_meme_of_any_size_is_read_under_a_longer_caption(look, size, kind):
    words = look(meme(size, 0.065, kind), CAPTION).words
    assert words.replace(" ", "") == f"{TOP}{BOTTOM}".replace(" ", "")


def test_small_print_is_read_only_under_a_few_words(look):
    picture = meme((900, 900), 0.025, "PNG")
    assert (look(picture, "this").words, look(picture, CAPTION).words) == (f"{TOP} {BOTTOM}", "")


def test_a_sliver_of_a_picture_is_read_at_a_lines_usual_shape(look):
    line = Image.new("RGB", (320, 32), "white")
    ImageDraw.Draw(line).text((2, 0), "Great another delay today", "black", font_size=24)
    assert "another" in look(line.resize((9000, 12)), "this").words
