"""Small copies of posts' pictures, so that a reader's browser never follows a stranger's URL."""

import asyncio
import io
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps

from deadpan.analytics.listing import ListedPost
from deadpan.errors import PictureUnavailable
from deadpan.records import is_local_path
from deadpan.streaming.pictures.fetcher import MAX_BYTES, PictureFetcher
from deadpan.streaming.pictures.local import read_file
from deadpan.streaming.pictures.settings import PictureSettings

_SIDE = 640
_MOST_PIXELS = 50_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF", "TIFF")


@dataclass(frozen=True)
class Picture:
    image: str
    source: str | None

    @classmethod
    def of(cls, post: ListedPost) -> "Picture | None":
        """The post's first picture, unless the pipeline would not or could not open it."""
        if not post.images:
            return None
        image = post.images[0]
        if is_local_path(image):
            allowed = post.image_status is None  # Any other path may never have been checked.
        else:
            allowed = image.startswith("data:") or post.image_status not in ("blocked", "skipped")
        return cls(image, post.source) if allowed else None


class Thumbnails:
    """Use it from one event loop."""

    def __init__(self, settings: PictureSettings) -> None:
        self._fetcher = PictureFetcher(settings)
        self._decoders = asyncio.Semaphore(2)  # A large picture takes 200 MB to decode.

    async def jpeg(self, picture: Picture) -> bytes | None:
        """Always encoded anew, so nothing but pixels can reach the page."""
        try:
            content = await self._read(picture)
        except PictureUnavailable:
            return None
        async with self._decoders:
            return await asyncio.to_thread(_shrink, content)

    async def aclose(self) -> None:
        await self._fetcher.aclose()

    async def _read(self, picture: Picture) -> bytes:
        archive = Path(picture.source or "")  # Not absolute for Kafka or standard input.
        if is_local_path(picture.image) and archive.is_absolute():
            folder = archive.parent
            with suppress(PictureUnavailable):  # It may still lie under the image root.
                return await asyncio.to_thread(read_file, picture.image, folder, MAX_BYTES)
        return await self._fetcher.fetch(picture.image)


def _shrink(content: bytes) -> bytes | None:
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as original:
            if original.width * original.height > _MOST_PIXELS:
                return None
            original.thumbnail((_SIDE, _SIDE))
            upright = ImageOps.exif_transpose(original).convert("RGBA")
    except Exception:  # Pillow's decoders raise many kinds of error on damaged files.
        return None
    flat = Image.new("RGB", upright.size, "white")
    flat.paste(upright, mask=upright)
    file = io.BytesIO()
    flat.save(file, "JPEG", quality=82)
    return file.getvalue()
