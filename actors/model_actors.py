"""The Detector and Explainer deployments. Each merges its callers' batches into larger ones."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Generic, TypeVar

import numpy as np
import ray
from ray import serve

from deadpan.actors.load import Load, Occupancy
from deadpan.actors.ray_internals import bind_to_node_address
from deadpan.actors.remote import HARMLESS_EXPLAINER_QUERY, HARMLESS_QUERY
from deadpan.models import engines
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.models.settings import ModelSettings
from deadpan.models.text import MAX_CHARACTERS
from deadpan.models.verdicts import Detection, ExplainerQuery, Explanation, Query
from deadpan.streaming.blame import STARTED_SECONDS, Answer
from deadpan.streaming.workers import dying_after

Asked = TypeVar("Asked", Query, ExplainerQuery)

_CPU_BATCH = 128
_GPU_BATCH = 1024
_HUNG_SECONDS = 10
_HUNG_SECONDS_PER_PART = 0.25
"""More, for each part of the batch. A post is one, and one more for each 250 characters."""
_PARTS_PER_PICTURE = 4
_MOST_REQUESTS = 1000  # Beyond what consumers keep in flight, so that a `note` does not queue.


def _posts_in(requests: Sequence[Sequence[object]]) -> int:
    return sum(map(len, requests))


def device_of(settings: ModelSettings, reserved_gpus: Sequence[object]) -> str:
    device, _ = engines.choose(settings)
    if reserved_gpus and device != "cuda":
        raise ModelError(
            "This replica reserves a GPU that it cannot use: torch sees none, or the settings ask "
            "for the CPU. Install the driver and a CUDA build of torch, or set device to cpu and "
            "leave gpus_per_replica out."
        )
    return device


class _ModelReplica(Generic[Asked, Answer]):
    harmless: Asked
    slowness = 1

    def __init__(self, settings: ModelSettings, model_id: str, load: Load) -> None:
        bind_to_node_address()
        checkpoint = Checkpoint.open(settings.model)
        if checkpoint.id != model_id:
            raise ModelError(f"This node's {checkpoint.folder} is not the model that was launched.")
        if device_of(settings, ray.get_gpu_ids()) == "cuda":
            self.together.set_max_batch_size(_GPU_BATCH)  # type: ignore[attr-defined]
        from deadpan.models import inference  # Only these replicas pay for it.

        model = getattr(inference, serve.get_replica_context().deployment)
        self._model: Callable[[list[Asked]], list[Answer]] = model(checkpoint, settings)
        self._model([self.harmless])  # A first answer is slow, and must not look hung.
        self._turn = asyncio.Lock()
        self._load, self._occupancy = load, Occupancy()
        self._has_seen_a_picture = False

    @serve.batch(max_batch_size=_CPU_BATCH, batch_wait_timeout_s=0.02, batch_size_fn=_posts_in)
    async def together(self, requests: list[list[Asked]]) -> list[list[Answer]]:
        async with self._turn:
            answers = iter(await self._answer([query for asked in requests for query in asked]))
        return [list(islice(answers, len(asked))) for asked in requests]

    async def alone(self, query: Asked) -> AsyncIterator[Answer | None]:
        """Says when the query has the replica to itself, and then answers."""
        async with self._turn:
            yield None
            await asyncio.sleep(STARTED_SECONDS)
            [answer] = await self._answer([query])
        yield answer

    async def note(self, load: Load) -> None:
        self._load = load

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return self._load.report(self._occupancy.since_last_asked())

    async def _answer(self, queries: list[Asked]) -> list[Answer]:
        with self._occupancy.working():  # In a thread, so that health checks are answered.
            return await asyncio.to_thread(self._answer_or_die, queries)

    def _answer_or_die(self, queries: list[Asked]) -> list[Answer]:
        pictures = [picture for query in queries for picture in query.pictures]
        if pictures and not self._has_seen_a_picture:
            # A post with no words loads the encoder, which may take minutes.
            self._model([replace(self.harmless, text="", pictures=(np.zeros_like(pictures[0]),))])
            self._has_seen_a_picture = True
        parts = sum(1 + min(len(query.text), MAX_CHARACTERS) / 250 for query in queries)
        parts += _PARTS_PER_PICTURE * len(pictures)
        with dying_after(_HUNG_SECONDS + _HUNG_SECONDS_PER_PART * self.slowness * parts):
            return self._model(queries)


@serve.deployment(max_ongoing_requests=_MOST_REQUESTS)
class Detector(_ModelReplica[Query, Detection]):
    harmless = HARMLESS_QUERY


@serve.deployment(max_ongoing_requests=_MOST_REQUESTS)
class Explainer(_ModelReplica[ExplainerQuery, Explanation]):
    harmless = HARMLESS_EXPLAINER_QUERY
    slowness = 4
