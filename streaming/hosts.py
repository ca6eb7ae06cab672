"""Telling this machine's own names from those of others."""

from ipaddress import ip_address


def is_loopback(host: str | None) -> bool:
    """By its spelling alone: no name is resolved."""
    try:
        return ip_address((host or "").strip("[]")).is_loopback
    except ValueError:
        return (host or "").lower() == "localhost"
