"""Calling the deployments through their handles."""

import logging
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, cast

from ray.exceptions import RayError, RayTaskError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from deadpan.actors.picture_workers import PictureWorkers
from deadpan.actors.settings import PipelineSettings
from deadpan.models.config import PictureConfig
from deadpan.models.looking import Seen
from deadpan.models.verdicts import Detection, ExplainerQuery, Explanation, Query
from deadpan.streaming import blame
from deadpan.streaming.blame import Answer, Blamed, Question
from deadpan.streaming.pictures.isolated import IsolatedFetcher
from deadpan.streaming.pictures.turns import InTurn
from deadpan.streaming.pipeline import POSTS_AT_ONCE
from deadpan.streaming.scoring import Fetch, Picture, Scorer

Handle = DeploymentHandle[object]
NO_ANSWER = (RayError, RayServeException, TimeoutError)

HARMLESS_QUERY = Query("Good morning", lang="en", explain="none")
HARMLESS_EXPLAINER_QUERY = ExplainerQuery("great", None)

_log = logging.getLogger("ray.serve")


class Deployment(Generic[Question, Answer]):
    """Gives `blame` its `Replicas`."""

    def __init__(self, handle: Handle, harmless: Question) -> None:
        self._handle, self._harmless = handle, harmless
        self._callers, self._heard_at = 0, 0.0

    @property
    def silent_seconds(self) -> float:
        """How long it has had questions, and answered none."""
        return time.monotonic() - self._heard_at if self._callers else 0.0

    async def __call__(self, questions: Sequence[Question]) -> list[Answer | Blamed]:
        """An answer or `Blamed` for each, however long that takes."""
        if not self._callers:
            self._heard_at = time.monotonic()
        self._callers += 1
        try:
            answers: list[Answer | Blamed] = []
            for start in range(0, len(questions), POSTS_AT_ONCE):
                answers += await blame.answers(self, questions[start : start + POSTS_AT_ONCE])
            return answers
        finally:
            self._callers -= 1

    async def together(self, questions: Sequence[Question]) -> Sequence[Answer]:
        with self._translating(blame.Failed):
            return await self._handle.together.remote(questions)

    async def alone(self, question: Question) -> Answer:
        with self._translating(blame.Unanswered):
            asked = self._handle.options(method_name="alone", stream=True).remote(question)
            stream = cast(AsyncIterator[Answer], asked)
            await anext(stream)
        with self._translating(blame.Failed):
            return await anext(stream)

    async def control(self) -> None:
        await self.together([self._harmless])

    @contextmanager
    def _translating(self, outcome: type[Exception]) -> Iterator[None]:
        name = self._handle.deployment_name
        try:
            yield
        except RayServeException as error:  # Full, or with no replica at all.
            raise blame.Unanswered from error
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else None
            reason = f"the {name} raised {cause!r:.200}" if cause else f"the {name} died or hung"
            _log.warning("Trying again, since %s", reason)
            raise outcome(reason) from error
        self._heard_at = time.monotonic()


class RemoteModels:
    """The scorer's `Models`, on a cluster. The caller decodes the pictures, off the GPU actors."""

    posts_at_once = POSTS_AT_ONCE

    def __init__(
        self,
        settings: PipelineSettings,
        pictures: PictureConfig,
        detector: Handle,
        explainer: Handle | None,
        picture_workers: int,
    ) -> None:
        self.pictures_per_post = pictures.max_per_post
        self.detector = Deployment[Query, Detection](detector, HARMLESS_QUERY)
        self._explainer = explainer and Deployment[ExplainerQuery, Explanation](
            explainer, HARMLESS_EXPLAINER_QUERY
        )
        self._workers = PictureWorkers(pictures, settings.models.ocr, picture_workers)
        self._settings, self._fetcher = settings, IsolatedFetcher(settings.pictures)

    def scorer(self, *, patient: bool) -> Scorer:
        """A patient one works through a backlog, and gives up nothing to keep verdicts coming."""
        fetch: Fetch = InTurn(self._fetcher.fetch) if patient else self._fetcher.fetch
        return Scorer(
            self,
            fetch if self._settings.pictures.images else None,
            "sarcastic" if self._explainer else "none",
            None if patient else self._settings.stream.explain_timeout,
        )

    async def look(self, picture: Picture, post_text: str) -> Seen:
        return await self._workers.look(picture, post_text)

    async def detect(self, queries: Sequence[Query]) -> list[Detection | Blamed]:
        return await self.detector(queries)

    async def explain(self, queries: Sequence[ExplainerQuery]) -> list[Explanation | Blamed]:
        assert self._explainer, "without an explainer, the detector hands nothing on"
        return await self._explainer(queries)

    def close(self) -> None:
        self._fetcher.close()
        self._workers.close()
