"""What the long-running commands show while they work. It all goes to standard error."""

import json
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.text import Text

from deadpan.printable import counted, printable

_LOG_EVERY_SECONDS = 15
_console = Console(stderr=True, highlight=False, soft_wrap=True)
_json_lines = threading.Event()


def log_as_json(wanted: bool) -> None:
    """From here on, each message is one JSON object on a line."""
    (_json_lines.set if wanted else _json_lines.clear)()


def say(message: str, level: str = "info", **fields: object) -> None:
    if _json_lines.is_set():
        line = {"time": datetime.now(UTC).isoformat(), "level": level, "message": message, **fields}
        sys.stderr.write(json.dumps(line) + "\n")
    else:
        _console.print(Text(printable(message)))


def say_waiting(cause: str) -> None:
    say(f"{cause}{'' if cause.endswith(('.', '?')) else '.'} Waiting for it.", "warning")


def describe(tally: Counter[str]) -> str:
    """A pipeline's tally in words."""
    parts = [counted(tally["post"], "post"), f"{tally['sarcastic']:,} sarcastic"]
    for name, words in (
        ("unscored", "not scored"),
        ("pending", "stored before their explanation"),
        ("picture_failed", "with a picture missing"),
        ("delete", "deleted"),
        ("rejected", "rejected"),
    ):
        if tally[name]:
            parts.append(f"{tally[name]:,} {words}")
    return ", ".join(parts)


class Meter:
    """A bar with rate and time left on a terminal; an occasional plain line in a log."""

    def __init__(self, title: str, unit: str) -> None:
        self._title, self._unit = title, unit
        self._bar = Progress(
            TextColumn(title, markup=False),
            BarColumn(bar_width=16),
            TextColumn("{task.description}", markup=False),
            console=_console,
            transient=True,
            refresh_per_second=2,
            disable=_json_lines.is_set() or not _console.is_terminal,
        )
        self._task = self._bar.add_task("", total=None)
        self._first: tuple[float, int] | None = None
        self._logged_at, self._logged = time.monotonic(), (0, "")

    def __enter__(self) -> "Meter":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def update(self, done: int, total: int | None, note: str = "") -> None:
        now = time.monotonic()
        self._first = self._first or (now, done)
        parts = [f"{done:,}/{total:,} {self._unit}" if total else f"{done:,} {self._unit}"]
        if done > self._first[1] and now > self._first[0]:
            rate = (done - self._first[1]) / (now - self._first[0])
            parts.append(f"{rate:,.{0 if rate >= 10 else 1}f}/s")
            if total and total > done:
                parts.append(f"{duration((total - done) / rate)} left")
        line = ", ".join([*parts, note] if note else parts)
        self._bar.update(self._task, completed=done, total=total, description=line)
        due = now - self._logged_at >= _LOG_EVERY_SECONDS and (done, note) != self._logged
        if self._bar.disable and due:
            say(f"{self._title}: {line}", done=done, total=total)
            self._logged_at, self._logged = now, (done, note)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6_000 else f"{seconds / 3_600:.1f} h"


@contextmanager
def stop_request() -> Iterator[threading.Event]:
    """Set by Ctrl-C or SIGTERM, so that work ends in order. A second one interrupts."""
    requested = threading.Event()

    def on_signal(*_: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    earlier = {
        number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield requested
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
