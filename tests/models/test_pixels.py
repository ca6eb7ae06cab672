import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from deadpan.models.checkpoint import Checkpoint
from deadpan.models.pixels import PictureError, decode

CONFIG = Checkpoint.open().detector.pictures
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def status_of(data):
    with pytest.raises(PictureError) as raised:
        decode(data, CONFIG)
    return raised.value.status


def test_a_rotated_photo_is_turned_upright():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways = saved(NOISE.transpose(Image.Transpose.ROTATE_90), exif=exif)
    assert (decode(sideways, CONFIG) == decode(saved(NOISE), CONFIG)).all()


def test_transparency_shows_the_background_not_the_hidden_colour():
    assert (decode(saved(Image.new("RGBA", (8, 8), (0, 0, 0, 0))), CONFIG) == 255).all()


def test_sixteen_bit_grey_is_not_clipped_to_white():
    grey = Image.fromarray(np.full((8, 8), 0x8000, np.uint16))
    assert (decode(saved(grey), CONFIG) == 128).all()


def test_an_animation_gives_its_first_frame():
    red, blue = Image.new("RGB", (8, 8), "red"), Image.new("RGB", (8, 8), "blue")
    pixels = decode(saved(red, "GIF", save_all=True, append_images=[blue]), CONFIG)
    assert pixels[0, 0].tolist() == [255, 0, 0]


def test_a_truncated_photo_is_unreadable():
    assert status_of(saved(NOISE, "JPEG")[:-900]) == "unreadable"


def test_a_format_outside_the_list_is_not_opened():
    assert status_of(saved(NOISE, "EPS")) == "unreadable"


def test_too_many_pixels_are_refused():
    assert status_of(saved(Image.new("1", (8_000, 8_000)))) == "too_large"


@given(st.sampled_from(["PNG", "JPEG", "GIF", "WEBP"]), st.integers(0, 400), st.binary(max_size=8))
def test_damage_gives_pixels_or_a_picture_error(kind, place, junk):
    data = saved(NOISE, kind)
    try:
        outcome = decode(data[:place] + junk + data[place + 4 :], CONFIG).shape
    except PictureError as error:
        outcome = error.status
    assert outcome in [(CONFIG.pixels, CONFIG.pixels, 3), "unreadable", "too_large"]
