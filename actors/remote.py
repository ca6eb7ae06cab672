"""The model deployments as their callers see them."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ray.exceptions import (
    NodeDiedError,
    ObjectLostError,
    OutOfMemoryError,
    RayActorError,
    RayTaskError,
)
from ray.serve.exceptions import BackPressureError, DeploymentUnavailableError
from ray.serve.handle import DeploymentHandle

from deadpan.actors.model_actors import DETECTOR_BATCH, EXPLAINER_BATCH
from deadpan.models import pixels, verdicts
from deadpan.models.config import PictureConfig
from deadpan.models.verdicts import Detection, ExplainerQuery, Query
from deadpan.streaming.errors import PictureUnavailable, StreamError
from deadpan.streaming.post import Post

Handle = DeploymentHandle[Any]

_log = logging.getLogger("ray.serve")
_PASSING = (
    RayActorError,
    NodeDiedError,
    OutOfMemoryError,
    ObjectLostError,
    BackPressureError,
    DeploymentUnavailableError,
)


async def call(handle: Handle, request: Any) -> Any:
    """A busy or dead replica means waiting for the next one, never a lost post."""
    delay = 0.2
    while True:
        try:
            return await handle.remote(request)
        except _PASSING as error:
            _log.warning("Retrying %s after %s", handle.deployment_name, type(error).__name__)
        except RayTaskError as error:
            if isinstance(error.cause, StreamError):
                raise error.cause from None
            raise StreamError(f"The {handle.deployment_name} failed: {error.cause!r}") from error
        await asyncio.sleep(delay)
        delay = min(2 * delay, 5.0)


async def _in_parts(handle: Handle, items: Sequence[Any], size: int) -> list[Any]:
    parts = [items[start : start + size] for start in range(0, len(items), size)]
    answers = await asyncio.gather(*(call(handle, part) for part in parts))
    return [answer for part in answers for answer in part]


@dataclass(frozen=True)
class RemoteModels:
    """Gives `streaming` its `Models`. Pictures are decoded by the caller, off the GPU actors."""

    detector: Handle
    explainer: Handle | None
    pictures: PictureConfig

    @property
    def pictures_per_post(self) -> int:
        return self.pictures.max_per_post

    def reads(self, lang: str | None) -> bool:
        return verdicts.reads(lang)

    def decode(self, picture: bytes) -> pixels.Pixels:
        try:
            return pixels.decode(picture, self.pictures)
        except pixels.PictureError as error:
            raise PictureUnavailable(error.status, str(error)) from None

    async def detect(self, posts: Sequence[tuple[Post, list[pixels.Pixels]]]) -> list[Detection]:
        explain: verdicts.Explain = "sarcastic" if self.explainer else "none"
        queries = [Query(post.text, tuple(shown), post.lang, explain) for post, shown in posts]
        return await _in_parts(self.detector, queries, DETECTOR_BATCH)

    async def explain(self, queries: Sequence[ExplainerQuery]) -> list[str]:
        assert self.explainer, "without an explainer, the detector hands nothing on"
        return await _in_parts(self.explainer, queries, EXPLAINER_BATCH)
