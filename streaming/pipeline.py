"""The loop between a source and the result table: order, backpressure and commits.

Batches are scored concurrently and stored in their lane's order. Stopping at any point loses
nothing and repeats nothing, because a lane's position moves only together with its rows.
"""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Protocol

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.inputs.formats import to_message
from deadpan.records import (
    EXPLANATION_PENDING,
    PICTURES_FINE,
    Attached,
    Item,
    Post,
    Rejected,
    Result,
    ToScore,
)
from deadpan.store.schema import Origin, Row, to_row
from deadpan.store.table import ResultTable, Span
from deadpan.streaming.blame import Blamed
from deadpan.streaming.settings import StreamSettings
from deadpan.streaming.timings import Timings

STOP_GRACE_SECONDS = 10.0
"""How long a stop waits for work in flight. What is not ready by then is read again next time."""

GAP = "Kafka no longer holds offset"
"""How the error of a row begins that stands for records lost to retention."""

POSTS_AT_ONCE = 128
"""A larger batch is scored this many at a time, and takes no more of the limit on posts."""

_STORE_PAUSE_SECONDS = 2.0
_COPIES = 3  # A record is held as text, on its way to the models, and while it is written.
_ENTRY_BYTES = 1 << 10  # What even an empty post and its result take as Python objects.


@dataclass(frozen=True, slots=True)
class Entry:
    item: Item
    origin: Origin
    pictures: Attached = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    """The entries that take a lane from `start` to `end`. There may be none."""

    lane: str
    start: int | None
    end: int
    entries: Sequence[Entry]
    size: int
    """In bytes."""


class Source(Protocol):
    exhausted: bool

    def poll(self, room: bool) -> list[Batch]:
        """The next batches, or none when there is no `room`. Blocks only briefly."""

    def stored(self, positions: Mapping[str, int]) -> None:
        """These lanes' rows are durable up to these positions."""

    def refused(self, lane: str) -> None:
        """Someone else moved the lane. Its unstored batches are dropped: go on from the table."""


Score = Callable[[Sequence[ToScore]], Future[list[Result | Blamed]]]


@dataclass(frozen=True)
class _Work:
    batch: Batch
    posts: int
    results: Future[list[Result | Blamed]]
    """One for each post."""

    @property
    def size(self) -> int:
        return _COPIES * self.batch.size + _ENTRY_BYTES * (1 + len(self.batch.entries))

    def rows(self) -> Iterator[Row]:
        results = iter(self.results.result())
        for entry in self.batch.entries:
            result = next(results) if isinstance(entry.item, Post) else None
            if isinstance(result, Blamed):
                error = f"the record could not be scored, even alone: {result.reason}"
                yield to_row(Rejected(error=error, raw=to_message(entry.item)), entry.origin)
            else:
                yield to_row(entry.item, entry.origin, result)


