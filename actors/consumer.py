"""The Consumer deployment: a member of the Kafka group, or a worker for a replay's chunks."""

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from ray import serve

from deadpan.actors.remote import Handle, RemoteModels
from deadpan.actors.settings import PipelineSettings
from deadpan.actors.sockets import bind_to_node_address
from deadpan.models import language
from deadpan.models.config import PictureConfig
from deadpan.streaming.errors import StreamError
from deadpan.streaming.kafka.client import Feed
from deadpan.streaming.kafka.source import KafkaSource
from deadpan.streaming.pipeline import STOP_GRACE_SECONDS, Entry, Pipeline
from deadpan.streaming.results.schema import Row
from deadpan.streaming.results.table import ResultTable
from deadpan.streaming.scoring import Scorer
from deadpan.streaming.selection.selector import Selector
from deadpan.streaming.selection.settings import SelectionSettings


@dataclass(frozen=True)
class Status:
    tally: Counter[str]
    failure: str | None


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
        self._scorer = Scorer(
            RemoteModels(detector, explainer, pictures), settings, patient=feed is None
        )
        self._pipeline: Pipeline | None = None
        self._failure: str | None = None
        if feed:
            self._start_consuming(feed, settings)

    async def score(self, entries: Sequence[Entry]) -> list[Row]:
        return await self._scorer.rows(entries)

    async def status(self) -> Status:
        return Status(self._pipeline.tally if self._pipeline else Counter(), self._failure)

    async def stop(self) -> Status:
        """Store what is ready and leave the group."""
        if self._pipeline:
            self._pipeline.stop()
            await asyncio.to_thread(self._thread.join)
        return await self.status()

    async def check_health(self) -> None:
        if self._failure:
            raise RuntimeError(self._failure)

    async def __del__(self) -> None:
        await self.stop()
        await self._scorer.aclose()

    def _start_consuming(self, feed: Feed, settings: PipelineSettings) -> None:
        table = ResultTable(feed.folder)
        if table.id != feed.table_id:
            raise StreamError(f"{feed.folder} is another table on this node. Use a shared folder.")
        # The other filters are a replay's. Here they would drop posts for good.
        selector = Selector(SelectionSettings(watch=settings.watch), language.detect)
        source = KafkaSource(feed.brokers, feed.topic, selector, table)
        loop = asyncio.get_running_loop()
        self._pipeline = Pipeline(
            source,
            lambda entries: asyncio.run_coroutine_threadsafe(self.score(entries), loop),
            table,
            settings,
        )
        self._thread = threading.Thread(
            target=self._consume, args=(self._pipeline, source), name="pipeline", daemon=True
        )
        self._thread.start()

    def _consume(self, pipeline: Pipeline, source: KafkaSource) -> None:
        try:
            with closing(source):
                pipeline.run()
        except Exception as error:
            logging.getLogger("ray.serve").exception("The pipeline stopped")
            self._failure = str(error) if isinstance(error, StreamError) else repr(error)
