"""Who may use the API, and how much."""

import math
import secrets
import time
from collections.abc import Callable

from fastapi import HTTPException, Request

from deadpan.actors.requests import MAX_POSTS
from deadpan.actors.settings import ApiSettings
from deadpan.errors import StreamError
from deadpan.streaming.hosts import is_loopback


def check_token(settings: ApiSettings, request: Request) -> None:
    try:
        token = settings.api_token_value()
    except StreamError as error:
        raise HTTPException(503, str(error)) from None
    if token is None:
        # A web page can reach loopback too, by a form or by a name that it points there.
        if "origin" in request.headers or not is_loopback(request.url.hostname):
            raise HTTPException(403, "Without a token, the API answers only programs on loopback.")
        return
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode(), token.encode()):
        challenge = {"WWW-Authenticate": "Bearer"}
        raise HTTPException(401, "Send the API token as `Authorization: Bearer TOKEN`.", challenge)


class RateLimit:
    """A token bucket of posts, for all callers together. It holds at least one whole batch."""

    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_second, self._clock = per_second, clock
        self._left = self._most = max(per_second, MAX_POSTS)
        self._counted_at = clock()

    def take(self, posts: int) -> None:
        now = self._clock()
        self._left = min(self._most, self._left + (now - self._counted_at) * self._per_second)
        self._counted_at = now
        if posts > self._left:
            wait = math.ceil((posts - self._left) / self._per_second)
            reason = f"The API takes {self._per_second:g} posts a second. Try again in {wait} s."
            raise HTTPException(429, reason, {"Retry-After": str(wait)})
        self._left -= posts
