"""A table at one moment, as the reports and the dashboard read it."""

import threading
from datetime import datetime
from functools import cached_property

import polars as pl

from deadpan.analytics.contents import Contents
from deadpan.analytics.filters import Filters
from deadpan.analytics.periods import Period
from deadpan.analytics.spikes.rule import LEAD_IN, Spike, spikes_in
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.analytics.spikes.tally import tally
from deadpan.analytics.spikes.usual import HISTORY
from deadpan.store.reader import TableReader
from deadpan.store.view import current_posts


class Source:
    """May be used from several threads."""

    def __init__(
        self, table: TableReader, rule: SpikeSettings, contents: Contents | None = None
    ) -> None:
        self.table, self._rule, self._asking_the_table = table, rule, threading.Lock()
        self.contents = contents or Contents().updated(table.rows())

    @cached_property
    def whole(self) -> pl.LazyFrame:
        with self._asking_the_table:
            return current_posts(self.table)

    def rows(self) -> pl.LazyFrame:
        with self._asking_the_table:
            return self.table.rows()

    def posts(self, since: datetime | None) -> pl.LazyFrame:
        """The current posts: at least those created from that time on."""
        return Filters(since=since).select(self.whole)

    def spikes(self, period: Period, watches: tuple[str, ...]) -> list[Spike]:
        """At least those of these watches that reach into the period."""
        history = Filters(since=period.since - LEAD_IN - HISTORY, watches=watches)
        return spikes_in(tally(history.select(self.whole)), period, self._rule)
