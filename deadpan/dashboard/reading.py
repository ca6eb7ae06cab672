"""Keeping up with a table, and summarising it from memory where that is possible."""

import asyncio
import threading
from contextlib import nullcontext, suppress
from datetime import datetime
from functools import lru_cache, partial

import polars as pl
from deltalake.exceptions import DeltaError

from deadpan.analytics.filters import Filters
from deadpan.analytics.listing import Order, Reader
from deadpan.analytics.summary import Summary, summarise
from deadpan.dashboard.feed import Feed
from deadpan.dashboard.recent import RecentRows
from deadpan.dashboard.view import View
from deadpan.errors import StreamError
from deadpan.store.location import Where
from deadpan.store.table import ResultTable

READ_ERRORS = (StreamError, DeltaError, pl.exceptions.PolarsError, OSError)

_PAUSE_SECONDS = 15


class Reading:
    """May be used from several threads."""

    _table: ResultTable
    _recent: RecentRows

    def __init__(self, results: Where) -> None:
        self._results = results
        self._reader = Reader()
        self._summary = lru_cache(maxsize=8)(self._summarise)
        self._updating = threading.Lock()
        self.from_disk = threading.Lock()
        """Held for a query over the whole table: two at once would only double the memory."""
        self._open(ResultTable(results))

    def catch_up(self) -> Feed:
        with self._updating:
            table = ResultTable(self._results)
            if table.id != self._table.id:  # The folder was emptied and filled again.
                self._open(table)
            self._recent.update(table, self._feed.newest)
            self._table = table
            self._feed.refresh(self._rows(self._feed.newest)[0])
            return self._feed

    async def follow(self) -> None:
        """So that the first visitor in an hour does not wait for an hour's files."""
        while True:
            await asyncio.sleep(_PAUSE_SECONDS)
            with suppress(*READ_ERRORS):  # The next page shows the error.
                await asyncio.to_thread(self.catch_up)

    def summary(self, filters: Filters, view: View) -> Summary:
        state = (self._table.id, self._table.version)
        return self._summary(state, filters, view.count, view.order, view.show == "sarcastic")

    def _open(self, table: ResultTable) -> None:
        self._feed = Feed(self._results, table.rows())
        self._table, self._recent = table, RecentRows()

    def _rows(self, since: datetime | None) -> tuple[pl.LazyFrame, bool]:
        """The raw rows for that period, and whether they are in memory."""
        held = self._recent.covering(since)
        return (self._table.rows(), False) if held is None else (held, True)

    def _summarise(
        self, _state: tuple[str, int], filters: Filters, count: int, order: Order, flagged: bool
    ) -> Summary:
        """`_state` is for the cache: a commit makes every summary stale."""
        with self._updating:
            rows, is_held = self._rows(filters.since)
            read = partial(self._reader.read, self._table.rows())
        with nullcontext() if is_held else self.from_disk:
            return summarise(
                rows, filters, listed=count, order=order, only_sarcastic=flagged, read=read
            )
