"""From posts to results: judge the words, look at the pictures that could matter, and explain.

Kafka, replays, the HTTP API, late explanations and `Analyzer` all come through here.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from PIL import Image

from deadpan.errors import PictureUnavailable
from deadpan.models import looking
from deadpan.models.looking import Seen
from deadpan.models.text import too_long, with_picture_words
from deadpan.models.verdicts import (
    ASK_WITH_PICTURES,
    Detection,
    Explain,
    ExplainerQuery,
    Explanation,
    Query,
)
from deadpan.records import EXPLANATION_PENDING, Post, Result, ToScore
from deadpan.streaming.blame import Blamed
from deadpan.streaming.deadline import WithDeadline
from deadpan.streaming.timings import Timings

Picture = bytes | Image.Image
Fetch = Callable[[str], Awaitable[Picture]]
"""The picture behind one of a post's `images`. Raises only `PictureUnavailable`."""

_PICTURES_IN_HAND = 64  # From fetch to decoding. No other limit counts their bytes.


class Models(Protocol):
    """In this process, or on a cluster."""

    posts_at_once: int
    pictures_per_post: int

    async def look(self, picture: Picture, post_text: str) -> Seen:
        """Raises only `PictureUnavailable`."""

    async def detect(self, queries: Sequence[Query]) -> Sequence[Detection | Blamed]: ...

    async def explain(
        self, queries: Sequence[ExplainerQuery]
    ) -> Sequence[Explanation | Blamed]: ...


class _Pictures(NamedTuple):
    seen: Sequence[Seen]
    status: str | None
    """Why the first missing one is missing."""


class Scorer:
    def __init__(
        self,
        models: Models,
        fetch: Fetch | None,
        explain: Explain = "sarcastic",
        explain_within: float | None = None,
    ) -> None:
        """With no `fetch` it skips pictures, and with no `explain_within` it always waits."""
        self._models, self._fetch, self._wanted = models, fetch, explain
        self._in_time = WithDeadline(models.explain, explain_within) if explain_within else None
        self._in_hand = asyncio.Semaphore(_PICTURES_IN_HAND)
        self.timings = Timings()

    async def score(self, posts: Sequence[ToScore]) -> list[Result | Blamed]:
        """One for each post, in order."""
        results: list[Result | Blamed] = []
        for start in range(0, len(posts), self._models.posts_at_once):
            some = posts[start : start + self._models.posts_at_once]
            self.timings.batches.add(len(some))
            detections = await self._judge_words([one.post for one in some])
            asked = [i for i, found in enumerate(detections) if found == ASK_WITH_PICTURES]
            pictured = await self._judge_with_pictures([some[i] for i in asked])
            for index, found in zip(asked, pictured, strict=True):
                detections[index] = found
            results += await self._explain(detections)
        return results

    async def explain_stored(self, stored: Sequence[tuple[Post, Result]]) -> list[Result]:
        """Results that were left pending. Their pictures' tokens are gone, so only words count."""
        queries = [
            ExplainerQuery(
                with_picture_words(post.text, result.image_text),
                regions=None,
                target=result.target,
            )
            for post, result in stored
        ]
        answers = zip(stored, await self._models.explain(queries), strict=True)
        return [
            _explained(replace(result, status="text_cut" if too_long(post.text) else None), answer)
            for (post, result), answer in answers
        ]

    async def _judge_words(self, posts: Sequence[Post]) -> list[Detection | Blamed]:
        fetching = self._fetch is not None
        queries = [
            Query(p.text, lang=p.lang, explain=self._wanted, unseen=fetching and bool(p.images))
            for p in posts
        ]
        skipped = ["skipped" if post.images and not fetching else None for post in posts]
        return await self._detect(queries, skipped)

    async def _judge_with_pictures(self, posts: Sequence[ToScore]) -> list[Detection | Blamed]:
        if not (posts and (fetch := self._fetch)):
            return []
        with self.timings.stage("pictures"):
            pictures = await asyncio.gather(*(self._pictures(one, fetch) for one in posts))
        queries = [
            looking.query(one.post.text, own.seen, one.post.lang, self._wanted)
            for one, own in zip(posts, pictures, strict=True)
        ]
        return await self._detect(queries, [own.status for own in pictures])

    async def _detect(
        self, queries: Sequence[Query], image_statuses: Sequence[str | None]
    ) -> list[Detection | Blamed]:
        with self.timings.stage("detect"):
            detections = await self._models.detect(queries)
        return [
            replace(found, result=replace(found.result, image_status=status))
            if status and isinstance(found, Detection)
            else found
            for found, status in zip(detections, image_statuses, strict=True)
        ]

    async def _explain(self, detections: Sequence[Detection | Blamed]) -> list[Result | Blamed]:
        queries = [d.to_explain for d in detections if isinstance(d, Detection) and d.to_explain]
        answers = None
        if queries:
            with self.timings.stage("explain"):
                answers = await (self._in_time or self._models.explain)(queries)
        in_order = iter(answers or ())
        results: list[Result | Blamed] = []
        for found in detections:
            if isinstance(found, Blamed):
                results.append(found)
            elif found.to_explain:
                results.append(_explained(found.result, next(in_order, None)))
            else:
                results.append(found.result)
        return results

    async def _pictures(self, one: ToScore, fetch: Fetch) -> _Pictures:
        images = one.post.images[: self._models.pictures_per_post]
        outcomes = await asyncio.gather(*(self._picture(image, one, fetch) for image in images))
        missing = [outcome.status for outcome in outcomes if not isinstance(outcome, Seen)]
        seen = [outcome for outcome in outcomes if isinstance(outcome, Seen)]
        return _Pictures(seen, missing[0] if missing else None)

    async def _picture(self, image: str, one: ToScore, fetch: Fetch) -> Seen | PictureUnavailable:
        try:
            async with self._in_hand:
                picture = one.attached[image] if image in one.attached else await fetch(image)
                if isinstance(picture, PictureUnavailable):
                    return picture
                return await self._models.look(picture, one.post.text)
        except PictureUnavailable as failure:
            return failure


def _explained(result: Result, answer: Explanation | Blamed | None) -> Result:
    if answer is None:
        return replace(result, status=EXPLANATION_PENDING)
    if isinstance(answer, Blamed):
        return replace(result, status="explanation_failed")
    return replace(result, explanation=answer.text)
