"""Following the table's log for one outlet. The cursor moves only after acknowledgement."""

import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import polars as pl

from deadpan.delivery.handoff import stored
from deadpan.delivery.handoff.choice import Choice
from deadpan.delivery.handoff.cursor import Cursor, Place, RowId
from deadpan.delivery.handoff.erasures import erasures_after
from deadpan.delivery.handoff.outlets import Outlet, erased
from deadpan.delivery.handoff.stored import OVERLAP
from deadpan.delivery.state import StateFile
from deadpan.delivery.webhook import Refused
from deadpan.errors import StreamError
from deadpan.records import EXPLANATION_PENDING
from deadpan.store.location import Where
from deadpan.store.reader import TableReader
from deadpan.store.schema import Row
from deadpan.store.view import CurrentPosts

_BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)
_EXPLAINED_LATER = timedelta(milliseconds=1)
"""Receivers keep a key's newest message, and a late explanation leaves its row's time as it was."""
_STEP_SECONDS = 5
"""After this long, what is left to send is checked for deletions again."""
_MOST_REFUSED = 100
_RETRY_REFUSED_SECONDS = 600
_REST_PER_SECOND_OF_SEARCH = 20
"""Finding what deletions hide reads the whole table's ids, so a large one does it seldom."""
_IS_PENDING = pl.col("status").eq_missing(EXPLANATION_PENDING)


