"""A lock on S3: an object that its holder keeps rewriting, and that is free once it stops."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from deadpan.errors import StoreUnavailable
from deadpan.store.files import Busy

if TYPE_CHECKING:
    from deadpan.store.s3 import S3Files

LIFETIME = timedelta(seconds=60)
_RENEW_SECONDS = 15


@contextmanager
def leased(files: "S3Files", name: str) -> Iterator[Callable[[], bool]]:
    def take(etag: str | None) -> str | None:
        return files.swap(name, uuid.uuid4().hex.encode(), etag)  # New content, for a new ETag.

    renewed = time.monotonic()
    found = files.get(name)
    is_free = found is None or not found.content or found.age >= LIFETIME
    if not (etag := take(found.etag if found else None) if is_free else None):
        raise Busy(f"Another process holds {files.uri(name)}, or did within the last minute.")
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
                files.swap(name, b"", etag)
