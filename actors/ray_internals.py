"""All that deadpan uses of Ray's private parts. pyproject.toml pins the Ray that has them.

One that goes missing stops the run, since the first of them keeps a port off the network.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import ray
from ray import serve  # noqa: F401  Loads the modules that are looked into below.

from deadpan.errors import StreamError
from deadpan.printable import how_ended

_WITHOUT_AGENT = [
    "--dashboard_agent_command=bash -c read",  # There must be one. It ends with the raylet.
    "--dashboard_agent_listen_port=-1",
    "--metrics-agent-port=-1",
    "--metrics_export_port=-1",
]
"""The raylet's flags. Of two with one name, the later holds."""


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
    """A private cluster needs no autoscaler, log monitor or dashboard, but `ray.init` starts them.

    They keep an idle machine warm, and on a busy one the node gives up on the dashboard's agent
    after a fixed 15 s (ray-project/ray#65983).
    """
    start = _private("_private.services.start_ray_process")

    def start_without_agent(command: list[str], kind: str, **options: Any) -> Any:
        return start(command + _WITHOUT_AGENT if kind == "raylet" else command, kind, **options)

    vars(ray._private.services)["start_ray_process"] = start_without_agent
    for name in ("start_monitor", "start_log_monitor", "start_api_server"):
        _private(f"_private.node.Node.{name}")
        setattr(ray._private.node.Node, name, lambda *_, **__: None)


def follow_services() -> Callable[[], str | None]:
    """Call this before `ray.init`. What it returns says how the raylet or the GCS has ended."""
    start, started = _private("_private.services.start_ray_process"), dict[str, Any]()

    def start_and_note(command: list[str], kind: str, **options: Any) -> Any:
        started[kind] = start(command, kind, **options)
        return started[kind]

    def cause_of_death() -> str | None:
        for kind in ("gcs_server", "raylet"):
            if kind in started and (status := started[kind].process.poll()) is not None:
                flags = dict(flag.partition("=")[::2] for flag in started[kind].process.args)
                return (
                    f"The private Ray cluster died: its {kind} ended {how_ended(status)}. "
                    f"Ray's logs are in {flags['--log_dir']}."
                )
        return None

    vars(ray._private.services)["start_ray_process"] = start_and_note
    return cause_of_death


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
