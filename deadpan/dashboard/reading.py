"""Keeping up with a table, so that its latest days are summarised from memory."""

import asyncio
import threading
from contextlib import suppress

from deadpan.analytics.contents import Contents
from deadpan.analytics.counts import size_of
from deadpan.analytics.periods import DAY, HOUR, Period
from deadpan.analytics.spikes.rule import Spike, spikes_in
from deadpan.analytics.spikes.running import RunningTally
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.dashboard.recent import RecentRows
from deadpan.dashboard.snapshot import Snapshot
from deadpan.errors import StreamError
from deadpan.store.checking import READ_ERRORS, reading
from deadpan.store.location import Where
from deadpan.store.reader import TableReader

_PAUSE_SECONDS = 15
_SMALL = 200_000
_FOR_EVER = 36_500 * DAY


class Reading:
    """May be used from several threads."""

    def __init__(self, results: Where, rule: SpikeSettings) -> None:
        self.results, self._rule = results, rule
        self._updating, self._finding = threading.Lock(), threading.Lock()
        self._tallied: TableReader | None = None
        with reading(results):
            self._open(TableReader(results))
            if self.was_small:  # Otherwise no page should wait for weeks of history to be read.
                self.find_spikes()

    def catch_up(self) -> Snapshot:
        with self._updating:
            table, known = TableReader(self.results), self._snapshot
            if table.id != known.table.id:  # The folder was emptied and filled again.
                self._open(table)
            elif table.version != known.table.version:
                self._update(table, known.contents, known.known_spikes)
            return self._snapshot

    async def follow(self) -> None:
        """So that the first visitor in an hour does not wait for an hour's files."""
        while True:
            with suppress(StreamError, *READ_ERRORS):  # The next page shows the error.
                await asyncio.to_thread(self.find_spikes)
            await asyncio.sleep(_PAUSE_SECONDS)

    def find_spikes(self) -> None:
        """Looks again at the time that the posts stored since the last call are from."""
        with self._finding:
            snapshot = self.catch_up()
            table, newest = snapshot.table, snapshot.contents.newest
            if not newest or table is self._tallied:
                return
            if snapshot.known_spikes is None:
                self._tally = RunningTally(_FOR_EVER)
            start = self._tally.refresh(newest, snapshot.latest_rows, snapshot.posts)
            found = spikes_in(self._tally.counts, Period(start, newest + DAY), self._rule)
            over = (own for own in snapshot.known_spikes or () if own.period.until <= start)
            kept = [own for own in over if not any(map(own.is_one_with, found))]
            with self._updating:
                if self._snapshot.table.id == table.id:
                    self._snapshot.known_spikes, self._tallied = kept + found, table

    def _open(self, table: TableReader) -> None:
        self._recent, rows = RecentRows(), table.rows()
        self.was_small = size_of(rows.filter(kind="post")) <= _SMALL
        self._update(table, Contents().updated(rows), None)

    def _update(self, table: TableReader, known: Contents, spikes: list[Spike] | None) -> None:
        # Enough for the latest day or week, and for what it is compared with.
        since = known.newest and known.newest - 2 * (known.usual_reach + HOUR)
        held = self._recent.update(table, since) if since else None
        self._snapshot: Snapshot = Snapshot(table, self._rule, known, held, spikes)
