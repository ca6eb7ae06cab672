"""Small processes for work on strangers' bytes, which may kill or hang whatever reads them."""

import asyncio
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, Pipe
from queue import LifoQueue
from typing import Generic, TypeVar

from deadpan.backoff import Backoff

Job = TypeVar("Job")
Answer = TypeVar("Answer")

NO_LIMIT = 0

_READING_SECONDS = 20
_READING_SECONDS_PER_BYTE = 15 / (1 << 20)  # A MiB can hold 80,000 posts.
_CLOCK_SECONDS_PER_CPU_SECOND = 6  # A busy machine must not make a job look hung.

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Broke:
    """What a job did to a sound worker, each time that it was tried."""

    reason: str


class Workers(Generic[Job, Answer]):
    """Up to `count` processes, each started when first needed. They end with this process.

    Each calls `prepare` once, for the function that does its jobs. All of these are pickled.
    The `name` shows in `ps`. They share standard input and these `descriptors` with this process.
    """

    def __init__(
        self,
        name: str,
        prepare: Callable[[], Callable[[Job], Answer]],
        count: int,
        attempts: int = 2,
        descriptors: Sequence[int] = (),
    ) -> None:
        self._spawn = partial(_Process, name, descriptors)
        self._prepare, self._closed = prepare, threading.Event()
        self._attempts, self.threads = attempts, ThreadPoolExecutor(count, name)
        """One for each process, to wait for it."""
        self._idle: LifoQueue[_Process | None] = LifoQueue()
        self._started: set[_Process] = set()
        for _ in range(count):
            self._idle.put(None)

    def do(self, job: Job, seconds: float) -> Answer | Broke:
        """The job gets `seconds` of processor time. Blocks. Safe from any thread."""
        worker = self._idle.get()
        try:
            for _ in range(self._attempts):
                worker = worker or self._start()
                answer: Answer | Broke = worker.ask((job, seconds))
                if not isinstance(answer, Broke):
                    break
                self._end(worker)
                worker = None
            return answer
        finally:
            self._idle.put(worker)

    async def ask(self, job: Job, seconds: float) -> Answer | Broke:
        return await asyncio.wrap_future(self.threads.submit(self.do, job, seconds))

    def close(self) -> None:
        self._closed.set()
        self.threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(self._started):
            self._end(worker)

    def _start(self) -> "_Process":
        """A worker that cannot start is no job's fault, so this waits until one can."""
        backoff = Backoff(0.5, 30)
        while not self._closed.is_set():
            self._started.add(worker := self._spawn())
            failure: Broke | None = worker.ask(self._prepare)
            if failure is None:
                return worker
            self._end(worker)
            _log.warning("A worker process did not start: %s", failure.reason)
            self._closed.wait(backoff.failed())
        raise RuntimeError("The workers are closed.")

    def _end(self, worker: "_Process") -> None:
        self._started.discard(worker)
        worker.kill()


class _Process:
    """Not multiprocessing's, which would import the parent's main module, and with it Ray."""

    def __init__(self, name: str, descriptors: Sequence[int]) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            program = f"from {__name__} import work; work({theirs.fileno()})"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", program, f"deadpan-{name}"],
                pass_fds=[theirs.fileno(), *descriptors],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Out of Ctrl-C's reach.
            )

    def ask(self, question: object) -> Answer | Broke:
        try:
            self._pipe.send(question)
            return self._pipe.recv()
        except (EOFError, OSError):
            hung = self._process.wait() in (-signal.SIGPROF, -signal.SIGALRM)
            return Broke("it hung" if hung else "it died")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


def work(descriptor: int) -> None:
    pipe = Connection(descriptor)
    try:
        do = pipe.recv()()
        pipe.send(None)
        while True:
            job, seconds = pipe.recv()
            try:
                with dying_after(seconds):
                    answer = do(job)
            except Exception as error:
                answer = Broke(f"it raised {error!r:.200}")
            pipe.send(answer)
            del job, answer
    except (EOFError, ConnectionError):
        return


def seconds_to_read(size: int) -> float:
    """Whatever takes longer over so many bytes has hung."""
    return _READING_SECONDS + _READING_SECONDS_PER_BYTE * size


@contextmanager
def dying_after(seconds: float) -> Iterator[None]:
    """Of processor time. The kernel ends this process, so whatever the block is doing."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds * _CLOCK_SECONDS_PER_CPU_SECOND)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
