"""Keeping a replica's own socket off the interfaces that its node does not use."""

from typing import Any

import ray
from ray.serve._private import replica


def bind_to_node_address() -> None:
    """Call this in a replica's constructor. Serve opens the socket straight afterwards.

    Each replica runs a gRPC server on every interface, and Serve has no setting for that. Callers
    use the node's address, which in a private cluster is loopback, so that one is enough.
    """
    add_port = getattr(replica, "add_port_to_grpc_server", None)
    if add_port is None:
        return
    node = ray.util.get_node_ip_address()
    host = f"[{node}]" if ":" in node else node

    def on_node_address(server: Any, address: str) -> int:
        return add_port(server, address.replace("[::]", host))

    setattr(replica, "add_port_to_grpc_server", on_node_address)  # noqa: B010