class Relay:
    def __init__(
        self,
        results: Where,
        outlet: Outlet,
        choice: Choice,
        say: Callable[[str], None],
        *,
        history: bool,
    ) -> None:
        """`history` says whether an outlet's first start sends the posts already stored."""
        self.name = f"Hand-off to {outlet.name}"
        self.sent = 0
        self._outlet, self._choice, self._say = outlet, choice, say
        self._table, self._current = TableReader(results), CurrentPosts()
        self._file = StateFile(results, outlet.state_name, Cursor)
        self._held = ExitStack()
        self._is_open = False
        self._cursor = self._afresh(_BEGINNING if history else None)
        self._page_starts: list[datetime] | None = None
        self._done: set[RowId] = set()
        self._refused_erasures: set[str] = set()
        self._refusal = ""
        self._may_be_explained = True
        self._retry_refused_at = self._search_at = 0.0

    @property
    def trouble(self) -> str | None:
        refused = len(self._cursor.refused) + len(self._refused_erasures)
        return f"{self._refusal} Posts refused: {refused}.".strip() if refused else None

    def open(self) -> None:
        """Become this outlet's one sender, until `close`."""
        if self._file.lost_lock:  # Whoever took over may have moved the cursor.
            self._held.close()
            self._is_open, self._page_starts = False, None
        if self._is_open:
            return
        with ExitStack() as held:
            held.enter_context(self._file.locked())
            if (found := self._file.read()) and found.table_id == self._table.id:
                self._cursor = found if found.deletions else self._upgraded(found)
            elif found:  # The table was removed and made again.
                self._cursor = self._afresh(_BEGINNING)
            self._file.write(self._cursor)
            self._held, self._is_open = held.pop_all(), True

    def rewind(self, since: datetime) -> None:
        self.open()
        self._cursor.refused.clear()
        self._move(self._present(), backlog=max(since, _BEGINNING))

    def step(self) -> bool:
        self.open()
        if not self._send_erasures():
            return True
        if time.monotonic() >= self._retry_refused_at and self.trouble:
            self._retry_refused()
        more = self._send_backlog() if self._cursor.backlog else self._send_commits()
        return self._send_explained() or more

    def finish(self) -> None:
        """Send all that is committed. Raises at the first failure."""
        self._retry_refused_at = self._search_at = 0
        while self.step():
            pass
        if self.trouble:
            raise StreamError(f"{self.trouble} They are kept for the next start.")

    def close(self) -> None:
        self._outlet.close()
        self._held.close()
        self._is_open = False

    def _send_commits(self) -> bool:
        try:
            commits = stored.committed_after(self._table.files, self._cursor, "post")
        except stored.HistoryGone:
            self._move(self._present(), backlog=self._cursor.at - OVERLAP)
            return True
        if commits is None:
            return False
        if not self._send_rows(commits.rows.filter(self._choice.test)):
            return True
        self._may_be_explained |= commits.rewrote
        self._move(commits.place)
        return commits.more

    def _send_backlog(self) -> bool:
        cursor, test = self._cursor, self._choice.test
        start, end = cursor.backlog or _BEGINNING, cursor.at + OVERLAP
        if self._page_starts is None:
            self._page_starts = stored.page_starts(self._table, test, start, end)
        index = bisect_right(self._page_starts, start)
        following = self._page_starts[index] if index < len(self._page_starts) else None
        if self._send_rows(stored.between(self._table, start, following or end).filter(test)):
            self._may_be_explained = True
            self._move(cursor, backlog=following)
        return True

    def _send_explained(self) -> bool:
        """Returns whether to look again. Explanations come oldest first, so a page will do."""
        cursor = self._cursor
        waiting = cursor.unexplained - cursor.refused
        if not (waiting and self._may_be_explained):
            return False
        oldest = set(sorted(waiting, key=lambda row: row[1])[: stored.PAGE])
        self._table.refresh()
        posts = self._shown(stored.with_ids(self._table, oldest))
        cursor.unexplained -= oldest - set(map(_row_id, posts))
        self._done -= oldest
        self._send([post for post in posts if post["status"] != EXPLANATION_PENDING])
        self._file.write(cursor)
        self._may_be_explained = not oldest <= cursor.unexplained - cursor.refused
        return self._may_be_explained

    def _send_erasures(self) -> bool:
        """Whether all are dealt with."""
        cursor, started = self._cursor, time.monotonic()
        if cursor.deletions and started >= self._search_at:
            found, place = erasures_after(self._table, cursor.deletions, cursor.offers)
            cursor.erasures, cursor.deletions = cursor.erasures + found, place
            self._search_at = started + (time.monotonic() - started) * _REST_PER_SECOND_OF_SEARCH
        due = [each for each in cursor.erasures if each.key not in self._refused_erasures]
        for start in range(0, min(len(due), stored.PAGE), self._outlet.at_once):
            batch = due[start : start + self._outlet.at_once]
            keys = {each.key for each in batch}
            if self._deliver([erased(each) for each in batch]):
                cursor.erasures = [each for each in cursor.erasures if each.key not in keys]
            else:
                self._refused_erasures |= keys
        if due:
            self._file.write(cursor)
        return len(due) <= stored.PAGE

    def _send_rows(self, rows: pl.LazyFrame) -> bool:
        posts = self._shown(rows)
        times = [post["processed_at"] for post in posts]
        # Noted first, so that a crash cannot leave a sent post's deletion unsent.
        if times and self._cursor.note_offer(self._choice, min(times), max(times)):
            self._file.write(self._cursor)
        return self._send(posts)

    def _shown(self, rows: pl.LazyFrame) -> list[Row]:
        """Those that are neither deleted nor replaced by now."""
        if (posts := stored.to_send(self._table, rows)).is_empty():
            return []
        self._table.refresh()
        return self._current.among(self._table, posts).to_dicts()

    def _send(self, posts: list[Row]) -> bool:
        """Whether all are dealt with. Another call, also after an error, goes on with the rest."""
        cursor = self._cursor
        waiting = [post for post in posts if _row_id(post) not in self._done]
        deadline = time.monotonic() + _STEP_SECONDS
        for start in range(0, len(waiting), self._outlet.at_once):
            if time.monotonic() > deadline:
                return False
            batch = waiting[start : start + self._outlet.at_once]
            ids = set(map(_row_id, batch))
            if self._deliver([self._dated(post) for post in batch]):
                pending = {_row_id(post) for post in batch if post["status"] == EXPLANATION_PENDING}
                cursor.unexplained -= ids
                cursor.unexplained |= pending
                cursor.refused -= ids
            elif len(cursor.refused | ids) > _MOST_REFUSED:
                raise Refused(self._refusal)
            else:
                cursor.refused |= ids
            self._done |= ids
        return True

    def _dated(self, post: Row) -> Row:
        is_late = (
            post["status"] != EXPLANATION_PENDING and _row_id(post) in self._cursor.unexplained
        )
        return post | {"processed_at": post["processed_at"] + _EXPLAINED_LATER} if is_late else post

    def _deliver(self, messages: Sequence[Row]) -> bool:
        """Whether the receiver took them. Raises if it would take nothing now."""
        try:
            self._outlet.send(messages)
        except Refused as error:
            if not self.trouble:
                self._say(
                    f"{error} The post {messages[0]['key'][:200]} is set aside, to try again."
                )
                self._retry_refused_at = time.monotonic() + _RETRY_REFUSED_SECONDS
            self._refusal = str(error)
            return False
        self.sent += len(messages)
        return True

    def _retry_refused(self) -> None:
        if refused := self._cursor.refused:
            self._table.refresh()
            posts = self._shown(stored.with_ids(self._table, refused))
            refused &= set(map(_row_id, posts))
            self._done -= refused
            self._send(posts)
            self._may_be_explained = True
            self._file.write(self._cursor)
        self._refused_erasures.clear()
        self._retry_refused_at = time.monotonic() + _RETRY_REFUSED_SECONDS

    def _present(self) -> Place:
        now = datetime.now(UTC)
        self._table.refresh()
        return Place(version=self._table.version, at=now)

    def _afresh(self, backlog: datetime | None) -> Cursor:
        place = self._present()
        return Cursor(**vars(place), table_id=self._table.id, backlog=backlog, deletions=place)

    def _upgraded(self, cursor: Cursor) -> Cursor:
        """Release 0.1 sent every flagged post, and noted neither deletions nor explanations."""
        cursor.deletions = Place(version=cursor.version, at=cursor.at)
        cursor.note_offer(Choice(), _BEGINNING, cursor.at)
        pending = self._table.rows().filter(pl.col("kind") == "post", _IS_PENDING)
        sent = pending.filter(cursor.offers[0].test).select("key", "processed_at")
        cursor.unexplained = set(sent.collect().iter_rows())
        return cursor

    def _move(self, place: Place, backlog: datetime | None = None) -> None:
        moved = {"version": place.version, "at": place.at, "backlog": backlog}
        cursor = self._cursor.model_copy(update=moved)
        self._file.write(cursor)
        self._cursor = cursor
        self._done.clear()
        if backlog is None:
            self._page_starts = None


def _row_id(post: Row) -> RowId:
    return post["key"], post["processed_at"]
