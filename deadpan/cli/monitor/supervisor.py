"""Processes that start in order, speak through one log, and all stop when one does."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self, TypeVar

import psutil

from deadpan.errors import StreamError
from deadpan.printable import how_ended
from deadpan.terminal import Meter, say

_STOP_SECONDS = 120
_LOOK_EVERY_SECONDS = 0.2

Argument = TypeVar("Argument")


class _Part:
    def __init__(self, name: str, job: bytes) -> None:
        self.name = name
        self.ready: str | None = None
        self.figures: dict[str, int] = {}
        self._cause = ""
        self._is_swept = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "deadpan.cli.monitor.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C must not reach Kafka before those who write to it.
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        assert self._process.stdin
        self._process.stdin.write(job)
        self._process.stdin.flush()

    def check(self) -> None:
        if (status := self._process.poll()) is not None:
            say(f"{self.name} failed. Stopping everything.", "error")
            self._sweep()
            cause = self._cause or f"It ended {how_ended(status)}."
            raise StreamError(f"{self.name} failed. {cause}")

    def stop(self, seconds: float) -> None:
        if self._is_swept:
            return
        try:
            if seconds:
                self._process.send_signal(signal.SIGINT)
                self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            say(f"{self.name} did not stop within {seconds:g} s, and is killed.", "warning")
        finally:
            self._sweep()
        if self._cause:
            say(f"{self.name}: {self._cause}", "warning")

    def _sweep(self) -> None:
        """Kill what is left of the session that this part leads, such as Ray's or Java's."""
        self._is_swept = True
        while left := [p for p in psutil.process_iter() if _lives_in(p, self._process.pid)]:
            for process in left:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(_LOOK_EVERY_SECONDS)
        self._process.wait()
        self._listener.join(2)

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            try:
                said = json.loads(line)
                message, level = said["message"], said["level"]
            except (ValueError, LookupError, TypeError):  # A traceback, or a library's own words.
                said, message, level = {}, line.decode(errors="replace").rstrip(), "warning"
            if "ready" in said:
                self.ready = str(said["ready"])
            elif "fatal" in said:
                self._cause = message
            elif "matched" in said:
                self.figures["matched"] = said["matched"]
            elif "done" in said:
                self.figures["waiting"] = (said["total"] or 0) - said["done"]
            elif message and "api" not in said:
                say(f"{self.name}: {message}", level)


def _lives_in(process: psutil.Process, session: int) -> bool:
    try:
        return os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False


class Supervisor:
    """Ctrl-C or SIGTERM ends the block, and stops the parts from last to first."""

    def __init__(self) -> None:
        self._parts: list[_Part] = []

    def __enter__(self) -> Self:
        # A shell starts background jobs with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        with ExitStack() as if_interrupted:
            for part in self._parts:
                if_interrupted.callback(part.stop, 0)
            if kind is KeyboardInterrupt:
                say("Stopping. A second Ctrl-C kills everything at once.")
            for part in reversed(self._parts):
                part.stop(_STOP_SECONDS)
        return kind is KeyboardInterrupt

    def start(self, name: str, work: Callable[[Argument], None], argument: Argument) -> str:
        """Run `work` in a new process. Returns its `ready`, and raises if any part ends first."""
        self._parts.append(part := _Part(name, pickle.dumps((work, argument))))
        while part.ready is None:
            self._look()
        return part.ready

    def watch(self) -> None:
        """Raises once a part ends."""
        with Meter("Monitoring", "posts") as meter:
            while True:
                self._look()
                figures = {name: n for part in self._parts for name, n in part.figures.items()}
                waiting = figures.get("waiting", 0)
                note = f"{waiting:,} records to go" if waiting > 0 else ""
                meter.update(figures.get("matched", 0), None, note)

    def _look(self) -> None:
        time.sleep(_LOOK_EVERY_SECONDS)
        for part in self._parts:
            part.check()
