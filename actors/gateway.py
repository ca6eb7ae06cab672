"""The Gateway deployment: the HTTP API on the feed's own models, and the home of the `Keeper`."""

import asyncio
from collections.abc import Mapping, Sequence

from fastapi import FastAPI
from ray import serve

from deadpan.actors.api import create_api
from deadpan.actors.feed import Feed
from deadpan.actors.keeper import Keeper
from deadpan.actors.load import Load
from deadpan.actors.ray_internals import Proxy, bind_to_node_address
from deadpan.actors.remote import NO_ANSWER, Handle, RemoteModels
from deadpan.actors.settings import PipelineSettings
from deadpan.actors.status import RunStatus
from deadpan.models.config import PictureConfig

_ANSWER_SECONDS = 3.0
_STOP_SECONDS = 30.0


# Beyond the API's own limit, so that refusals and probes are answered at once.
@serve.deployment(max_ongoing_requests=256)
@serve.ingress()
class Gateway:
    async def __init__(  # type: ignore[misc]
        self,
        settings: PipelineSettings,
        pictures: PictureConfig,
        detector: Handle,
        explainer: Handle | None,
        consumer: Handle,
        feed: Feed,
    ) -> None:
        bind_to_node_address()
        proxy = await asyncio.to_thread(Proxy.current)
        if proxy:
            settings.api.check_exposure(proxy.host)
        models = RemoteModels(settings, pictures, detector, explainer, picture_workers=1)
        scorer = models.scorer(patient=False)
        handles = {"Consumer": consumer, "Detector": detector}
        handles |= {"Explainer": explainer} if explainer else {}
        self._keeper = Keeper(feed, _Fleet(handles), scorer, proxy.url if proxy else None)
        self._api = create_api(settings.api, scorer, lambda: self._keeper.status)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._api

    async def status(self) -> RunStatus:
        return self._keeper.status

    async def stop(self) -> RunStatus:
        return await self._keeper.stop()

    async def __del__(self) -> None:
        if hasattr(self, "_keeper"):
            self._keeper.cancel()


class _Fleet:
    """Speaks to every replica for the keeper. One that is slow to answer is left out."""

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
        except NO_ANSWER:
            return []
        return [answer for answer in answers if not isinstance(answer, BaseException)]
