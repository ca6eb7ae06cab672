"""From a post's picture file to all that the models take of it: its pixels, and its words."""

from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image

from deadpan.models import ocr, pixels
from deadpan.models.config import PictureConfig
from deadpan.models.memo import Memo, fingerprint
from deadpan.models.settings import Ocr
from deadpan.models.text import few_words
from deadpan.models.verdicts import Explain, Query

_KEPT_READINGS = 2_000


class Seen(NamedTuple):
    pixels: pixels.Pixels
    words: str


class Looker:
    def __init__(self, config: PictureConfig, reading: Ocr) -> None:
        self.config, self._reading = config, reading
        self._read = ocr.WordReader(watermarks=not config.large_print)
        self._memo: Memo[str] = Memo(_KEPT_READINGS)

    def __call__(self, picture: bytes | Image.Image, post_text: str) -> Seen:
        """Blocks. Raises only `PictureError`."""
        large_only = self._reading == "auto" and not few_words(post_text)
        reads = self._reading != "never" and (self.config.large_print or not large_only)
        if isinstance(picture, Image.Image):
            flat = pixels.flattened(picture, self.config)
            words = self._read(flat, large_only=large_only) if reads else ""
            return Seen(pixels.resized(flat, self.config), words)
        opened, words = pixels.opened(picture, self.config, 2 * self.config.pixels), ""
        if reads:
            [words] = self._memo.through(
                [fingerprint([picture, str(large_only)])],
                lambda _: [self._read(self._sharp(picture, opened), large_only=large_only)],
            )
        return Seen(pixels.resized(opened, self.config), words)

    def _sharp(self, file: bytes, opened: Image.Image) -> Image.Image:
        """A JPEG may have shrunk too far to be read."""
        if max(opened.size) >= ocr.SIDE:
            return opened
        return pixels.opened(file, self.config, ocr.SIDE)


def query(text: str, seen: Sequence[Seen], lang: str | None, explain: Explain) -> Query:
    words = " ".join(filter(None, (picture.words for picture in seen)))
    return Query(text, tuple(picture.pixels for picture in seen), lang, explain, words or None)
