"""Keeping up with a table, so that its latest days are summarised from memory."""

import asyncio
import threading
from contextlib import suppress

import polars as pl

from deadpan.analytics.contents import Contents
from deadpan.analytics.periods import HOUR
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.dashboard.health import Health, read_health
from deadpan.dashboard.known_spikes import KnownSpikes
from deadpan.dashboard.recent import RecentRows
from deadpan.dashboard.snapshot import Held, Snapshot
from deadpan.errors import StreamError
from deadpan.store.checking import READ_ERRORS, reading
from deadpan.store.location import Where
from deadpan.store.reader import TableReader
from deadpan.store.view import CurrentPosts

_PAUSE_SECONDS = 15
_SMALL = 200_000


class Reading:
    """May be used from several threads."""

    def __init__(self, results: Where, rule: SpikeSettings) -> None:
        self.results, self._rule = results, rule
        self._updating = threading.Lock()
        with reading(results):
            self._open(TableReader(results))
            self.find_spikes()

    def catch_up(self) -> Snapshot:
        with self._updating:
            table, known = TableReader(self.results), self._snapshot
            if table.id != known.table.id:  # The folder was emptied and filled again.
                self._open(table)
            elif table.version != known.version:
                self._update(table, known.contents)
            return self._snapshot

    def health(self) -> Health:
        with self._updating:
            rows, contents = self._raw_rows(self._snapshot.table), self._snapshot.contents
        return read_health(self.results, rows, contents.last_stored)

    def default_range(self, health: Health) -> str:
        """A finished replay is best seen whole, if that is quick."""
        contents = self._snapshot.contents
        is_small = self._was_small and not contents.is_busy
        is_whole = not contents.newest or (is_small and not health.run)
        return "all" if is_whole else "24h"

    async def follow(self) -> None:
        """So that the first visitor in an hour does not wait for an hour's files."""
        while True:
            await asyncio.sleep(_PAUSE_SECONDS)
            with suppress(StreamError, *READ_ERRORS):  # The next page shows the error.
                await asyncio.to_thread(self.find_spikes)

    def _open(self, table: TableReader) -> None:
        self._recent, self._current = RecentRows(), CurrentPosts()
        self._spikes = KnownSpikes(self._rule)
        rows = table.rows()
        size = rows.filter(kind="post").select(pl.len()).collect(engine="streaming").item()
        self._was_small: bool = size <= _SMALL
        self._update(table, Contents().updated(rows))

    def _update(self, table: TableReader, known: Contents) -> None:
        if known.newest:  # Enough for the latest day or week, and for what it is compared with.
            self._recent.update(table, known.newest - 2 * (known.usual_reach + HOUR))
        held = None
        if (rows := self._recent.rows) is not None:
            posts = rows.filter(pl.col("created_at") >= self._recent.since, kind="post")
            held = Held(self._current.among(table, posts), self._recent.since)
        contents = known.updated(self._raw_rows(table))
        self._snapshot: Snapshot = Snapshot(table, contents, self._spikes.during, held)

    def _raw_rows(self, table: TableReader) -> pl.LazyFrame:
        return table.rows() if self._recent.rows is None else self._recent.rows.lazy()

    def find_spikes(self) -> None:
        snapshot = self.catch_up()
        with self._updating:
            spikes = self._spikes if snapshot.table.id == self._snapshot.table.id else None
        if spikes and spikes.update(snapshot):
            self._snapshot.forget_answers()
