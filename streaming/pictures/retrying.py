"""A server's passing trouble must not cost a post its picture."""

import asyncio
from collections.abc import Awaitable, Callable

import aiohttp

from deadpan.backoff import Backoff
from deadpan.errors import PictureUnavailable

ATTEMPTS = 3
FIRST_PAUSE_SECONDS = 0.25

Attempt = Callable[[], Awaitable[bytes]]


class ServerBusy(PictureUnavailable):
    def __init__(self, http_status: int, asked_wait: float) -> None:
        super().__init__("unreachable", f"HTTP {http_status}")
        self.asked_wait = asked_wait


async def persist(attempt: Attempt, deadline: float) -> bytes:
    """Try again after a failure or a stall, until the event loop's time `deadline`.

    A stalled request cannot be told from a slow one. So it goes on, and a second one joins it
    when half of the time is over.
    """
    half = (deadline - asyncio.get_running_loop().time()) / 2
    tries = [asyncio.create_task(_retried(attempt, deadline))]
    try:
        async with asyncio.timeout_at(deadline):
            done, _ = await asyncio.wait(tries, timeout=half)
            if not done:
                tries.append(asyncio.create_task(_retried(attempt, deadline)))
                done, _ = await asyncio.wait(tries, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for task in tries:
            task.cancel()
        await asyncio.gather(*tries, return_exceptions=True)


async def _retried(attempt: Attempt, deadline: float) -> bytes:
    backoff = Backoff(FIRST_PAUSE_SECONDS)
    for _ in range(ATTEMPTS - 1):
        try:
            return await attempt()
        except aiohttp.ClientSSLError:
            raise
        except (ServerBusy, aiohttp.ClientConnectionError, aiohttp.ClientPayloadError) as error:
            pause = backoff.failed(error.asked_wait if isinstance(error, ServerBusy) else 0)
            if asyncio.get_running_loop().time() + pause >= deadline:
                raise
        await asyncio.sleep(pause)
    return await attempt()
