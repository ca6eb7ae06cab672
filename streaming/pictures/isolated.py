"""Fetching in a process of its own, so that no URL and no server can kill or hang a replica."""

import asyncio
from functools import partial
from itertools import count

from deadpan.errors import PictureUnavailable
from deadpan.streaming.pictures.fetcher import PictureFetcher
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.streaming.workers import Broke, Workers

_HUNG_SECONDS = 10
_TURN_SECONDS = 0.02  # The longest that a new picture waits to be asked for.

_Job = tuple[dict[int, str], float | None]
"""Pictures to start on, by number, and how long to wait for any to end."""
_Outcome = bytes | PictureUnavailable


class IsolatedFetcher:
    """One process fetches them all at once. If it breaks, each that it held is tried alone."""

    def __init__(self, settings: PictureSettings) -> None:
        self._together = Workers("fetching", partial(_Fetching, settings), 1, attempts=1)
        self._alone = Workers("fetching", partial(_Fetching, settings), 2)
        self._alone_seconds = _HUNG_SECONDS + settings.image_timeout
        self._numbers = count()
        self._unsent: dict[int, str] = {}
        self._outcomes: dict[int, asyncio.Future[_Outcome | Broke]] = {}
        self._collecting: asyncio.Task[None] | None = None

    async def fetch(self, image: str) -> bytes:
        number = next(self._numbers)
        self._unsent[number] = image
        self._outcomes[number] = coming = asyncio.get_running_loop().create_future()
        if self._collecting is None or self._collecting.done():
            self._collecting = asyncio.create_task(self._collect())
        if isinstance(outcome := await asyncio.shield(coming), Broke):
            ended = await self._alone.ask(({number: image}, None), self._alone_seconds)
            if isinstance(ended, Broke):
                raise PictureUnavailable("unreachable", f"it broke the fetcher: {ended.reason}")
            outcome = ended[number]
        if isinstance(outcome, PictureUnavailable):
            raise outcome
        return outcome

    def close(self) -> None:
        self._together.close()
        self._alone.close()

    async def _collect(self) -> None:
        while self._outcomes:
            new, self._unsent = self._unsent, {}
            ended = await self._together.ask((new, _TURN_SECONDS), _HUNG_SECONDS)
            for number in [*(self._outcomes if isinstance(ended, Broke) else ended)]:
                self._unsent.pop(number, None)
                outcome = ended if isinstance(ended, Broke) else ended[number]
                self._outcomes.pop(number).set_result(outcome)


class _Fetching:
    """Runs in the worker, where fetches go on from one job to the next."""

    def __init__(self, settings: PictureSettings) -> None:
        self._fetcher, self._loop = PictureFetcher(settings), asyncio.new_event_loop()
        self._running: dict[asyncio.Task[_Outcome], int] = {}

    def __call__(self, job: _Job) -> dict[int, _Outcome]:
        new, seconds = job
        self._running |= {self._loop.create_task(self._outcome(new[n])): n for n in new}
        any_ends = asyncio.wait(self._running, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        ended, _ = self._loop.run_until_complete(any_ends)
        return {self._running.pop(task): task.result() for task in ended}

    async def _outcome(self, image: str) -> _Outcome:
        try:
            return await self._fetcher.fetch(image)
        except PictureUnavailable as failure:
            return failure
