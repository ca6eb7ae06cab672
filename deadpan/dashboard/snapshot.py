"""The table at one version, and the answers that have been worked out from it."""

import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import polars as pl
from cachetools import LRUCache, cachedmethod

from deadpan.analytics import listing
from deadpan.analytics.contents import Contents
from deadpan.analytics.filters import Filters
from deadpan.analytics.kinds import KINDS
from deadpan.analytics.periods import Period
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.analytics.spikes.tally import tally
from deadpan.analytics.summary import Source, Summary, summarise
from deadpan.analytics.timeline import Spike, spikes_in
from deadpan.store.reader import TableReader
from deadpan.store.view import current_posts

FROM_DISK = threading.Lock()
"""Held for a query over the whole table: two at once would only double the memory."""

_PAGE = 20
_MOST_KEPT = 16


@dataclass(frozen=True)
class Held:
    """Something that is known of the posts on one side of a time."""

    frame: pl.DataFrame
    cut: datetime


@dataclass(frozen=True)
class Listed:
    """Which posts of a view are listed, or downloaded."""

    filters: Filters
    show: str
    marked: frozenset[str]

    def select(self, posts: pl.LazyFrame) -> pl.LazyFrame:
        is_marked = pl.col("key").is_in(pl.Series(list(self.marked), dtype=pl.String).implode())
        tests = KINDS | {"all": pl.lit(True), "marked": is_marked}
        return self.filters.select(posts.filter(tests[self.show]))


class Snapshot:
    """May be used from several threads."""

    def __init__(
        self,
        table: TableReader,
        contents: Contents,
        rule: SpikeSettings,
        recent_posts: Held | None,
        early_tally: Held | None,
    ) -> None:
        self.table, self.version, self.contents = table, table.version, contents
        self._rule, self._recent, self._early_tally = rule, recent_posts, early_tally
        self._answers: LRUCache[object, object] = LRUCache(_MOST_KEPT)
        self._keeping, self._asking_the_table = threading.Lock(), threading.Lock()

    def posts(self, since: datetime | None) -> pl.LazyFrame:
        """The current posts from then on, at least. From memory they lack the wide columns."""
        if self._recent and self._holds(since):
            return self._recent.frame.lazy()
        return Filters(since=since).select(self.whole)

    @cached_property
    def whole(self) -> pl.LazyFrame:
        with self._asking_the_table:
            return current_posts(self.table)

    def rows(self) -> pl.LazyFrame:
        with self._asking_the_table:
            return self.table.rows()

    @cachedmethod(lambda self: self._answers, lock=lambda self: self._keeping)
    def summary(self, filters: Filters, zone: ZoneInfo, step: timedelta | None) -> Summary:
        with self._turn(filters.since):
            return summarise(Source(self.contents, self.posts, self._spikes), filters, zone, step)

    @cachedmethod(lambda self: self._answers, lock=lambda self: self._keeping)
    def page(self, listed: Listed, order: listing.Order, number: int) -> listing.Page:
        with self._turn(listed.filters.since):
            posts = listed.select(self.posts(listed.filters.since))
            return listing.choose(posts, order, _PAGE, number)

    def _holds(self, since: datetime | None) -> bool:
        return bool(self._recent and since and since >= self._recent.cut)

    def _turn(self, since: datetime | None) -> AbstractContextManager[object]:
        return nullcontext() if self._holds(since) else FROM_DISK

    def _spikes(self, period: Period) -> list[Spike]:
        return spikes_in(self._tally, period, self._rule)

    @cached_property
    def _tally(self) -> pl.DataFrame:
        if not (early := self._early_tally):
            return tally(self.whole)
        late = self.posts(early.cut).filter(pl.col("created_at") >= early.cut)
        return pl.concat([early.frame, tally(late)])
