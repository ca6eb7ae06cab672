"""Calling the deployments through their handles."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ray.exceptions import RayError, RayTaskError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from deadpan.actors.model_actors import REQUEST_POSTS
from deadpan.actors.picture_workers import PictureWorkers
from deadpan.models import looking, verdicts
from deadpan.models.verdicts import Detection, ExplainerQuery, Query
from deadpan.records import Post
from deadpan.store.schema import Row
from deadpan.streaming import blame

Handle = DeploymentHandle[Any]

_log = logging.getLogger("ray.serve")


@dataclass(frozen=True)
class Deployment:
    """Gives `blame` its `Replicas`."""

    handle: Handle
    harmless: Any

    async def __call__(self, items: Sequence[Any]) -> list[Any]:
        """An answer or `Blamed` for each item, however long that takes."""
        parts = [items[at : at + REQUEST_POSTS] for at in range(0, len(items), REQUEST_POSTS)]
        answered = await asyncio.gather(*(blame.answers(self, part) for part in parts))
        return [answer for part in answered for answer in part]

    async def together(self, items: Sequence[Any]) -> Sequence[Any]:
        with self._translating(blame.Failed):
            return await self.handle.together.remote(items)

    async def alone(self, item: Any) -> Any:
        with self._translating(blame.Unanswered):
            stream: Any = self.handle.options(method_name="alone", stream=True).remote(item)
            await anext(stream)
        with self._translating(blame.Failed):
            return await anext(stream)

    async def control(self) -> None:
        await self.together([self.harmless])

    @contextmanager
    def _translating(self, outcome: type[Exception]) -> Iterator[None]:
        name = self.handle.deployment_name
        try:
            yield
        except RayServeException as error:  # Full, or with no replica at all.
            raise blame.Unanswered from error
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else None
            reason = f"the {name} raised {cause!r:.200}" if cause else f"the {name} died"
            _log.warning("Trying again, since %s", reason)
            raise outcome(reason) from error


class RemoteModels:
    """Gives `streaming` its `Models`. Pictures are decoded by the caller, off the GPU actors."""

    def __init__(self, detector: Handle, explainer: Handle | None, workers: PictureWorkers) -> None:
        self._detector = Deployment(detector, Query("Good morning", lang="en", explain="none"))
        self._explainer = explainer and Deployment(explainer, ExplainerQuery("great", None))
        self._workers = workers
        self.pictures_per_post = workers.config.max_per_post

    def reads(self, lang: str | None) -> bool:
        return verdicts.reads(lang)

    async def look(self, picture: bytes, post_text: str) -> looking.Seen:
        return await self._workers.look(picture, post_text)

    async def detect(
        self, posts: Sequence[tuple[Post, list[looking.Seen]]]
    ) -> list[Detection | blame.Blamed]:
        explain: verdicts.Explain = "sarcastic" if self._explainer else "none"
        return await self._detector(
            [looking.query(post.text, seen, post.lang, explain) for post, seen in posts]
        )

    async def explain(self, queries: Sequence[ExplainerQuery]) -> list[Row]:
        assert self._explainer, "without an explainer, the detector hands nothing on"
        failed = {"explanation": None, "status": "explanation_failed"}
        answers = await self._explainer(queries)
        return [
            failed
            if isinstance(one, blame.Blamed)
            else {"explanation": one.text, "status": one.status}
            for one in answers
        ]
