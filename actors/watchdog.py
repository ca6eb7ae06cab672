"""Ending the command when a private cluster dies. Ray's own calls would wait for it for ever."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from deadpan.errors import StreamError
from deadpan.terminal import say

_LOOK_EVERY_SECONDS = 0.5
_UNWIND_SECONDS = 30
"""Enough for a last attempt at alerts and the hand-off."""


class ClusterDied(StreamError):
    """A process that a private cluster cannot do without has ended."""


@contextmanager
def watched(cause_of_death: Callable[[], str | None], sweep: Callable[[], None]) -> Iterator[None]:
    """Once there is a cause, the block is interrupted and raises it. Only for the main thread."""
    left, interrupted = threading.Event(), False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        if not (interrupted or left.is_set() or sys.exception()):  # It may be on its way out.
            interrupted = True
            raise KeyboardInterrupt  # The one exception that Ray's waits let through.

    def watch() -> None:
        while not (cause := cause_of_death()):
            if left.wait(_LOOK_EVERY_SECONDS):
                return
        deadline = time.monotonic() + _UNWIND_SECONDS
        while time.monotonic() < deadline:  # Ray's requests to the GCS heed no signal.
            if not interrupted:
                os.kill(os.getpid(), signal.SIGUSR1)
            if left.wait(_LOOK_EVERY_SECONDS):
                return
        say(f"deadpan: {cause}", "error", fatal=True)
        for child in psutil.Process().children():  # Such as the demo's Kafka.
            with suppress(psutil.Error):
                child.kill()
        sweep()
        os._exit(1)

    signal.signal(signal.SIGUSR1, interrupt)
    threading.Thread(target=watch, name="watchdog", daemon=True).start()
    try:
        yield
    except (Exception, KeyboardInterrupt):
        if cause := cause_of_death():
            raise ClusterDied(cause) from None
        raise
    finally:
        left.set()
