"""The bytes of a post's picture, within a deadline and a size limit."""

import asyncio
from functools import partial

import aiohttp
from yarl import URL

from deadpan.backoff import retry_after
from deadpan.errors import PictureUnavailable
from deadpan.records import is_local_path
from deadpan.streaming.pictures.cache import DownloadCache
from deadpan.streaming.pictures.guard import AddressGuard
from deadpan.streaming.pictures.local import read_data_uri, read_file
from deadpan.streaming.pictures.renditions import renditions
from deadpan.streaming.pictures.retrying import ServerBusy, persist
from deadpan.streaming.pictures.settings import PictureSettings

MAX_BYTES = 20 << 20
CACHE_BYTES = 64 << 20
CONNECTIONS = 128
CONNECTIONS_PER_HOST = 16
MAX_REDIRECTS = 5

_REDIRECTS = {301, 302, 303, 307, 308}
# Platforms answer 403 for the media of suspended accounts, and object stores for missing files.
_GONE = {401, 403, 404, 410, 451}
_BUSY = {408, 425, 429, *range(500, 600)}
_HEADERS = {"User-Agent": "deadpan", "Accept": "image/*", "Accept-Encoding": "identity"}


class PictureFetcher:
    """May be made anywhere, but is then used from one event loop."""

    def __init__(self, settings: PictureSettings) -> None:
        self._settings = settings
        self._guard = AddressGuard(settings.allow_host)
        self._cache = DownloadCache(self._download, CACHE_BYTES)
        self._session: aiohttp.ClientSession | None = None

    async def fetch(self, image: str) -> bytes:
        """The bytes behind a URL, data URI or path. Raises only `PictureUnavailable`."""
        try:
            if is_local_path(image):
                reading = asyncio.to_thread(read_file, image, self._settings.image_root, MAX_BYTES)
                data = await asyncio.wait_for(reading, self._settings.image_timeout)
            elif image[:5].lower() == "data:":
                data = read_data_uri(image, MAX_BYTES)
            else:
                data = await self._cache.get(image)
        except TimeoutError:
            raise PictureUnavailable("timeout") from None
        except PictureUnavailable:
            raise
        except Exception as error:  # A stranger's URL or server can raise almost anything.
            raise PictureUnavailable("unreachable", f"{type(error).__name__}: {error}") from None
        if not data:
            raise PictureUnavailable("unreadable", "empty")
        return data

    async def aclose(self) -> None:
        """Cancel downloads in progress, and close kept-alive connections."""
        await self._cache.aclose()
        if self._session:
            await self._session.close()
        await self._guard.close()

    async def _download(self, image: str) -> bytes:
        *preferred, last = renditions(URL(image))
        deadline = asyncio.get_running_loop().time() + self._settings.image_timeout
        for url in preferred:
            try:
                return await persist(partial(self._follow, url), deadline)
            except PictureUnavailable as error:
                if error.status != "gone":
                    raise
        return await persist(partial(self._follow, last), deadline)

    async def _follow(self, url: URL) -> bytes:
        for _ in range(MAX_REDIRECTS + 1):
            self._guard.check(url)
            async with self._pool().get(url, allow_redirects=False) as response:
                if response.status not in _REDIRECTS:
                    return await _read_body(response)
                url = url.join(URL(response.headers["Location"]))
        raise PictureUnavailable("unreachable", f"more than {MAX_REDIRECTS} redirects")

    def _pool(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    resolver=self._guard, limit=CONNECTIONS, limit_per_host=CONNECTIONS_PER_HOST
                ),
                headers=_HEADERS,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                trust_env=False,  # A proxy would resolve names out of the guard's sight.
            )
        return self._session


async def _read_body(response: aiohttp.ClientResponse) -> bytes:
    if response.status in _BUSY:
        raise ServerBusy(response.status, retry_after(response.headers.get("Retry-After")))
    if response.status != 200:
        status = "gone" if response.status in _GONE else "unreachable"
        raise PictureUnavailable(status, f"HTTP {response.status}")
    if (response.content_length or 0) > MAX_BYTES:
        raise PictureUnavailable("too_large")
    body = bytearray()
    async for chunk in response.content.iter_any():  # Decompressed, a bounded piece at a time.
        body += chunk
        if len(body) > MAX_BYTES:
            raise PictureUnavailable("too_large")
    return bytes(body)
