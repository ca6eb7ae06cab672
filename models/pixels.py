"""Picture files to the pixels the encoder reads. No torch here, so consumers can call it."""

import io
import warnings

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from deadpan.models.config import PictureConfig

Pixels = NDArray[np.uint8]
"""One RGB picture, height × width × 3."""

MAX_PIXELS = 50_000_000
# Pillow opens many more, and some of them launch other programs.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP")


class PictureError(ValueError):
    """`status` is the one-word reason that the result table stores."""

    def __init__(self, status: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status


def decode(data: bytes, config: PictureConfig) -> Pixels:
    """Decode a picture file; an animation gives its first frame. Raises only `PictureError`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if config.jpeg_draft:
                image.draft("RGB", (2 * config.pixels, 2 * config.pixels))
            return from_image(image, config)
    except Image.DecompressionBombError:
        raise PictureError("too_large", f"more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise PictureError("unreadable", f"not one of {', '.join(FORMATS)}") from None
    except Exception as error:  # Damaged files raise almost anything inside the decoders.
        raise PictureError("unreadable", f"damaged picture: {error}") from error


def from_image(image: Image.Image, config: PictureConfig) -> Pixels:
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # convert() would clip these greys to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        canvas = Image.new("RGBA", image.size, config.background)
        image = Image.alpha_composite(canvas, image.convert("RGBA"))
    size = (config.pixels, config.pixels)
    return np.asarray(image.convert("RGB").resize(size, Image.Resampling[config.resample.upper()]))
