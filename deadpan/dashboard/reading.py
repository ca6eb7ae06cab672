"""Keeping up with a table, so that its latest days are summarised from memory."""

import asyncio
import threading
import time
from contextlib import suppress

import polars as pl

from deadpan.analytics.contents import Contents
from deadpan.analytics.periods import HOUR, UTC_ZONE, round_down
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.analytics.spikes.tally import tally
from deadpan.dashboard.health import Health, read_health
from deadpan.dashboard.recent import RecentRows
from deadpan.dashboard.snapshot import FROM_DISK, Held, Snapshot
from deadpan.errors import StreamError
from deadpan.store.checking import READ_ERRORS, reading
from deadpan.store.location import Where
from deadpan.store.reader import TableReader
from deadpan.store.view import CurrentPosts

_PAUSE_SECONDS = 15
_SMALL = 200_000
_REST_PER_SECOND_OF_TALLYING = 50


class Reading:
    """May be used from several threads."""

    def __init__(self, results: Where, rule: SpikeSettings) -> None:
        self.results, self._rule = results, rule
        self._updating = threading.Lock()
        with reading(results):
            self._open(TableReader(results))
            self._tally_the_past()

    def catch_up(self) -> Snapshot:
        with self._updating:
            table, known = TableReader(self.results), self._snapshot
            if table.id != known.table.id:  # The folder was emptied and filled again.
                self._open(table)
            elif table.version != known.version or self._has_new_tally:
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
                await asyncio.to_thread(self._tally_the_past)

    def _open(self, table: TableReader) -> None:
        self._recent, self._current = RecentRows(), CurrentPosts()
        self._early_tally: Held | None = None
        self._tallied_version, self._tally_due = -1, 0.0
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
        self._snapshot: Snapshot = Snapshot(table, contents, self._rule, held, self._early_tally)
        self._has_new_tally = False

    def _raw_rows(self, table: TableReader) -> pl.LazyFrame:
        return table.rows() if self._recent.rows is None else self._recent.rows.lazy()

    def _tally_the_past(self) -> None:
        """Spikes need weeks of history. It changes little, so a view tallies only its end."""
        snapshot, started = self.catch_up(), time.monotonic()
        newest, version = snapshot.contents.newest, snapshot.version
        if not newest or version == self._tallied_version or started < self._tally_due:
            return
        cut = round_down(newest, HOUR, UTC_ZONE) - HOUR
        with FROM_DISK:
            early = Held(tally(snapshot.whole.filter(pl.col("created_at") < cut)), cut)
        with self._updating:
            if snapshot.table.id == self._snapshot.table.id:
                self._early_tally, self._tallied_version, self._has_new_tally = early, version, True
        self._tally_due = started + (time.monotonic() - started) * _REST_PER_SECOND_OF_TALLYING
        self.catch_up()
