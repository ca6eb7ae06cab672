"""Picture files to the pixels the encoder reads. No torch here, so consumers can call it."""

import io
import warnings

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from deadpan.models.config import PictureConfig

Pixels = NDArray[np.uint8]
"""One RGB picture, height × width × 3."""

Regions = NDArray[np.float16]
"""A post's picture tokens, regions × width. Several pictures follow one another."""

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
    return resized(opened(data, config, 2 * config.pixels), config)


def opened(data: bytes, config: PictureConfig, side: int) -> Image.Image:
    """Upright and in RGB. A JPEG may shrink while it is decoded, but not below `side`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if config.jpeg_draft:
                image.draft("RGB", (side, side))
            return flattened(image, config)
    except Image.DecompressionBombError:
        raise PictureError("too_large", f"more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise PictureError("unreadable", f"not one of {', '.join(FORMATS)}") from None
    except Exception as error:  # Damaged files raise almost anything inside the decoders.
        raise PictureError("unreadable", f"damaged picture: {error}") from error


def flattened(image: Image.Image, config: PictureConfig) -> Image.Image:
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # convert() would clip these greys to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        canvas = Image.new("RGBA", image.size, config.background)
        image = Image.alpha_composite(canvas, image.convert("RGBA"))
    return image.convert("RGB")


def resized(image: Image.Image, config: PictureConfig) -> Pixels:
    size = (config.pixels, config.pixels)
    return np.asarray(image.resize(size, Image.Resampling[config.resample.upper()]))
