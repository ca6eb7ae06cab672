"""Speaking to every replica of a run at once."""

import asyncio
from collections.abc import Mapping, Sequence

from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from deadpan.actors.load import Load
from deadpan.actors.remote import Handle

_ANSWER_SECONDS = 3.0
_STOP_SECONDS = 30.0


class RayFleet:
    """The keeper's `Fleet`. A replica that is slow to answer is left out."""

    def __init__(self, handles: Mapping[str, Handle]) -> None:
        self._handles = handles
        self.deployments: Sequence[str] = list(handles)

    async def note(self, deployment: str, load: Load) -> list[object]:
        return await self._ask_all(deployment, _ANSWER_SECONDS, "note", load)

    async def stop_consumers(self) -> list[object]:
        return await self._ask_all("Consumer", _STOP_SECONDS, "stop")

    async def _ask_all(
        self, deployment: str, seconds: float, method: str, *arguments: object
    ) -> list[object]:
        try:
            asked = self._handles[deployment].broadcast(method, *arguments)
            # The asynchronous form would give up on all of them for one that is slow.
            answers = await asyncio.to_thread(
                asked.results, timeout_s=seconds, return_exceptions=True
            )
        except (RayError, RayServeException, TimeoutError):
            return []
        return [answer for answer in answers if not isinstance(answer, BaseException)]
