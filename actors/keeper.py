"""The duties that a run has once, whatever its size. They live in the Gateway's replica, so
they go on under `serve run` and KubeRay, where no `deadpan` command is watching."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Protocol

from deadpan.actors.feed import Feed, cause_of
from deadpan.actors.load import BACKLOG, HOLD, Load, load_of
from deadpan.actors.status import ConsumerStatus, RunStatus, Waiting
from deadpan.actors.trend import STALL_SECONDS, Trend
from deadpan.errors import StreamError
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable
from deadpan.store.troubles import read_troubles
from deadpan.store.upkeep import HourlyUpkeep
from deadpan.streaming import explaining
from deadpan.streaming.kafka.lag import LagMeter
from deadpan.streaming.scoring import Scorer

_LOOK_SECONDS = 2.0
_SLOW_LOOK_SECONDS = 5.0
_UPKEEP_SECONDS = 60.0

_log = logging.getLogger("ray.serve")


class Fleet(Protocol):
    """Each method gives the answers of the replicas that are up. A consumer's is its status."""

    deployments: Sequence[str]

    async def note(self, deployment: str, load: Load) -> Sequence[object]: ...

    async def stop_consumers(self) -> Sequence[object]: ...


class Keeper:
    def __init__(self, feed: Feed, fleet: Fleet, scorer: Scorer, api_url: str | None) -> None:
        self._feed, self._fleet, self._api_url = feed, fleet, api_url
        self._measuring: tuple[LagMeter, ResultTable] | None = None
        self._measured_at = time.monotonic()
        self._trend, self._load = Trend(), Load()
        self._late = explaining.LateExplanations(feed.folder, scorer)
        self._upkeep = HourlyUpkeep(feed.folder)
        self._tallies: dict[str, Counter[str]] = {}
        self._waiting: Waiting = {}
        self._ended = False
        self.status = RunStatus()
        duties: list[tuple[Callable[[], Awaitable[object]], float]] = [
            (lambda: asyncio.to_thread(self._measure), _LOOK_SECONDS),
            (self._tell_replicas, _LOOK_SECONDS),
            (self._count_pending, _SLOW_LOOK_SECONDS),
            (self._explain_pending, _LOOK_SECONDS),
            (lambda: asyncio.to_thread(self._look_at_deliveries), _SLOW_LOOK_SECONDS),
            (lambda: asyncio.to_thread(self._upkeep.step), _UPKEEP_SECONDS),
        ]
        self._tasks = [asyncio.create_task(_repeat(*duty)) for duty in duties]

    async def stop(self) -> RunStatus:
        """Have the consumers store what is ready, and end every duty."""
        self.cancel()
        self._count(await self._fleet.stop_consumers())
        return self.status

    def cancel(self) -> None:
        self._ended = True
        for task in self._tasks:
            task.cancel()

    def _measure(self) -> None:
        status = self.status
        try:
            self._waiting = self._measure_lag()
        except StreamError as error:
            self._waiting = {cause_of(error): str(error)}
            status.lag, status.rate, self._load, self._trend = None, 0.0, HOLD, Trend()
        self._measured_at, status.upkeep_failure = time.monotonic(), self._upkeep.failure
        beat = Heartbeat(
            api_url=self._api_url,
            lag=status.lag.total if status.lag else None,
            replicas=status.replicas,
            waiting=" ".join(status.waiting.values()) or None,
            upkeep_failure=status.upkeep_failure,
        )
        if not self._ended:
            beat.write(self._feed.folder)

    def _measure_lag(self) -> Waiting:
        if self._measuring is None:
            table = self._feed.open_table()
            self._measuring = LagMeter(self._feed.subscription, table), table
        (meter, table), status = self._measuring, self.status
        status.lag = lag = meter.measure()
        self._trend.add(lag, time.monotonic())
        arriving, status.rate = self._trend.rates()
        self._load = replace(load_of(lag.total, arriving, status.rate), useful=len(lag.ends))
        if committed := table.last_commit_at:
            status.commit_age = (datetime.now(UTC) - committed).total_seconds()
        return {"feed": stall} if (stall := self._trend.stall()) else {}

    async def _tell_replicas(self) -> None:
        names = self._fleet.deployments
        asked = [self._fleet.note(name, self._load_for(name)) for name in names]
        answers = dict(zip(names, await asyncio.gather(*asked), strict=True))
        self.status.replicas = {name: len(answered) for name, answered in answers.items()}
        self._count(answers["Consumer"])
        self.status.waiting = self._waiting_for()

    def _load_for(self, deployment: str) -> Load:
        status, counts = self.status, self.status.replicas
        load = HOLD if status.waiting else self._load
        if deployment == "Consumer":
            widening = counts.get("Detector", 1) / max(1, counts.get("Consumer", 1))
            return replace(load, widening=max(1.0, widening))
        many_pending = (status.pending or 0) > explaining.AT_ONCE
        if deployment == "Explainer" and many_pending and not status.waiting:
            return replace(BACKLOG, demand=max(BACKLOG.demand, load.demand))
        return replace(load, useful=0)

    def _waiting_for(self) -> Waiting:
        waiting = dict(self._waiting)
        for consumer in self.status.consumers:
            waiting |= consumer.waiting
        if time.monotonic() - self._measured_at > STALL_SECONDS:
            waiting["feed"] = f"The lag could not be measured for {STALL_SECONDS} s."
        if len(waiting) > 1:  # The cause says more than the stall.
            waiting.pop("feed", None)
        for needed in ("Consumer", "Detector"):
            if "feed" in waiting and not self.status.replicas[needed]:
                waiting["feed"] += f" No {needed.lower()} is up."
        return waiting

    def _count(self, answers: Sequence[object]) -> None:
        self.status.consumers = [one for one in answers if isinstance(one, ConsumerStatus)]
        for consumer in self.status.consumers:
            self.status.tally += consumer.tally - self._tallies.get(consumer.replica, Counter())
            self._tallies[consumer.replica] = consumer.tally

    async def _count_pending(self) -> None:
        """Also a duty of its own, so that the count goes on while the explainer is dead."""
        self.status.pending = await self._late.count()

    async def _explain_pending(self) -> None:
        while self.status.pending and "Explainer" in self._fleet.deployments:
            await self._late.explain_some(max(1, self.status.replicas.get("Explainer", 1)))
            await self._count_pending()

    def _look_at_deliveries(self) -> None:
        troubles = read_troubles(self._feed.folder)
        self.status.delivery_failures = {trouble.name: trouble.cause for trouble in troubles}


async def _repeat(duty: Callable[[], Awaitable[object]], seconds: float) -> None:
    while True:
        try:
            await duty()
        except Exception as error:
            _log.warning("%s", error, exc_info=not isinstance(error, StreamError))
        await asyncio.sleep(seconds)
