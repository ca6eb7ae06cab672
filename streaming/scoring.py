"""From entries to rows: fetch the pictures, detect, and explain what the detector hands on."""

import asyncio
from collections.abc import Awaitable, Sequence
from typing import Any, NamedTuple, Protocol
from weakref import WeakValueDictionary

from deadpan.streaming.errors import PictureUnavailable
from deadpan.streaming.pictures.fetcher import PictureFetcher
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.streaming.pipeline import Attached, Entry
from deadpan.streaming.post import Post
from deadpan.streaming.results.schema import Row, to_row

Pixels = Any

_DECODES_AT_ONCE = 2  # The largest pictures take most of a gigabyte each.
_FETCHES_PER_HOST = 16


class Detection(Protocol):
    @property
    def columns(self) -> Row: ...

    @property
    def to_explain(self) -> Any | None:
        """What to give `explain`, or `None` if this post needs no explanation."""


class Models(Protocol):
    """All that this folder knows of the models."""

    @property
    def pictures_per_post(self) -> int: ...

    def reads(self, lang: str | None) -> bool: ...

    def decode(self, picture: bytes) -> Pixels:
        """Blocks. Raises only `PictureUnavailable`."""

    def detect(
        self, posts: Sequence[tuple[Post, list[Pixels]]]
    ) -> Awaitable[Sequence[Detection]]: ...

    def explain(self, queries: Sequence[Any]) -> Awaitable[Sequence[str]]: ...


class _Pictures(NamedTuple):
    pixels: list[Pixels]
    status: str | None
    """Why the first missing one is missing."""


class Scorer:
    def __init__(self, models: Models, settings: PictureSettings, *, patient: bool = False) -> None:
        """A `patient` scorer queues for a host before a picture's deadline starts to run."""
        self._patient = patient
        self._host_slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._decoding = asyncio.Semaphore(_DECODES_AT_ONCE)
        self._models = models
        self._wants_pictures = settings.images
        self._fetcher = PictureFetcher(settings)

    async def rows(self, entries: Sequence[Entry]) -> list[Row]:
        """One row for each entry, in order."""
        posts = [(entry.item, entry.pictures) for entry in entries if isinstance(entry.item, Post)]
        scored = iter(await self.score(posts))
        return [
            to_row(entry.item, entry.origin)
            | (next(scored) if isinstance(entry.item, Post) else {})
            for entry in entries
        ]

    async def score(self, posts: Sequence[tuple[Post, Attached]]) -> list[Row]:
        """The columns that the models fill, for each post."""
        pictures = await asyncio.gather(*(self._pictures(*post) for post in posts))
        shown = [(post, own.pixels) for (post, _), own in zip(posts, pictures, strict=True)]
        detections = await self._models.detect(shown) if shown else []
        wanted = [found.to_explain for found in detections if found.to_explain is not None]
        sentences = iter(await self._models.explain(wanted) if wanted else [])
        return [
            found.columns
            | {
                "explanation": None if found.to_explain is None else next(sentences),
                "image_status": own.status,
            }
            for found, own in zip(detections, pictures, strict=True)
        ]

    async def aclose(self) -> None:
        await self._fetcher.aclose()

    async def _pictures(self, post: Post, attached: Attached) -> _Pictures:
        if not self._wants_pictures or not self._models.reads(post.lang):
            return _Pictures([], "skipped" if post.images else None)
        images = post.images[: self._models.pictures_per_post]
        outcomes = await asyncio.gather(*(self._picture(image, attached) for image in images))
        failures = [one.status for one in outcomes if isinstance(one, PictureUnavailable)]
        pixels = [one for one in outcomes if not isinstance(one, PictureUnavailable)]
        return _Pictures(pixels, failures[0] if failures else None)

    async def _picture(self, image: str, attached: Attached) -> Pixels | PictureUnavailable:
        try:
            data = attached[image] if image in attached else await self._fetch(image)
            if isinstance(data, PictureUnavailable):
                return data
            async with self._decoding:
                return await asyncio.to_thread(self._models.decode, data)
        except PictureUnavailable as failure:
            return failure

    async def _fetch(self, image: str) -> bytes:
        if not self._patient:
            return await self._fetcher.fetch(image)
        host = image[:300].partition("://")[2].partition("/")[0]
        async with self._host_slots.setdefault(host, asyncio.Semaphore(_FETCHES_PER_HOST)):
            return await self._fetcher.fetch(image)
