"""Running the application on a connected cluster, and taking it down again."""

import asyncio
import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import ray
from ray import serve

from deadpan.actors.application import build, for_replicas, logging_config
from deadpan.actors.feed import Feed
from deadpan.actors.ray_internals import Proxy, serve_client
from deadpan.actors.remote import NO_ANSWER, Deployment, Handle
from deadpan.actors.settings import PipelineSettings
from deadpan.actors.status import RunStatus
from deadpan.errors import StreamError
from deadpan.models.checkpoint import Checkpoint
from deadpan.records import Post, Result, ToScore
from deadpan.streaming.blame import Blamed
from deadpan.streaming.pipeline import Score
from deadpan.streaming.settings import StreamSettings


@dataclass
class Deployed:
    ingress: Handle
    """The Gateway, or in a replay the Consumer."""
    api_url: str | None
    limits: StreamSettings
    """As sized for this cluster."""

    @contextmanager
    def scoring(self) -> Iterator[Score]:
        """For a replay's pipeline, which runs in this process."""
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, name="scoring", daemon=True).start()
        consumers = Deployment[ToScore, Result | Blamed](self.ingress, ToScore(Post()))
        try:
            yield lambda posts: asyncio.run_coroutine_threadsafe(consumers(posts), loop)
        finally:
            loop.call_soon_threadsafe(loop.stop)

    def ask(self, method: str, seconds: float) -> RunStatus | None:
        """The Gateway's answer, or `None` while it is being replaced."""
        asked = getattr(self.ingress, method).remote()
        try:
            status: RunStatus = asked.result(timeout_s=seconds)
        except NO_ANSWER:
            asked.cancel()
            return None
        for consumer in status.consumers:
            if consumer.failure:
                raise StreamError(consumer.failure)
        return status

    def replicas(self) -> dict[str, int]:
        """Those that are running, by deployment."""
        application = serve.status().applications.get(self.ingress.app_name)
        if application is None:
            raise StreamError("The application was removed from the Ray cluster.")
        return {
            name: sum(n for state, n in overview.replica_states.items() if state == "RUNNING")
            for name, overview in application.deployments.items()
        }


@contextmanager
def deployed(
    settings: PipelineSettings, model: Checkpoint, name: str, feed: Feed | None, port: int | None
) -> Iterator[Deployed]:
    """Entered once every replica is up. Without a port, no HTTP is served."""
    logging.getLogger("ray.serve").disabled = True
    application, serve_was_up = build(settings, model, feed), serve_client() is not None
    try:
        try:
            proxy = _start_serve(settings, port)
            route, logs = "/" if proxy else None, logging_config(settings)
            ingress = serve.run(application, name=name, route_prefix=route, logging_config=logs)
        except (RuntimeError, *NO_ANSWER) as error:
            raise StreamError(f"The deployments did not start: {_cause(name, error)}") from None
        limits = for_replicas(settings, ray.cluster_resources()).stream
        yield Deployed(ingress, proxy.url if proxy else None, limits)
    finally:
        if settings.serving.ray:  # A private cluster is about to end as a whole, which is quicker.
            with suppress(*NO_ANSWER):
                serve.delete(name)
                if not serve_was_up and not serve.status().applications:
                    serve.shutdown()  # Or our HTTP options would bind whoever comes next.


def _cause(name: str, error: Exception) -> str:
    """Serve's error only names the deployment. Its status ends with what a replica raised."""
    report = str(error)
    with suppress(KeyError, *NO_ANSWER):
        for deployment in serve.status().applications[name].deployments.values():
            if deployment.status == "DEPLOY_FAILED":
                report = deployment.message
    last_line = re.sub(r"\x1b\[[\d;]*m", "", report).strip().rpartition("\n")[2]
    return re.sub(r"^deadpan[\w.]+: ", "", last_line)


def _start_serve(settings: PipelineSettings, http_port: int | None) -> Proxy | None:
    logs = logging_config(settings)
    if http_port is None:
        serve.start(proxy_location="Disabled", logging_config=logs)
        return None
    wanted = {"host": settings.api.http_host, "port": http_port}
    serve.start(proxy_location="HeadOnly", http_options=wanted, logging_config=logs)
    if proxy := Proxy.current():
        settings.api.check_exposure(proxy.host)
    return proxy
