"""Pictures are decoded and read in small processes, so that no picture can kill a replica."""

from functools import partial

from PIL import Image

from deadpan.errors import PictureUnavailable
from deadpan.models.config import PictureConfig
from deadpan.models.looking import Looker, Seen
from deadpan.models.pixels import PictureError
from deadpan.models.settings import Ocr
from deadpan.streaming.workers import Broke, Workers

_PICTURE_SECONDS = 120  # Far beyond any honest picture, even on a busy machine.


class PictureWorkers:
    def __init__(self, config: PictureConfig, ocr: Ocr, count: int) -> None:
        self._workers = Workers("pictures", partial(_Looking, config, ocr), count)

    async def look(self, picture: bytes | Image.Image, post_text: str) -> Seen:
        outcome = await self._workers.ask((picture, post_text), _PICTURE_SECONDS)
        if isinstance(outcome, Broke):
            raise PictureUnavailable("unreadable", f"it broke the decoder: {outcome.reason}")
        if isinstance(outcome, PictureUnavailable):
            raise outcome
        return outcome

    def close(self) -> None:
        self._workers.close()


class _Looking:
    def __init__(self, config: PictureConfig, ocr: Ocr) -> None:
        self._look = Looker(config, ocr)

    def __call__(self, job: tuple[bytes | Image.Image, str]) -> Seen | PictureUnavailable:
        try:
            return self._look(*job)
        except PictureError as error:
            return PictureUnavailable(error.status, str(error))
