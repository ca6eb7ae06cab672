"""From entries to rows: fetch the pictures, detect, and explain what the detector hands on."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol
from weakref import WeakValueDictionary

from deadpan.errors import PictureUnavailable
from deadpan.inputs.formats import to_message
from deadpan.records import Post, Rejected
from deadpan.store.schema import Row, to_row
from deadpan.streaming.blame import Blamed
from deadpan.streaming.explaining import Explain, WithDeadline
from deadpan.streaming.pictures.fetcher import PictureFetcher
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.streaming.pipeline import Attached, Entry
from deadpan.streaming.timings import Timings

Seen = Any
"""All that the models take of one picture."""

_FETCHES_PER_HOST = 16
_PICTURES_IN_HAND = 64  # From fetch to decoding. No other limit counts their bytes.


class Detection(Protocol):
    @property
    def result(self) -> object: ...

    @property
    def to_explain(self) -> Any | None:
        """What to give `explain`, or `None` if this post needs no explanation."""


class Models(Protocol):
    """All that this folder knows of the models."""

    @property
    def pictures_per_post(self) -> int: ...

    def reads(self, lang: str | None) -> bool: ...

    async def look(self, picture: bytes, post_text: str) -> Seen:
        """Raises only `PictureUnavailable`."""

    async def detect(
        self, posts: Sequence[tuple[Post, list[Seen]]]
    ) -> Sequence[Detection | Blamed]: ...

    async def explain(self, queries: Sequence[Any]) -> Sequence[Row]:
        """The columns `explanation` and `status`."""


class _Pictures(NamedTuple):
    seen: list[Seen]
    status: str | None
    """Why the first missing one is missing."""


class Scorer:
    def __init__(
        self, models: Models, settings: PictureSettings, *, explain_within: float | None = None
    ) -> None:
        """With no `explain_within`, it is patient: it waits for every explanation, and it queues
        for a host before a picture's deadline starts to run."""
        self._patient = explain_within is None
        self._explain: Explain = models.explain
        if explain_within is not None:
            self._explain = WithDeadline(models.explain, explain_within)
        self._host_slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._in_hand = asyncio.Semaphore(_PICTURES_IN_HAND)
        self._models = models
        self._wants_pictures = settings.images
        self._fetcher = PictureFetcher(settings)
        self.timings = Timings()

    async def rows(self, entries: Sequence[Entry]) -> list[Row]:
        """One row for each entry, in order."""
        posts = [(entry.item, entry.pictures) for entry in entries if isinstance(entry.item, Post)]
        scored = iter(await self.score(posts) if posts else [])
        return [
            row_of(entry, next(scored) if isinstance(entry.item, Post) else {}) for entry in entries
        ]

    async def score(self, posts: Sequence[tuple[Post, Attached]]) -> list[Row | Blamed]:
        """The columns that the models fill, for each post."""
        self.timings.batches.add(len(posts))
        with self.timings.stage("pictures"):
            pictures = await asyncio.gather(*(self._pictures(*post) for post in posts))
        shown = [(post, own.seen) for (post, _), own in zip(posts, pictures, strict=True)]
        with self.timings.stage("detect"):
            detections = await self._models.detect(shown)
        scored: list[Row | Blamed] = []
        flagged = []
        for found, own in zip(detections, pictures, strict=True):
            if isinstance(found, Blamed):
                scored.append(found)
                continue
            scored.append(columns := vars(found.result) | {"image_status": own.status})
            if found.to_explain is not None:
                flagged.append((columns, found.to_explain))
        if flagged:
            with self.timings.stage("explain"):
                explained = await self._explain([query for _, query in flagged])
            for (columns, _), explanation in zip(flagged, explained, strict=True):
                columns.update(explanation)
        return scored

    async def aclose(self) -> None:
        await self._fetcher.aclose()

    async def _pictures(self, post: Post, attached: Attached) -> _Pictures:
        if not (post.images and self._wants_pictures and self._models.reads(post.lang)):
            return _Pictures([], "skipped" if post.images else None)
        images = post.images[: self._models.pictures_per_post]
        outcomes = await asyncio.gather(*(self._picture(one, post, attached) for one in images))
        failures = [one.status for one in outcomes if isinstance(one, PictureUnavailable)]
        seen = [one for one in outcomes if not isinstance(one, PictureUnavailable)]
        return _Pictures(seen, failures[0] if failures else None)

    async def _picture(self, image: str, post: Post, attached: Attached) -> Seen:
        try:
            async with self._in_hand:
                data = attached[image] if image in attached else await self._fetch(image)
                if isinstance(data, PictureUnavailable):
                    return data
                return await self._models.look(data, post.text)
        except PictureUnavailable as failure:
            return failure

    async def _fetch(self, image: str) -> bytes:
        if not self._patient:
            return await self._fetcher.fetch(image)
        host = image[:300].partition("://")[2].partition("/")[0]
        async with self._host_slots.setdefault(host, asyncio.Semaphore(_FETCHES_PER_HOST)):
            return await self._fetcher.fetch(image)


def row_of(entry: Entry, outcome: Row | Blamed) -> Row:
    if isinstance(outcome, Blamed):
        error = f"the record broke a replica each time that it ran alone: {outcome.reason}"
        return to_row(Rejected(error=error, raw=to_message(entry.item)), entry.origin)
    return to_row(entry.item, entry.origin) | outcome
