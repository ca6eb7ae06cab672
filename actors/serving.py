"""Running the application on a connected cluster, and taking it down again."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ray import serve
from ray.exceptions import RayError
from ray.serve.context import _get_global_client
from ray.serve.exceptions import RayServeException

from deadpan.actors.remote import Handle
from deadpan.streaming.errors import StreamError

_LOGGING = {"log_level": "WARNING", "enable_access_log": False}


@dataclass
class Deployed:
    consumers: Handle
    api_url: str | None
    _unhealthy: set[str] = field(default_factory=set)

    def newly_unhealthy(self) -> list[str]:
        """The deployments that have lost a replica since this was last asked."""
        application = serve.status().applications.get(self.consumers.app_name)
        known, self._unhealthy = self._unhealthy, set()
        for name, overview in application.deployments.items() if application else ():
            if overview.status.value != "HEALTHY" or "STARTING" in overview.replica_states:
                self._unhealthy.add(name)
        return sorted(self._unhealthy - known)


@contextmanager
def deployed(
    application: serve.Application, name: str, http_port: int | None, *, shared_cluster: bool
) -> Iterator[Deployed]:
    """Entered once every replica is up. Without a port, no HTTP is served."""
    logging.getLogger("ray.serve").disabled = True
    serve_was_up = _get_global_client(raise_if_no_controller_running=False) is not None
    try:
        try:
            api_url = _start_serve(http_port)
            route = "/" if api_url else None
            serve.run(application, name=name, route_prefix=route, logging_config=_LOGGING)
        except (RuntimeError, TimeoutError, RayError, RayServeException) as error:
            last_line = re.sub(r"\x1b\[[\d;]*m", "", str(error)).strip().rpartition("\n")[2]
            raise StreamError(f"The deployments did not start: {last_line}") from None
        yield Deployed(serve.get_deployment_handle("Consumer", name), api_url)
    finally:
        if shared_cluster:  # A private one is about to end as a whole, which is quicker.
            with suppress(RayServeException):
                serve.delete(name)
                if not serve_was_up and not serve.status().applications:
                    serve.shutdown()  # Or our HTTP options would bind whoever comes next.


def _start_serve(http_port: int | None) -> str | None:
    """Where the API may be served. A Serve that is already up keeps its own HTTP options."""
    if http_port is None:
        serve.start(proxy_location="Disabled", logging_config=_LOGGING)
        return None
    wanted = {"host": "127.0.0.1", "port": http_port}
    serve.start(proxy_location="HeadOnly", http_options=wanted, logging_config=_LOGGING)
    client = _get_global_client()
    assert client
    details = client.get_serve_details()
    actual = details["http_options"]
    # The API has no authentication, so it is never put on a proxy that others can reach.
    if not details["proxies"] or actual["host"] not in ("127.0.0.1", "localhost"):
        return None
    return f"http://127.0.0.1:{actual['port']}"
