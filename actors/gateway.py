"""The Gateway deployment: the HTTP API on the feed's own models, and the home of the `Keeper`."""

import asyncio

from fastapi import FastAPI
from ray import serve

from deadpan.actors.api import create_api
from deadpan.actors.feed import Feed
from deadpan.actors.fleet import RayFleet
from deadpan.actors.keeper import Keeper
from deadpan.actors.ray_internals import Proxy, bind_to_node_address
from deadpan.actors.remote import Handle, RemoteModels
from deadpan.actors.settings import PipelineSettings
from deadpan.actors.status import RunStatus
from deadpan.models.config import PictureConfig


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
        self._keeper = Keeper(feed, RayFleet(handles), scorer, proxy.url if proxy else None)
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
