"""The table at one version, and the answers that have been worked out from it."""

import threading
from collections.abc import Callable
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
from deadpan.analytics.summary import Source, Summary, summarise
from deadpan.analytics.timeline import Spike
from deadpan.store.identity import is_among
from deadpan.store.reader import TableReader
from deadpan.store.view import current_posts

FROM_DISK = threading.Lock()
"""Held for a query over the whole table: two at once would only double the memory."""

_PAGE = 20
_MOST_KEPT = 16


@dataclass(frozen=True)
class Held:
    """The current posts that were created from `since` on."""

    frame: pl.DataFrame
    since: datetime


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


class Snapshot:
    """May be used from several threads."""

    def __init__(
        self,
        table: TableReader,
        contents: Contents,
        spikes: Callable[[Period], list[Spike]],
        recent_posts: Held | None,
    ) -> None:
        self.table, self.version, self.contents = table, table.version, contents
        self._spikes, self._recent = spikes, recent_posts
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

    def forget_answers(self) -> None:
        with self._keeping:
            self._answers.clear()

    def _holds(self, since: datetime | None) -> bool:
        return bool(self._recent and since and since >= self._recent.since)

    def _turn(self, since: datetime | None) -> AbstractContextManager[object]:
        return nullcontext() if self._holds(since) else FROM_DISK
