"""Following the table's log for one outlet. The cursor moves only after acknowledgement."""

import time
from bisect import bisect_right
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import polars as pl
from pydantic import AwareDatetime, BaseModel

from deadpan.delivery.handoff import flagged
from deadpan.delivery.handoff.outlets import Outlet
from deadpan.delivery.handoff.state import StateFile
from deadpan.delivery.handoff.webhook import Refused
from deadpan.errors import StreamError
from deadpan.store.location import Where
from deadpan.store.schema import Row
from deadpan.store.table import ResultTable

_BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)
_OVERLAP = timedelta(minutes=10)
"""`processed_at` is taken before the commit, and on the writer's clock: this allows for both."""
_STEP_SECONDS = 5
"""After this long, what is left to send is checked for deletions again."""
_MOST_REFUSED = 100
_RETRY_REFUSED_SECONDS = 600

_RowId = tuple[str, AwareDatetime]


class Cursor(BaseModel):
    table_id: str
    version: int
    """Commits up to this one are sent, but for `backlog` and `refused`."""
    at: AwareDatetime
    """About when that commit was made, to find our place by once the log has lost it."""
    backlog: AwareDatetime | None = None
    """Posts stored from this time until `at` are still to be sent."""
    refused: set[_RowId] = set()
    """Set aside, so that one post which the receiver dislikes does not hold up the rest."""


class Relay:
    def __init__(
        self, results: Where, outlet: Outlet, say: Callable[[str], None], *, history: bool
    ) -> None:
        """`history` says whether an outlet's first start sends the posts already stored."""
        self.name = f"Hand-off to {outlet.name}"
        self.sent = 0
        self._outlet = outlet
        self._say = say
        self._table = ResultTable(results)
        self._file = StateFile(results, outlet.state_name, Cursor)
        self._held = ExitStack()
        self._is_open = False
        self._cursor = self._present(_BEGINNING if history else None)
        self._page_starts: list[datetime] | None = None
        self._done: set[_RowId] = set()
        self._retry_refused_at = 0.0

    def open(self) -> None:
        """Become this outlet's one sender, until `close`."""
        if self._file.lost_lock:  # Whoever took over may have moved the cursor.
            self._held.close()
            self._is_open, self._page_starts = False, None
        if self._is_open:
            return
        with ExitStack() as held:
            held.enter_context(self._file.locked())
            stored = self._file.read()
            if stored is None:
                self._file.write(self._cursor)
            elif stored.table_id == self._table.id:
                self._cursor = stored
            else:  # The table was removed and made again.
                self._move(self._present(_BEGINNING))
            self._held, self._is_open = held.pop_all(), True

    def rewind(self, since: datetime) -> None:
        self.open()
        self._move(self._present(max(since, _BEGINNING)))

    def step(self) -> bool:
        self.open()
        cursor = self._cursor
        if cursor.refused and time.monotonic() >= self._retry_refused_at:
            self._retry_refused()
        if cursor.backlog:
            self._send_backlog(cursor.backlog)
            return True
        try:
            commits = flagged.committed_after(self._table.files, cursor.version)
        except flagged.HistoryGone:
            self._move(self._present(cursor.at - _OVERLAP, cursor.refused))
            return True
        if commits is None:
            return False
        if not self._send(commits.posts):
            return True
        at = commits.newest or cursor.at
        self._move(cursor.model_copy(update={"version": commits.version, "at": at}))
        return commits.more

    def finish(self) -> None:
        """Send all that is committed. Raises at the first failure."""
        self._retry_refused_at = 0
        while self.step():
            pass
        if refused := len(self._cursor.refused):
            raise StreamError(f"Posts refused: {refused}. They are kept for the next start.")

    def close(self) -> None:
        self._outlet.close()
        self._held.close()
        self._is_open = False

    def _send_backlog(self, start: datetime) -> None:
        results, end = self._table.folder, self._cursor.at
        if self._page_starts is None:
            self._page_starts = flagged.page_starts(results, start, end + _OVERLAP)
        index = bisect_right(self._page_starts, start)
        following = self._page_starts[index] if index < len(self._page_starts) else None
        if self._send(flagged.stored_between(results, start, following or end + _OVERLAP)):
            self._move(self._cursor.model_copy(update={"backlog": following}))

    def _send(self, posts: pl.DataFrame) -> bool:
        """Whether all are dealt with. Another call, also after an error, goes on with the rest."""
        current = flagged.not_deleted(self._table.folder, posts)
        waiting = [post for post in current if _row_id(post) not in self._done]
        deadline = time.monotonic() + _STEP_SECONDS
        for start in range(0, len(waiting), self._outlet.at_once):
            if time.monotonic() > deadline:
                return False
            batch = waiting[start : start + self._outlet.at_once]
            try:
                self._outlet.send(batch)
                self.sent += len(batch)
            except Refused as error:
                if len(self._cursor.refused) >= _MOST_REFUSED:
                    raise
                self._say(f"{error} The post {batch[0]['key'][:200]} is set aside, to try again.")
                self._cursor.refused.update(map(_row_id, batch))
                self._retry_refused_at = time.monotonic() + _RETRY_REFUSED_SECONDS
            self._done.update(map(_row_id, batch))
        return True

    def _retry_refused(self) -> None:
        refused, results = self._cursor.refused, self._table.folder
        posts = flagged.not_deleted(results, flagged.stored_as(results, list(refused)))
        refused.intersection_update(map(_row_id, posts))
        for post in posts:
            try:
                self._outlet.send([post])
            except Refused:
                continue
            self.sent += 1
            refused.discard(_row_id(post))
        self._file.write(self._cursor)
        self._retry_refused_at = time.monotonic() + _RETRY_REFUSED_SECONDS

    def _present(self, backlog: datetime | None, refused: set[_RowId] | None = None) -> Cursor:
        now = datetime.now(UTC)
        self._table.refresh()
        return Cursor(
            table_id=self._table.id,
            version=self._table.version,
            at=now,
            backlog=backlog,
            refused=refused or set(),
        )

    def _move(self, cursor: Cursor) -> None:
        self._file.write(cursor)
        self._cursor = cursor
        self._done.clear()
        if cursor.backlog is None:
            self._page_starts = None


def _row_id(post: Row) -> _RowId:
    return post["key"], post["processed_at"]