class Pipeline:
    def __init__(
        self,
        source: Source,
        score: Score,
        table: ResultTable,
        settings: StreamSettings,
        timings: Timings | None = None,
    ) -> None:
        self._source, self._score, self._table, self._settings = source, score, table, settings
        self._lanes: dict[str, deque[_Work]] = {}
        self._committed_at = time.monotonic()
        self._stopping = threading.Event()
        self._timings = timings or Timings()
        self._unconfirmed: dict[str, list[_Work]] = {}
        """A commit that failed, and may yet have landed. It is tried again just as it was."""
        self._retry_at = 0.0
        self.widening = 1.0
        """Multiplies the limit on posts in flight, so that added model replicas get work."""
        self.waiting: str | None = None
        """Why the store cannot be used, while it cannot."""
        self.tally: Counter[str] = Counter()
        """Rows stored so far: by kind, and how many are sarcastic, unscored or lost a picture."""

    def stop(self) -> None:
        """Make `run` store what is ready and return. Safe from any thread."""
        self._stopping.set()

    def run(self) -> None:
        """Until the source is exhausted or `stop` is called."""
        try:
            try:
                while not self._stopping.is_set() and not self._source.exhausted:
                    self.step()
            except StreamError:  # A bad file late in a replay must not cost the work before it.
                self._finish()
                raise
            self._finish()
        finally:
            for lane in list(self._lanes):
                self._drop(lane)

    def step(self) -> None:
        room, started = self._has_room(), time.monotonic()
        try:
            for batch in self._source.poll(room):
                self._start(batch)
            self.waiting = self.waiting if self._unconfirmed else None
        except StoreUnavailable as error:
            self.waiting = str(error)
            self._stopping.wait(_STORE_PAUSE_SECONDS)
        if not room:
            self._wait_for_work()
            self._timings.seconds_full += time.monotonic() - started
        self._commit_if_due()

    def _has_room(self) -> bool:
        """Finished work waits only for its lane's order, so it counts against memory alone."""
        works = [work for lane in self._lanes.values() for work in lane]
        scoring = sum(min(work.posts, POSTS_AT_ONCE) for work in works if not work.results.done())
        return (
            scoring < self._settings.max_posts_in_flight * self.widening
            and sum(work.size for work in works) < self._settings.max_bytes_in_flight
        )

    def _start(self, batch: Batch) -> None:
        earlier = self._lanes.get(batch.lane)
        if earlier and earlier[-1].batch.end != batch.start:  # The source went back.
            self._drop(batch.lane)
        posts = [ToScore(e.item, e.pictures) for e in batch.entries if isinstance(e.item, Post)]
        results = self._score(posts) if posts else _no_results()
        self._lanes.setdefault(batch.lane, deque()).append(_Work(batch, len(posts), results))

    def _unfinished(self) -> list[Future[list[Result | Blamed]]]:
        results = (work.results for lane in self._lanes.values() for work in lane)
        return [one for one in results if not one.done()]

    def _wait_for_work(self) -> None:
        if unfinished := self._unfinished():
            wait(unfinished, timeout=0.2, return_when=FIRST_COMPLETED)
        elif self._unconfirmed:
            time.sleep(0.2)

    def _finish(self) -> None:
        deadline = float("inf")
        while any(self._lanes.values()) and time.monotonic() < deadline:
            if self._stopping.is_set():
                deadline = min(deadline, time.monotonic() + STOP_GRACE_SECONDS)
            self._wait_for_work()
            self._commit_if_due(at_once=not self._unfinished())
        self._commit_if_due(at_once=True)

    def _ready(self) -> dict[str, list[_Work]]:
        heads = {
            lane: list(takewhile(lambda work: work.results.done(), queue))
            for lane, queue in self._lanes.items()
        }
        return {lane: works for lane, works in heads.items() if works}

    def _commit_if_due(self, *, at_once: bool = False) -> None:
        if self._unconfirmed:
            if time.monotonic() >= self._retry_at:
                self._commit(self._unconfirmed)
            return
        ready, limits = self._ready(), self._settings
        size = sum(work.size for works in ready.values() for work in works)
        if (
            at_once
            or time.monotonic() - self._committed_at >= limits.commit_seconds
            or 2 * size >= limits.max_bytes_in_flight  # Before reading has to pause.
        ):
            self._commit(ready)

    def _commit(self, ready: dict[str, list[_Work]]) -> None:
        if not ready:
            return
        spans = {
            lane: Span(
                works[0].batch.start,
                works[-1].batch.end,
                [row for work in works for row in work.rows()],
            )
            for lane, works in ready.items()
        }
        try:
            with self._timings.stage("commit"):
                refused = self._table.commit(spans)
        except StoreUnavailable as error:
            self._unconfirmed, self.waiting = ready, str(error)
            self._retry_at = time.monotonic() + _STORE_PAUSE_SECONDS
            return
        self._unconfirmed, self.waiting, self._committed_at = {}, None, time.monotonic()
        for lane in spans.keys() - refused:
            for _ in ready[lane]:
                self._lanes[lane].popleft()
            self.tally = self.tally + _count(spans[lane].rows)  # Other threads read it.
        self._source.stored({lane: spans[lane].end for lane in spans.keys() - refused})
        for lane in refused:
            self._drop(lane)
            self._source.refused(lane)

    def _drop(self, lane: str) -> None:
        self._unconfirmed.pop(lane, None)
        for work in self._lanes.pop(lane):
            work.results.cancel()


def _no_results() -> Future[list[Result | Blamed]]:
    results: Future[list[Result | Blamed]] = Future()
    results.set_result([])
    return results


def _count(rows: Sequence[Row]) -> Counter[str]:
    counts = Counter(row["kind"] for row in rows)
    for row in rows:
        if row["kind"] == "post":
            counts["sarcastic"] += bool(row.get("sarcastic"))
            counts["unscored"] += row.get("score") is None
            counts["picture_failed"] += row.get("image_status") not in (*PICTURES_FINE, "skipped")
            counts["pending"] += row.get("status") == EXPLANATION_PENDING
        elif row["kind"] == "rejected":
            counts["gaps"] += row["error"].startswith(GAP)
    return counts
