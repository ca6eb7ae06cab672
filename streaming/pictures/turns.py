"""For a backlog, whose pictures would all be asked for at once."""

import asyncio
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from deadpan.streaming.pictures.fetcher import CONNECTIONS_PER_HOST


class InTurn:
    """Queues for each host here, before a picture's deadline starts to run."""

    def __init__(self, fetch: Callable[[str], Awaitable[bytes]]) -> None:
        self._fetch = fetch
        self._hosts: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def __call__(self, image: str) -> bytes:
        host = image[:300].partition("://")[2].partition("/")[0]
        async with self._hosts.setdefault(host, asyncio.Semaphore(CONNECTIONS_PER_HOST)):
            return await self._fetch(image)
