"""The Consumer deployment: a member of the Kafka group, or a worker for a replay's chunks."""

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future
from contextlib import closing

from ray import serve

from deadpan.actors.feed import Feed, WrongTable
from deadpan.actors.load import BACKLOG, ConsumerOccupancy, Load
from deadpan.actors.model_actors import STARTED_SECONDS
from deadpan.actors.picture_workers import PictureWorkers
from deadpan.actors.remote import Handle, RemoteModels
from deadpan.actors.settings import PipelineSettings
from deadpan.actors.sockets import bind_to_node_address
from deadpan.actors.status import ConsumerStatus
from deadpan.errors import StoreUnavailable, StreamError
from deadpan.models import language
from deadpan.models.config import PictureConfig
from deadpan.store.schema import Row
from deadpan.store.table import ResultTable
from deadpan.streaming.kafka.credentials import KafkaAccessError
from deadpan.streaming.kafka.source import KafkaSource
from deadpan.streaming.pipeline import STOP_GRACE_SECONDS, Entry, Pipeline
from deadpan.streaming.scoring import Scorer
from deadpan.streaming.selection.selector import Selector
from deadpan.streaming.selection.settings import SelectionSettings

_PICTURE_WORKERS = 2  # The largest pictures take most of a gigabyte each.
_PAUSE_SECONDS = 2
_SURPRISES_IN_A_ROW = 5  # With nothing stored between them.

_log = logging.getLogger("ray.serve")


@serve.deployment(max_ongoing_requests=64, graceful_shutdown_timeout_s=STOP_GRACE_SECONDS + 10)
class Consumer:
    async def __init__(  # type: ignore[misc]
        self,
        settings: PipelineSettings,
        pictures: PictureConfig,
        detector: Handle,
        explainer: Handle | None,
        feed: Feed | None,
    ) -> None:
        bind_to_node_address()
        workers = PictureWorkers(pictures, settings.models.ocr, _PICTURE_WORKERS)
        deadline = None if feed is None or feed.patient else settings.stream.explain_timeout
        models = RemoteModels(detector, explainer, workers)
        self._scorer = Scorer(models, settings.pictures, explain_within=deadline)
        self._load = Load() if feed else BACKLOG
        self._occupancy = ConsumerOccupancy(self._scorer.timings)
        self._name = serve.get_replica_context().replica_id.unique_id
        self._pipeline: Pipeline | None = None
        self._failure: str | None = None
        self._without_table: str | None = None
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._in_hand, self._turn = 0, asyncio.Lock()
        if feed:
            arguments = (feed, settings, asyncio.get_running_loop())
            self._thread = threading.Thread(target=self._consume, args=arguments, daemon=True)
            self._thread.start()

    async def together(self, entries: Sequence[Entry]) -> list[Row]:
        async with self._turn:
            self._in_hand += 1
        try:
            return await self._scorer.rows(entries)
        finally:
            self._in_hand -= 1

    async def alone(self, entry: Entry) -> AsyncIterator[Row | None]:
        """Says when the entry has the replica to itself, and then answers."""
        async with self._turn:
            while self._in_hand:
                await asyncio.sleep(STARTED_SECONDS)
            yield None
            await asyncio.sleep(STARTED_SECONDS)
            [row] = await self._scorer.rows([entry])
        yield row

    async def note(self, load: Load, widening: float) -> ConsumerStatus:
        self._load = load
        if self._pipeline:
            self._pipeline.widening = widening
        return self._status()

    async def stop(self) -> ConsumerStatus:
        """Store what is ready and leave the group."""
        self._stopping.set()
        if self._pipeline:
            self._pipeline.stop()
        if self._thread:
            await asyncio.to_thread(self._thread.join)
        return self._status()

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return self._load.report(self._occupancy.since_last_asked())

    async def check_health(self) -> None:
        if self._failure:
            raise RuntimeError(self._failure)

    async def __del__(self) -> None:
        await self.stop()
        await self._scorer.aclose()

    def _status(self) -> ConsumerStatus:
        loop = self._pipeline
        tally, waiting = (loop.tally, loop.waiting) if loop else (Counter[str](), None)
        waiting = self._without_table or waiting
        return ConsumerStatus(self._name, tally, self._scorer.timings, waiting, self._failure)

    def _join(self, feed: Feed, selector: Selector) -> tuple[KafkaSource, ResultTable] | None:
        """`None` while Kafka or the store is away, as they may be when a replica is replaced."""
        try:
            table, self._without_table = feed.open_table(), None
            return KafkaSource(feed.subscription, selector, table), table
        except (KafkaAccessError, WrongTable):
            raise
        except StreamError as error:
            _log.warning("%s", error)
            self._without_table = str(error) if isinstance(error, StoreUnavailable) else None
            return None

    def _consume(
        self, feed: Feed, settings: PipelineSettings, loop: asyncio.AbstractEventLoop
    ) -> None:
        # The other filters are a replay's. Here they would drop posts for good.
        selector = Selector(SelectionSettings(watch=settings.selection.watch), language.detect)

        def score(entries: Sequence[Entry]) -> Future[list[Row]]:
            return asyncio.run_coroutine_threadsafe(self.together(entries), loop)

        def run(source: KafkaSource, table: ResultTable) -> None:
            with closing(source):
                pipeline = Pipeline(source, score, table, settings.stream, self._scorer.timings)
                pipeline.tally = self._status().tally
                self._pipeline = pipeline
                if not self._stopping.is_set():
                    pipeline.run()

        # The table is the only record, so starting afresh after a library's surprise is safe.
        surprises: Counter[int] = Counter()
        while not self._stopping.is_set():
            try:
                if joined := self._join(feed, selector):
                    run(*joined)
            except Exception as error:
                _log.exception("The pipeline stopped")
                stored = self._status().tally.total()
                surprises = Counter({stored: surprises[stored] + 1})
                if isinstance(error, StreamError) or surprises[stored] >= _SURPRISES_IN_A_ROW:
                    self._failure = str(error) if isinstance(error, StreamError) else repr(error)
                    return
            self._stopping.wait(_PAUSE_SECONDS)
