"""Spacing out attempts at something that keeps failing."""

import time

_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 60.0


class Backoff:
    def __init__(self) -> None:
        self._pause = 0.0
        self._next_attempt = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_attempt

    def failed(self, at_least: float = 0) -> None:
        self._pause = min(self._pause * 2 or _FIRST_PAUSE, _LONGEST_PAUSE)
        self._next_attempt = time.monotonic() + max(self._pause, at_least)

    def succeeded(self) -> None:
        self._pause = self._next_attempt = 0.0
