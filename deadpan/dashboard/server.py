"""Listening for the dashboard's requests."""

import socket

import uvicorn

from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.dashboard.routes import create_app
from deadpan.dashboard.settings import DashboardSettings
from deadpan.errors import StreamError
from deadpan.store.location import Where
from deadpan.streaming.hosts import is_loopback
from deadpan.streaming.pictures.settings import PictureSettings

_SHORTEST_TOKEN = 16


class Dashboard:
    """Once made it is listening at `url`, and it answers while `serve` runs."""

    def __init__(
        self,
        results: Where,
        settings: DashboardSettings,
        pictures: PictureSettings,
        api_token: str | None = None,
        rule: SpikeSettings | None = None,
    ) -> None:
        app = create_app(results, pictures, _token(settings), api_token, rule)
        host, port = settings.dashboard_host, settings.dashboard_port
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            reason = (error.strerror or str(error)).partition(" (while")[0]
            raise StreamError(
                f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host."
            ) from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        self._server = uvicorn.Server(
            uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=3)
        )

    def serve(self) -> None:
        """Blocks until Ctrl-C or `stop`."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _token(settings: DashboardSettings) -> str | None:
    token = settings.dashboard_token and settings.dashboard_token.get_secret_value().strip()
    if not token and not is_loopback(settings.dashboard_host):
        raise StreamError(
            f"Others could read the posts on {settings.dashboard_host}, so it needs a token. "
            "Set DEADPAN_DASHBOARD_TOKEN to a long random string."
        )
    if token and len(token) < _SHORTEST_TOKEN:
        raise StreamError(f"The dashboard's token needs at least {_SHORTEST_TOKEN} characters.")
    return token or None
