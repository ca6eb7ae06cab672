"""All that deadpan uses of Ray's private parts. pyproject.toml pins the Ray that has them.

One that goes missing stops the run, since the first of them keeps a port off the network.
"""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import ray
from ray import serve  # noqa: F401  Loads the modules that are looked into below.

from deadpan.errors import StreamError


def _private(path: str) -> Any:
    try:
        return attrgetter(path)(ray)
    except AttributeError:
        raise StreamError(
            f"deadpan cannot run on Ray {ray.__version__}, which has no ray.{path}. "
            "Install the Ray that deadpan asks for."
        ) from None


def bind_to_node_address() -> None:
    """Call this in a replica's constructor. Serve opens the socket straight afterwards.

    Each replica runs a gRPC server on every interface, and Serve has no setting for that. Callers
    use the node's address, which in a private cluster is loopback, so that one is enough.
    """
    add_port = _private("serve._private.replica.add_port_to_grpc_server")
    node = ray.util.get_node_ip_address()
    host = f"[{node}]" if ":" in node else node

    def on_node_address(server: object, address: str) -> int:
        if "[::]" not in address:
            raise StreamError(f"Ray {ray.__version__} would listen on {address}, unguarded.")
        return add_port(server, address.replace("[::]", host))

    vars(ray.serve._private.replica)["add_port_to_grpc_server"] = on_node_address


def keep_logs_off_the_terminal() -> None:
    """`log_to_driver` leaves the raylet's own messages there. They stay in Ray's files."""
    _private("_private.worker._worker_logs_enabled")
    ray._private.worker._worker_logs_enabled = False


def leave_out_services() -> None:
    """A private cluster has no use for these, and `ray.init` has no option to leave them out.

    A node gives its agent a fixed 15 s to start (ray-project/ray#65983). On a busy machine it
    fails, if all of these start beside it.
    """
    for path, answer in {
        "node.Node.start_monitor": None,  # The autoscaler.
        "node.Node.start_log_monitor": None,
        "services.start_api_server": (None, None),  # As when the dashboard does not start.
        "utils.get_dashboard_dependency_error": ImportError(),  # Gives the minimal agent.
    }.items():
        _private(f"_private.{path}")
        owner, _, name = f"_private.{path}".rpartition(".")
        setattr(_private(owner), name, lambda *_, answer=answer, **__: answer)


def serve_client() -> Any:
    """`None` unless Serve is up."""
    return _private("serve.context._get_global_client")(raise_if_no_controller_running=False)


@dataclass(frozen=True)
class Proxy:
    """Where Serve's HTTP proxy listens. A Serve that is already up keeps its own options."""

    host: str
    port: int

    @classmethod
    def current(cls) -> "Proxy | None":
        details = (client := serve_client()) and client.get_serve_details()
        if not details or not details["proxies"]:
            return None
        return cls(details["http_options"]["host"], details["http_options"]["port"])

    @property
    def url(self) -> str:
        """As the node that runs it would call it."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
