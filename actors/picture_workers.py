"""Pictures are decoded and read in small processes, so that no picture can kill a replica."""

import asyncio
import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache

from deadpan.errors import PictureUnavailable
from deadpan.models.config import PictureConfig
from deadpan.models.looking import Looker, Seen
from deadpan.models.pixels import PictureError
from deadpan.models.settings import Ocr

_PICTURE_SECONDS = 120  # Far beyond any honest picture, even on a busy machine.
_ATTEMPTS = 2


class PictureWorkers:
    """Each worker takes one picture at a time, and starts with the first that it is needed for."""

    def __init__(self, config: PictureConfig, ocr: Ocr, count: int) -> None:
        self.config, self._ocr = config, ocr
        self._idle: asyncio.LifoQueue[ProcessPoolExecutor | None] = asyncio.LifoQueue()
        for _ in range(count):
            self._idle.put_nowait(None)

    async def look(self, picture: bytes, post_text: str) -> Seen:
        worker = await self._idle.get()
        try:
            for _ in range(_ATTEMPTS):
                worker = worker or ProcessPoolExecutor(
                    1, multiprocessing.get_context("spawn"), _end_with_parent
                )
                try:
                    work = worker.submit(_look, self.config, self._ocr, picture, post_text)
                    return await asyncio.wrap_future(work)
                except BrokenExecutor:
                    worker = None
            raise PictureUnavailable("unreadable", "it stopped the decoder")
        finally:
            self._idle.put_nowait(worker)


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group.
    threading.Thread(target=watch, daemon=True).start()


_looker = cache(Looker)


def _look(config: PictureConfig, ocr: Ocr, picture: bytes, post_text: str) -> Seen:
    signal.alarm(_PICTURE_SECONDS)  # Unhandled, it ends a decoder that hangs.
    try:
        return _looker(config, ocr)(picture, post_text)
    except PictureError as error:
        raise PictureUnavailable(error.status, str(error)) from None
    except Exception as error:
        raise PictureUnavailable("unreadable", repr(error)) from None
    finally:
        signal.alarm(0)
