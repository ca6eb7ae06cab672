"""Reposts repeat a picture many times within seconds. It is downloaded once."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from hashlib import blake2b

from cachetools import LRUCache

_ENTRY_OVERHEAD = 200


class DownloadCache:
    """Keeps recently used downloads, and shares those in progress. Failures are not kept."""

    def __init__(self, download: Callable[[str], Coroutine[None, None, bytes]], limit: int) -> None:
        self._download = download
        self._kept = LRUCache[bytes, bytes](limit, lambda data: len(data) + _ENTRY_OVERHEAD)
        self._running: dict[bytes, asyncio.Task[bytes]] = {}

    async def get(self, url: str) -> bytes:
        key = blake2b(url.encode(), digest_size=16).digest()  # A URL may be megabytes long.
        if key in self._kept:
            return self._kept[key]
        if key not in self._running:
            self._running[key] = asyncio.create_task(self._download(url))
            self._running[key].add_done_callback(partial(self._finish, key))
        # One caller's cancellation must not reach the others.
        return await asyncio.shield(self._running[key])

    async def aclose(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    def _finish(self, key: bytes, task: asyncio.Task[bytes]) -> None:
        del self._running[key]
        if not task.cancelled() and not task.exception():
            self._kept[key] = task.result()
