"""The duties that a run has once, whatever its size. They live in the Gateway's replica, so
they go on under `serve run` and KubeRay, where no `deadpan` command is watching."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from deadpan.actors.feed import Feed
from deadpan.actors.load import BACKLOG, Load, Throughput, load_of
from deadpan.actors.remote import Handle, RemoteModels
from deadpan.actors.status import ConsumerStatus, RunStatus
from deadpan.errors import StoreUnavailable, StreamError
from deadpan.models.text import with_picture_words
from deadpan.models.verdicts import ExplainerQuery
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.pending import PendingExplanations
from deadpan.store.schema import Row
from deadpan.store.table import ResultTable
from deadpan.store.upkeep import HourlyUpkeep
from deadpan.streaming.kafka.lag import LagMeter

_LOOK_SECONDS = 2.0
_PENDING_SECONDS = 5.0
_PENDING_AT_ONCE = 256  # Each lot rewrites the files that hold it.
_PENDING_PER_REPLICA = 32  # Few enough that live posts, queued behind them, meet their deadline.
_UPKEEP_SECONDS = 60.0
_ANSWER_SECONDS = 3.0

_log = logging.getLogger("ray.serve")


class Keeper:
    def __init__(
        self, feed: Feed, handles: Mapping[str, Handle], models: RemoteModels, api_url: str | None
    ) -> None:
        self._feed, self._handles, self._models, self._api_url = feed, handles, models, api_url
        self._measuring: tuple[LagMeter, ResultTable] | None = None
        self._throughput, self._load = Throughput(), Load()
        self._pending: PendingExplanations | None = None
        self._pending_turn = asyncio.Lock()
        self._upkeep = HourlyUpkeep(feed.folder)
        self._tallies: dict[str, Counter[str]] = {}
        self._troubles: dict[str, str] = {}
        self.status = RunStatus()
        duties: list[tuple[Callable[[], Awaitable[Any]], float]] = [
            (lambda: asyncio.to_thread(self._measure), _LOOK_SECONDS),
            (self._tell_replicas, _LOOK_SECONDS),
            (self._explain_pending, _PENDING_SECONDS),
            (self._next_pending, _PENDING_SECONDS),
            (lambda: asyncio.to_thread(self._upkeep.step), _UPKEEP_SECONDS),
        ]
        self._tasks = [asyncio.create_task(_repeat(*duty)) for duty in duties]

    async def stop(self) -> RunStatus:
        """Have the consumers store what is ready, and end every duty."""
        self.cancel()
        self._count(await _ask_all(self._handles["Consumer"], 30, "stop"))
        return self.status

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _measure(self) -> None:
        status = self.status
        try:
            if self._measuring is None:
                table = self._feed.open_table()
                self._measuring = LagMeter(self._feed.subscription, table), table
            meter, table = self._measuring
            lag = meter.measure()
            arriving, status.rate = self._throughput.rates(lag, time.monotonic())
            self._load = replace(load_of(lag.total, arriving, status.rate), useful=len(lag.ends))
            if committed := table.last_commit_at:
                status.commit_age = (datetime.now(UTC) - committed).total_seconds()
            status.lag, self._troubles = lag, {}
        except StreamError as error:
            self._troubles = {
                "store" if isinstance(error, StoreUnavailable) else "kafka": str(error)
            }
            status.lag, status.rate, self._load = None, 0.0, Load(behind=True, demand=0.0)
        status.upkeep_failure = self._upkeep.failure
        beat = Heartbeat(
            api_url=self._api_url,
            lag=status.lag.total if status.lag else None,
            replicas=status.replicas,
            waiting=" ".join(status.waiting.values()) or None,
            upkeep_failure=status.upkeep_failure,
        )
        if not self._tasks[0].done():
            beat.write(self._feed.folder)

    async def _tell_replicas(self) -> None:
        status, load = self.status, self._load
        if status.waiting:  # Hold the fleet as it is.
            load = Load(behind=True, demand=0.0)
        for_models = replace(load, useful=0)
        for_explainers = for_models
        if (status.pending or 0) > _PENDING_AT_ONCE and not status.waiting:
            for_explainers = replace(BACKLOG, demand=max(BACKLOG.demand, load.demand))
        counts = status.replicas
        widening = max(1.0, counts.get("Detector", 1) / max(1, counts.get("Consumer", 1)))
        notes = {
            "Consumer": (load, widening),
            "Detector": (for_models,),
            "Explainer": (for_explainers,),
        }
        asked = [
            _ask_all(to, _ANSWER_SECONDS, "note", *notes[n]) for n, to in self._handles.items()
        ]
        answers = dict(zip(self._handles, await asyncio.gather(*asked), strict=True))
        status.replicas = {name: len(answered) for name, answered in answers.items()}
        self._count(answers["Consumer"])
        blocked = next((one.waiting for one in status.consumers if one.waiting), None)
        status.waiting = self._troubles | ({"store": blocked} if blocked else {})

    def _count(self, consumers: list[ConsumerStatus]) -> None:
        self.status.consumers = consumers
        for consumer in consumers:
            self.status.tally += consumer.tally - self._tallies.get(consumer.replica, Counter())
            self._tallies[consumer.replica] = consumer.tally

    async def _next_pending(self) -> list[Row]:
        """Also a duty of its own, so that the count goes on while the explainer is dead."""
        async with self._pending_turn:
            if self._pending is None:
                self._pending = await asyncio.to_thread(PendingExplanations, self._feed.folder)
            rows = await asyncio.to_thread(self._pending.next, _PENDING_AT_ONCE)
            self.status.pending = self._pending.count
            return rows

    async def _explain_pending(self) -> None:
        if not self.status.pending or "Explainer" not in self._handles:
            return
        while rows := await self._next_pending():
            # The picture's tokens were not stored, so these are explained from their words.
            texts = [with_picture_words(row["text"] or "", row["image_text"]) for row in rows]
            at_once = _PENDING_PER_REPLICA * max(1, self.status.replicas.get("Explainer", 1))
            explained: list[Row] = []
            for start in range(0, len(texts), at_once):
                some = texts[start : start + at_once]
                explained += await self._models.explain([ExplainerQuery(t, None) for t in some])
            async with self._pending_turn:
                assert self._pending
                await asyncio.to_thread(self._pending.fill, rows, explained)


async def _repeat(duty: Callable[[], Awaitable[Any]], seconds: float) -> None:
    while True:
        try:
            await duty()
        except Exception as error:
            _log.warning("%s", error, exc_info=not isinstance(error, StreamError))
        await asyncio.sleep(seconds)


async def _ask_all(handle: Handle, seconds: float, method: str, *arguments: object) -> list[Any]:
    """The answers of those replicas that give one in time."""
    try:
        asked = handle.broadcast(method, *arguments)
        # The asynchronous form would give up on all of them for one that is slow.
        answers = await asyncio.to_thread(asked.results, timeout_s=seconds, return_exceptions=True)
    except (RayError, RayServeException, TimeoutError):
        return []
    return [answer for answer in answers if not isinstance(answer, BaseException)]
