"""The Consumer deployment: a member of the Kafka group, or a worker for a replay's chunks."""

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing

from ray import serve

from deadpan.actors.feed import Feed, WrongTable, cause_of
from deadpan.actors.load import BACKLOG, ConsumerOccupancy, Load
from deadpan.actors.ray_internals import bind_to_node_address
from deadpan.actors.remote import Handle, RemoteModels
from deadpan.actors.settings import PipelineSettings
from deadpan.actors.status import ConsumerStatus, Waiting
from deadpan.errors import StreamError
from deadpan.models import language
from deadpan.models.config import PictureConfig
from deadpan.records import Post, Result, ToScore
from deadpan.store.table import ResultTable
from deadpan.streaming.blame import STARTED_SECONDS, Blamed, until_working, without_raising
from deadpan.streaming.kafka.credentials import KafkaAccessError
from deadpan.streaming.kafka.reading import Reader
from deadpan.streaming.kafka.source import KafkaSource
from deadpan.streaming.pipeline import STOP_GRACE_SECONDS, Pipeline
from deadpan.streaming.selection.selector import Selector

_PICTURE_WORKERS = 2  # The largest pictures take most of a gigabyte each.
_PAUSE_SECONDS = 2
_SURPRISES_IN_A_ROW = 5  # With nothing stored between them.
_LEAVE_SECONDS = 60
"""With no answer from a detector for this long, a consumer lets another have its partitions."""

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
        self._settings, self._loop = settings, asyncio.get_running_loop()
        self._models = RemoteModels(settings, pictures, detector, explainer, _PICTURE_WORKERS)
        self._scorer = self._models.scorer(patient=feed is None or feed.patient)
        self._reader = Reader(settings.inputs, Selector(settings.selection, language.detect))
        self._load = Load() if feed else BACKLOG
        self._occupancy = ConsumerOccupancy(self._scorer.timings)
        self._name = serve.get_replica_context().replica_id.unique_id
        self._pipeline: Pipeline | None = None
        self._failure: str | None = None
        self._not_joined: Waiting = {}
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._in_hand, self._turn = 0, asyncio.Lock()
        if feed:
            self._thread = threading.Thread(target=self._consume, args=[feed], daemon=True)
            self._thread.start()

    async def together(self, posts: Sequence[ToScore]) -> list[Result | Blamed]:
        async with self._turn:
            self._in_hand += 1
        try:
            return await self._scorer.score(posts)
        finally:
            self._in_hand -= 1

    async def alone(self, post: ToScore) -> AsyncIterator[Result | Blamed | None]:
        """Says when the post has the replica to itself, and then answers."""
        async with self._turn:
            while self._in_hand:
                await asyncio.sleep(STARTED_SECONDS)
            yield None
            await asyncio.sleep(STARTED_SECONDS)
            [result] = await self._scorer.score([post])
        yield result

    async def note(self, load: Load) -> ConsumerStatus:
        self._load = load
        if self._pipeline:
            self._pipeline.widening = load.widening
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
        self._reader.close()
        self._models.close()

    def _status(self) -> ConsumerStatus:
        waiting, pipeline = dict(self._not_joined), self._pipeline
        if pipeline and pipeline.waiting:
            waiting["store"] = pipeline.waiting
        if registry := self._reader.waiting:
            waiting["registry"] = registry
        tally = pipeline.tally if pipeline else Counter[str]()
        return ConsumerStatus(self._name, tally, self._scorer.timings, waiting, self._failure)

    def _consume(self, feed: Feed) -> None:
        # The table is the only record, so starting afresh after a library's surprise is safe.
        surprises: Counter[int] = Counter()
        while self._until_it_can_score():
            try:
                if joined := self._join(feed):
                    self._run(*joined)
            except Exception as error:
                _log.exception("The pipeline stopped")
                stored = self._status().tally.total()
                surprises = Counter({stored: surprises[stored] + 1})
                if isinstance(error, StreamError) or surprises[stored] >= _SURPRISES_IN_A_ROW:
                    self._failure = str(error) if isinstance(error, StreamError) else repr(error)
                    return
            self._stopping.wait(_PAUSE_SECONDS)

    def _until_it_can_score(self) -> bool:
        """Partitions taken sooner would be taken from a run that can. False once it is stopping."""
        self._reader.read([])  # Its worker starts meanwhile.
        works = asyncio.run_coroutine_threadsafe(until_working(self._models.detector), self._loop)
        while not self._stopping.is_set():
            if wait([works], timeout=0.5).done:
                return True
        works.cancel()
        return False

    def _join(self, feed: Feed) -> tuple[KafkaSource, ResultTable] | None:
        """`None` while Kafka or the store is away, as they may be when a replica is replaced."""
        try:
            table = feed.open_table()
            source = KafkaSource(feed.subscription, self._reader, table, self._can_score)
        except (KafkaAccessError, WrongTable):
            raise
        except StreamError as error:
            _log.warning("%s", error)
            self._not_joined = {cause_of(error): str(error)}
            return None
        self._not_joined = {}
        return source, table

    def _run(self, source: KafkaSource, table: ResultTable) -> None:
        with closing(source):
            timings = self._scorer.timings
            pipeline = Pipeline(source, self._score, table, self._settings.stream, timings)
            pipeline.tally = self._status().tally
            self._pipeline = pipeline
            if not self._stopping.is_set():
                pipeline.run()

    def _score(self, posts: Sequence[ToScore]) -> Future[list[Result | Blamed]]:
        results = without_raising(self._scorer.score, posts, ToScore(Post()))
        return asyncio.run_coroutine_threadsafe(results, self._loop)

    def _can_score(self) -> bool:
        return self._models.detector.silent_seconds < _LEAVE_SECONDS
