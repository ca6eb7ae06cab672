"""Why a connection ended, and how long to wait before the next."""

import random
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from deadpan.streaming.moments import as_utc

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


class Backoff:
    def __init__(self) -> None:
        self._failures: Counter[str] = Counter()

    def reset(self) -> None:
        self._failures.clear()

    def seconds_after(self, error: Interrupted) -> float:
        cause, asked = "network", None
        if isinstance(error, Refused):
            asked = _asked_wait(error)
            if asked is None:
                cause = "rate limit" if error.status in _RATE_LIMITED else "server"
        first, longest = WAITS[cause]
        own = min(longest, first * 2 ** min(self._failures[cause], 20))
        self._failures[cause] += 1
        # Jitter keeps bridges that fell together from returning together.
        return max(own * random.uniform(1, 1.25), min(asked or 0, _LONGEST_ASKED_WAIT))


def _asked_wait(error: Refused) -> float | None:
    headers = error.headers
    if after := headers.get("retry-after", "").strip():
        return float(after) if after.isdecimal() else _seconds_until(after)
    for prefix in ("x-rate-limit", "x-ratelimit", "ratelimit"):  # X, Mastodon, Bluesky.
        # X also answers 429 to a second connection, with a window that is not used up.
        is_used_up = headers.get(f"{prefix}-remaining", "0") == "0"
        if error.status in _RATE_LIMITED and is_used_up and f"{prefix}-reset" in headers:
            return _seconds_until(headers[f"{prefix}-reset"])
    return None


def _seconds_until(moment: str) -> float | None:
    """`None` for a time that is unreadable or, by this machine's clock, past."""
    for parse in (_from_epoch, datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError, OSError):
            seconds = (as_utc(parse(moment)) - datetime.now(UTC)).total_seconds()
            return seconds if seconds > 0 else None
    return None


def _from_epoch(seconds: str) -> datetime:
    return datetime.fromtimestamp(float(seconds), UTC)
