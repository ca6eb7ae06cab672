"""Reposts repeat a picture many times within seconds. It is downloaded once."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from functools import partial

_ENTRY_OVERHEAD = 200


class DownloadCache:
    """Keeps recently used downloads, and shares those in progress. Failures are not kept."""

    def __init__(self, download: Callable[[str], Coroutine[None, None, bytes]], limit: int) -> None:
        self._download = download
        self._free_bytes = limit
        self._kept: OrderedDict[str, bytes] = OrderedDict()
        self._running: dict[str, asyncio.Task[bytes]] = {}

    async def get(self, url: str) -> bytes:
        if url in self._kept:
            self._kept.move_to_end(url)
            return self._kept[url]
        if url not in self._running:
            self._running[url] = asyncio.create_task(self._download(url))
            self._running[url].add_done_callback(partial(self._finish, url))
        # One caller's cancellation must not reach the others.
        return await asyncio.shield(self._running[url])

    async def aclose(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    def _finish(self, url: str, task: asyncio.Task[bytes]) -> None:
        del self._running[url]
        if task.cancelled() or task.exception():
            return
        self._kept[url] = task.result()
        self._free_bytes -= _cost(url, task.result())
        while self._free_bytes < 0:
            self._free_bytes += _cost(*self._kept.popitem(last=False))


def _cost(url: str, data: bytes) -> int:
    return len(url) + len(data) + _ENTRY_OVERHEAD
