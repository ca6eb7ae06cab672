"""Keeps the URLs in strangers' posts from reaching this machine or its network."""

import asyncio
import socket
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from deadpan.errors import PictureUnavailable

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Some Python versions call these global: protocol assignments, 6to4, and Azure's host agent.
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "2002::/16", "168.63.129.16/32")))


def is_public(address: str) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:  # Such as 2130706433 or 127.1, which the socket layer would accept.
        return False
    if isinstance(parsed, IPv6Address):
        if parsed in _NAT64:  # How a network with only IPv6 reaches IPv4.
            return is_public(str(IPv4Address(parsed.packed[-4:])))
        if parsed not in _GLOBAL_UNICAST:
            return False
    is_special = parsed.is_multicast or any(parsed in network for network in _NOT_PUBLIC)
    return parsed.is_global and not is_special


class AddressGuard(AbstractResolver):
    """The connection pool's resolver, so it can connect only to addresses that were checked.

    The pool does not resolve an address that is written in the URL: `check` each URL first.
    """

    def __init__(self, allowed_hosts: Iterable[str]) -> None:
        allowed = [URL(f"//{host}") for host in allowed_hosts]
        self._allowed = {(_name(url), url.explicit_port) for url in allowed}
        # Look-ups cannot be cancelled. On the loop's own threads, dead names would stall decoding.
        self._threads = ThreadPoolExecutor(16, thread_name_prefix="picture-dns")

    def check(self, url: URL) -> None:
        if url.scheme not in ("http", "https") or not url.raw_host:
            raise PictureUnavailable("blocked", "not an http or https URL")
        host = _name(url)
        is_address = ":" in host or host.replace(".", "").isdigit()
        if is_address and not is_public(host) and not self._is_allowed(host, url.port):
            raise PictureUnavailable("blocked", f"{host} is not a public address")

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        look_up = partial(socket.getaddrinfo, host, port, family, socket.SOCK_STREAM)
        found = await asyncio.get_running_loop().run_in_executor(self._threads, look_up)
        is_allowed = self._is_allowed(host.rstrip("."), port)
        usable = [
            ResolveResult(
                hostname=host,
                host=str(address[0]),
                port=port,
                family=found_family,
                proto=protocol,
                flags=socket.AI_NUMERICHOST,
            )
            for found_family, _, protocol, _, address in found
            if is_allowed or is_public(str(address[0]))
        ]
        if not usable:
            raise PictureUnavailable("blocked", f"{host} has no public address")
        return usable

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _is_allowed(self, host: str, port: int | None) -> bool:
        return (host, None) in self._allowed or (host, port) in self._allowed


def _name(url: URL) -> str:
    return (url.raw_host or "").rstrip(".")
