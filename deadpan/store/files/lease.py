"""A lock on S3: an object that its holder keeps rewriting, and that is free once it stops."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from deadpan.errors import StoreUnavailable
from deadpan.store.files.base import Busy

LIFETIME = timedelta(seconds=60)
_RENEW_SECONDS = 15


@dataclass(frozen=True)
class Stored:
    content: bytes
    etag: str
    age: timedelta
    """By the server's clock."""


@contextmanager
def leased(
    uri: str, get: Callable[[], Stored | None], swap: Callable[[bytes, str | None], str | None]
) -> Iterator[Callable[[], bool]]:
    def take(etag: str | None) -> str | None:
        return swap(uuid.uuid4().hex.encode(), etag)  # New content, for a new ETag.

    renewed = time.monotonic()
    found = get()
    is_free = found is None or not found.content or found.age >= LIFETIME
    if not (etag := take(found.etag if found else None) if is_free else None):
        raise Busy(f"Another process holds {uri}, or did within the last minute.")
    done = threading.Event()

    def renew() -> None:
        nonlocal etag, renewed
        while etag and not done.wait(_RENEW_SECONDS):
            with suppress(StoreUnavailable):
                started = time.monotonic()
                etag, renewed = take(etag), started

    def is_held() -> bool:
        return etag is not None and time.monotonic() - renewed < LIFETIME.total_seconds()

    renewer = threading.Thread(target=renew, name="Lease", daemon=True)
    renewer.start()
    try:
        yield is_held
    finally:
        done.set()
        renewer.join()
        if etag:
            with suppress(StoreUnavailable):  # Then it runs out.
                swap(b"", etag)
