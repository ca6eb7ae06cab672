"""The Detector and Explainer deployments. Each merges its callers' batches into larger ones."""

import asyncio
import faulthandler
from collections.abc import AsyncIterator, Callable, Sequence
from itertools import islice
from typing import Generic, TypeVar

import ray
from ray import serve

from deadpan.actors.load import Load, Occupancy
from deadpan.actors.ray_internals import bind_to_node_address
from deadpan.models import engines
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.models.settings import ModelSettings
from deadpan.models.verdicts import Detection, ExplainerQuery, Explanation, Query
from deadpan.streaming.blame import STARTED_SECONDS, Answer

Asked = TypeVar("Asked", Query, ExplainerQuery)

_CPU_BATCH = 128
_GPU_BATCH = 1024
_HUNG_SECONDS = 60
_HUNG_SECONDS_PER_PART = 1.0  # More, for each post and picture in the batch.
_FIRST_PICTURE_SECONDS = 600  # It loads the picture encoder, and may have to convert it.
_MOST_REQUESTS = 1000  # Beyond what consumers keep in flight, so that a `note` does not queue.
_STANDARD_ERROR = 2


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
    def __init__(self, settings: ModelSettings, model_id: str, load: Load) -> None:
        bind_to_node_address()
        checkpoint = Checkpoint.open(settings.model)
        if checkpoint.id != model_id:
            raise ModelError(f"This node's {checkpoint.folder} is not the model that was launched.")
        if device_of(settings, ray.get_gpu_ids()) == "cuda":
            self.together.set_max_batch_size(_GPU_BATCH)  # type: ignore[attr-defined]
        self._model: Callable[[list[Asked]], list[Answer]] = self._open(checkpoint, settings)
        self._turn = asyncio.Lock()
        self._load, self._occupancy = load, Occupancy()
        self._has_seen_a_picture = False

    def _open(
        self, checkpoint: Checkpoint, settings: ModelSettings
    ) -> Callable[[list[Asked]], list[Answer]]:
        raise NotImplementedError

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
        """The watchdog is a C thread, so it also ends code that never lets go of the GIL."""
        pictures = sum(len(query.pictures) for query in queries)
        seconds = _HUNG_SECONDS + _HUNG_SECONDS_PER_PART * (len(queries) + pictures)
        if pictures and not self._has_seen_a_picture:
            self._has_seen_a_picture = True
            seconds += _FIRST_PICTURE_SECONDS
        faulthandler.dump_traceback_later(seconds, file=_STANDARD_ERROR, exit=True)
        try:
            return self._model(queries)
        finally:
            faulthandler.cancel_dump_traceback_later()


@serve.deployment(max_ongoing_requests=_MOST_REQUESTS)
class Detector(_ModelReplica[Query, Detection]):
    def _open(
        self, checkpoint: Checkpoint, settings: ModelSettings
    ) -> Callable[[list[Query]], list[Detection]]:
        from deadpan.models import inference  # Only these replicas pay for it.

        return inference.Detector(checkpoint, settings)


@serve.deployment(max_ongoing_requests=_MOST_REQUESTS)
class Explainer(_ModelReplica[ExplainerQuery, Explanation]):
    def _open(
        self, checkpoint: Checkpoint, settings: ModelSettings
    ) -> Callable[[list[ExplainerQuery]], list[Explanation]]:
        from deadpan.models import inference

        return inference.Explainer(checkpoint, settings)
