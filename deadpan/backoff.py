"""Spacing out attempts at something that keeps failing."""

import random
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


class Backoff:
    """Pauses that double with each failure in a row. Sleep as `failed` says, or ask `due`."""

    def __init__(self, first: float = 1.0, longest: float = 60.0) -> None:
        self._first, self._longest = first, longest
        self._pause = self._next_attempt = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_attempt

    def failed(self, at_least: float = 0) -> float:
        """The seconds until the next attempt."""
        self._pause = min(self._pause * 2 or self._first, self._longest)
        # Jitter keeps clients that fell together from returning together.
        seconds = max(self._pause * random.uniform(1, 1.25), at_least)
        self._next_attempt = time.monotonic() + seconds
        return seconds

    def succeeded(self) -> None:
        self._pause = self._next_attempt = 0.0


def retry_after(header: str | None) -> float:
    """The seconds that an HTTP `Retry-After` asks for, or 0."""
    header = (header or "").strip()
    return float(header) if header.isdecimal() else seconds_until(header)


def seconds_until(moment: str) -> float:
    """Until a time in an HTTP header. 0 if it is unreadable or, by this machine's clock, past."""
    for parse in (_from_epoch, datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError, OSError):
            then = parse(moment)
            return max(0.0, then.replace(tzinfo=then.tzinfo or UTC).timestamp() - time.time())
    return 0.0


def _from_epoch(seconds: str) -> datetime:
    return datetime.fromtimestamp(float(seconds), UTC)
