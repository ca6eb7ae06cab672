"""The table at one version, and the answers that have been worked out from it."""

import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
from cachetools import LRUCache, cachedmethod

from deadpan.analytics import listing
from deadpan.analytics.contents import Contents
from deadpan.analytics.counts import size_of
from deadpan.analytics.filters import Filters
from deadpan.analytics.kinds import KINDS
from deadpan.analytics.periods import HOUR, MINUTE, Period
from deadpan.analytics.source import Source
from deadpan.analytics.spikes.rule import Spike
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.analytics.summary import Summary, summarise
from deadpan.dashboard.recent import Held
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.identity import is_among
from deadpan.store.reader import TableReader

FROM_DISK = threading.Lock()
"""Held for a query over the whole table: two at once would only double the memory."""

_PAGE = 20
_MOST_KEPT = 16
_RATE_MINUTES = 5


@dataclass(frozen=True)
class Listed:
    """Which posts of a view are listed, or downloaded."""

    filters: Filters
    show: str
    marked: frozenset[str]

    def select(self, posts: pl.LazyFrame) -> pl.LazyFrame:
        is_marked = is_among(pl.col("key"), pl.Series(list(self.marked), dtype=pl.String))
        tests = KINDS | {"all": pl.lit(True), "marked": is_marked}
        return self.filters.select(posts.filter(tests[self.show]))


@dataclass(frozen=True)
class Health:
    """How the pipeline that writes the table is doing."""

    run: Heartbeat | None
    posts_per_minute: float
    idle: timedelta | None
    """Since the last post was stored."""
    rejected: int
    rejected_last_hour: int
    last_error: str | None


class Snapshot(Source):
    """It answers from memory where it can."""

    def __init__(
        self,
        table: TableReader,
        rule: SpikeSettings,
        known: Contents,
        held: Held | None,
        spikes: list[Spike] | None,
    ) -> None:
        """`known` is what an earlier version held. `spikes` are `None` until they are found."""
        self._held, self.known_spikes = held, spikes
        self.latest_rows = held.rows.lazy() if held else table.rows()
        """At least the rejected records, and the posts stored lately."""
        super().__init__(table, rule, known.updated(self.latest_rows))
        self._answers: LRUCache[object, object] = LRUCache(_MOST_KEPT)
        self._keeping = threading.Lock()

    def posts(self, since: datetime | None) -> pl.LazyFrame:
        """From memory they lack the wide columns."""
        if self._held and self._holds(since):
            return self._held.posts.lazy()
        return super().posts(since)

    def spikes(self, period: Period, watches: tuple[str, ...]) -> list[Spike]:
        return self.known_spikes or []

    def turn(self, since: datetime | None) -> AbstractContextManager[object]:
        """To hold while reading the posts from that time on."""
        return nullcontext() if self._holds(since) else FROM_DISK

    @cachedmethod(
        lambda self: self._answers,
        key=lambda self, *asked: (*asked, *(self.known_spikes or ())),
        lock=lambda self: self._keeping,
    )
    def summary(self, filters: Filters, zone: ZoneInfo, step: timedelta | None) -> Summary:
        with self.turn(filters.since):
            return summarise(self, filters, zone, step)

    @cachedmethod(lambda self: self._answers, lock=lambda self: self._keeping)
    def page(self, listed: Listed, order: listing.Order, number: int) -> listing.Page:
        with self.turn(listed.filters.since):
            posts = listed.select(self.posts(listed.filters.since))
            return listing.choose(posts, order, _PAGE, number)

    def health(self) -> Health:
        now, stored, last = datetime.now(UTC), pl.col("processed_at"), self.contents.last_stored
        since = now - _RATE_MINUTES * MINUTE
        posts = self.latest_rows.filter(pl.col("day") >= since.date(), stored >= since, kind="post")
        rejects = self.latest_rows.filter(kind="rejected").select(
            pl.col("key").n_unique(),
            hour=(stored >= now - HOUR).sum(),
            error=pl.col("error").sort_by(stored).last(),
        )
        run, pace = Heartbeat.read(self.table.folder), size_of(posts) / _RATE_MINUTES
        return Health(run, pace, now - last if last else None, *rejects.collect().row(0))

    def _holds(self, since: datetime | None) -> bool:
        return bool(self._held and since and since >= self._held.since)
