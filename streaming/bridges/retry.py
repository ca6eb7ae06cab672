"""Why a connection ended, and how long to wait before the next."""

from collections.abc import Mapping

from deadpan.backoff import Backoff, retry_after, seconds_until

# The first and the longest wait in seconds, after X's guidance, which suits the others too.
WAITS = {"network": (0.25, 30.0), "server": (5.0, 320.0), "rate limit": (60.0, 960.0)}
_LONGEST_ASKED_WAIT = 24 * 3600.0
_RATE_LIMITED = (420, 429)
_PASSING_CLIENT_ERRORS = (408, 409, 425, *_RATE_LIMITED)


class Interrupted(Exception):
    """The connection failed or ended. Another may work."""


class Refused(Interrupted):
    """The server answered with an HTTP error."""

    def __init__(self, status: int, headers: Mapping[str, str], body: str) -> None:
        super().__init__(f"HTTP {status} {body}".strip())
        self.status, self.body = status, body
        self.headers = {name.lower(): value for name, value in headers.items()}

    @property
    def blames_request(self) -> bool:
        return self.status < 500 and self.status not in _PASSING_CLIENT_ERRORS

    @property
    def asked_wait(self) -> float:
        if after := retry_after(self.headers.get("retry-after")):
            return after
        for prefix in ("x-rate-limit", "x-ratelimit", "ratelimit"):  # X, Mastodon, Bluesky.
            # X also answers 429 to a second connection, with a window that is not used up.
            is_used_up = self.headers.get(f"{prefix}-remaining", "0") == "0"
            if self.status in _RATE_LIMITED and is_used_up and f"{prefix}-reset" in self.headers:
                return seconds_until(self.headers[f"{prefix}-reset"])
        return 0


class Waits:
    """Each cause of failure backs off by itself."""

    def __init__(self) -> None:
        self._backoffs = {cause: Backoff(*limits) for cause, limits in WAITS.items()}

    def seconds_after(self, error: Interrupted) -> float:
        cause, asked = "network", 0.0
        if isinstance(error, Refused) and not (asked := error.asked_wait):
            cause = "rate limit" if error.status in _RATE_LIMITED else "server"
        return self._backoffs[cause].failed(min(asked, _LONGEST_ASKED_WAIT))
