"""The processor time and the memory of a command's processes."""

import re
import threading
from collections import Counter
from contextlib import suppress
from typing import Self

import psutil

from tests.processes import Running

_SAMPLE_SECONDS = 5


def memory_gb(processes: list[psutil.Process]) -> float:
    """Proportional set sizes, so that a library that all of them load counts once."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e9


def cpu_seconds(command: Running) -> dict[str, float]:
    spent: Counter[str] = Counter()
    for process in command.family():
        with suppress(psutil.Error):
            times = process.cpu_times()
            spent[_role(process, command)] += times.user + times.system  # type: ignore[assignment]
    return dict(spent)


def _role(process: psutil.Process, command: Running) -> str:
    line = " ".join(process.cmdline())
    if replica := re.match(r"ray::ServeReplica:\S*:(\w+)", line):
        return replica[1]
    if line.endswith("deadpan-pictures"):
        return "decoding and OCR"
    if line.endswith("deadpan-reading"):
        return "Consumer"
    return "the command" if process.pid == command.process.pid else "Ray"


class PeakMemory:
    def __init__(self, command: Running) -> None:
        self.gb, self._command, self._ended = 0.0, command, threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def _watch(self) -> None:
        while not self._ended.wait(_SAMPLE_SECONDS):
            self.gb = max(self.gb, memory_gb(self._command.family()))
