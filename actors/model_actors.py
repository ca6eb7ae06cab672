"""The Detector and Explainer deployments. Each merges its callers' batches into larger ones."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import islice
from typing import TypeVar

from ray import serve

from deadpan.actors.sockets import bind_to_node_address
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.models.settings import ModelSettings
from deadpan.models.verdicts import Detection, ExplainerQuery, Query

DETECTOR_BATCH = 64
EXPLAINER_BATCH = 16
"""A request holds at most this many posts: `serve.batch` refuses a larger one."""

Question = TypeVar("Question")
Answer = TypeVar("Answer")


def _posts_in(requests: Sequence[Sequence[object]]) -> int:
    return sum(map(len, requests))


async def _answer_together(
    model: Callable[[list[Question]], list[Answer]], requests: Sequence[Sequence[Question]]
) -> list[list[Answer]]:
    # In a thread, so that health checks are answered meanwhile.
    answers = iter(await asyncio.to_thread(model, [q for request in requests for q in request]))
    return [list(islice(answers, len(request))) for request in requests]


def _open_checkpoint(settings: ModelSettings, expected_id: str) -> Checkpoint:
    checkpoint = Checkpoint.open(settings.model)
    if checkpoint.id != expected_id:
        raise ModelError(f"This node's {checkpoint.folder} is not the model that was launched.")
    return checkpoint


@serve.deployment(max_ongoing_requests=64)
class Detector:
    def __init__(self, settings: ModelSettings, model_id: str) -> None:
        from deadpan.models import inference  # Only these replicas pay for torch.

        bind_to_node_address()
        checkpoint = _open_checkpoint(settings, model_id)
        self._model = inference.Detector(checkpoint, settings.device, settings.threshold)

    @serve.batch(max_batch_size=DETECTOR_BATCH, batch_wait_timeout_s=0.01, batch_size_fn=_posts_in)
    async def __call__(self, requests: list[list[Query]]) -> list[list[Detection]]:
        return await _answer_together(self._model, requests)


@serve.deployment(max_ongoing_requests=64)
class Explainer:
    def __init__(self, settings: ModelSettings, model_id: str) -> None:
        from deadpan.models import inference

        bind_to_node_address()
        self._model = inference.Explainer(_open_checkpoint(settings, model_id), settings.device)

    @serve.batch(max_batch_size=EXPLAINER_BATCH, batch_wait_timeout_s=0.05, batch_size_fn=_posts_in)
    async def __call__(self, requests: list[list[ExplainerQuery]]) -> list[list[str]]:
        return await _answer_together(self._model, requests)
