"""The Detector and Explainer deployments. Each merges its callers' batches into larger ones."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from itertools import islice
from typing import Any

from ray import serve

from deadpan.actors.load import Load, Occupancy
from deadpan.actors.sockets import bind_to_node_address
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.models.settings import ModelSettings

REQUEST_POSTS = 64
"""A request holds at most this many posts: `serve.batch` refuses one beyond its batch."""

STARTED_SECONDS = 0.05
"""Time for the word that an item has started to leave the replica, before the item can kill it."""

_CPU_BATCH = 128
_GPU_BATCH = 1024
_HUNG_SECONDS = 600
_MOST_REQUESTS = 128  # Beyond what consumers keep in flight, so that a `note` does not queue.


def _posts_in(requests: Sequence[Sequence[object]]) -> int:
    return sum(map(len, requests))


class _ModelReplica:
    def __init__(self, settings: ModelSettings, model_id: str, load: Load) -> None:
        from deadpan.models import engines, inference  # Only these replicas pay for them.

        bind_to_node_address()
        checkpoint = Checkpoint.open(settings.model)
        if checkpoint.id != model_id:
            raise ModelError(f"This node's {checkpoint.folder} is not the model that was launched.")
        kind = getattr(inference, serve.get_replica_context().deployment)
        self._model: Callable[[list[Any]], list[Any]] = kind(checkpoint, settings)
        if engines.choose(settings)[0] == "cuda":
            self.together.set_max_batch_size(_GPU_BATCH)  # type: ignore[attr-defined]
        self._turn = asyncio.Lock()
        self._load, self._occupancy = load, Occupancy()
        self._batch_began: float | None = None

    @serve.batch(max_batch_size=_CPU_BATCH, batch_wait_timeout_s=0.02, batch_size_fn=_posts_in)
    async def together(self, requests: list[list[Any]]) -> list[list[Any]]:
        async with self._turn:
            answers = iter(await self._answer([item for request in requests for item in request]))
        return [list(islice(answers, len(request))) for request in requests]

    async def alone(self, item: Any) -> AsyncIterator[Any]:
        """Says when the item has the replica to itself, and then answers."""
        async with self._turn:
            yield None
            await asyncio.sleep(STARTED_SECONDS)
            [answer] = await self._answer([item])
        yield answer

    async def note(self, load: Load) -> None:
        self._load = load

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return self._load.report(self._occupancy.since_last_asked())

    async def check_health(self) -> None:
        if self._batch_began and time.monotonic() - self._batch_began > _HUNG_SECONDS:
            raise ModelError(f"One batch has taken over {_HUNG_SECONDS} s.")

    async def _answer(self, items: list[Any]) -> list[Any]:
        self._batch_began = time.monotonic()
        try:
            with self._occupancy.working():  # In a thread, so that health checks are answered.
                return await asyncio.to_thread(self._model, items)
        finally:
            self._batch_began = None


@serve.deployment(max_ongoing_requests=_MOST_REQUESTS)
class Detector(_ModelReplica):
    """From `Query` to `Detection`."""


@serve.deployment(max_ongoing_requests=_MOST_REQUESTS)
class Explainer(_ModelReplica):
    """From `ExplainerQuery` to `Explanation`."""
