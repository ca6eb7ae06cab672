"""Where Serve's HTTP proxy listens. A Serve that is already up keeps its own options."""

from dataclasses import dataclass

from ray.serve.context import _get_global_client


@dataclass(frozen=True)
class Proxy:
    host: str
    port: int

    @classmethod
    def current(cls) -> "Proxy | None":
        client = _get_global_client(raise_if_no_controller_running=False)
        details = client.get_serve_details() if client else None
        if not details or not details["proxies"]:
            return None
        return cls(details["http_options"]["host"], details["http_options"]["port"])

    @property
    def url(self) -> str:
        """As the node that runs it would call it."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
