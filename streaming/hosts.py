"""This machine's own names and ports."""

import socket
from ipaddress import ip_address


def is_loopback(host: str | None) -> bool:
    """By its spelling alone: no name is resolved."""
    try:
        return ip_address((host or "").strip("[]")).is_loopback
    except ValueError:
        return (host or "").lower() == "localhost"


def free_port(wanted: int = 0, host: str = "127.0.0.1") -> int:
    """`wanted` if nothing listens there, or any free port for 0. Raises `OSError`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, wanted), family=family) as probe:
        return probe.getsockname()[1]
