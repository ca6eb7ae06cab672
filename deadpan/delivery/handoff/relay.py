"""Following the table's log for one outlet. The cursor moves only after acknowledgement."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import polars as pl

from deadpan.delivery.handoff import stored
from deadpan.delivery.handoff.choice import Choice
from deadpan.delivery.handoff.cursor import Cursor, RowId, Settled
from deadpan.delivery.handoff.outlets import Outlet, erased, to_send
from deadpan.delivery.state import StateFile
from deadpan.delivery.webhook import Refused
from deadpan.errors import StreamError
from deadpan.records import EXPLANATION_PENDING
from deadpan.store.location import Where
from deadpan.store.reader import TableReader
from deadpan.store.schema import Row
from deadpan.store.view import CurrentPosts

_BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)
_OVERLAP = timedelta(minutes=10)
"""`processed_at` is taken before the commit, and on the writer's clock: this allows for both."""
_EXPLAINED_LATER = timedelta(milliseconds=1)
"""Receivers keep a key's newest message, and a late explanation leaves its row's time as it was."""
_STEP_SECONDS = 5
"""After this long, what is left to send is checked for deletions again."""
_MOST_REFUSED = 100
_RETRY_REFUSED_SECONDS = 600
_REST_PER_SECOND_OF_REVIEW = 20
"""A review reads the whole table's ids, so a large one has few."""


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
        self.sent = self.sent_erasures = 0
        self._outlet, self._choice, self._say = outlet, choice, say
        self._table, self._current = TableReader(results), CurrentPosts()
        self._file = StateFile(results, outlet.state_name, Cursor)
        self._settled_file = StateFile(results, f"erased-{outlet.state_name}", Settled)
        self._held: ExitStack | None = None
        self._cursor = Cursor(**self._present(), offers=[], backlog=_BEGINNING if history else None)
        self._page_starts: list[datetime] | None = None
        self._done: set[RowId] = set()
        """What is dealt with since the cursor last moved."""
        self._owed: set[RowId] = set()
        self._erasures: dict[str, Row] = {}
        self._refused_erasures: set[str] = set()
        self._refusal = ""
        self._reviewed_version: int | None = None
        self._review_at = self._retry_at = 0.0

    @property
    def trouble(self) -> str | None:
        refused = len(self._cursor.refused) + len(self._refused_erasures)
        return f"{self._refusal} Posts refused: {refused}.".strip() if refused else None

    def open(self) -> None:
        """Become this outlet's one sender, until `close`."""
        if self._file.lost_lock:  # Whoever took over may have moved the cursor.
            self.close()
        if self._held:
            return
        with ExitStack() as held:
            held.enter_context(self._file.locked())
            self._settled, self._page_starts = self._settled_file.read() or Settled(), None
            self._cursor = cursor = self._file.read() or self._cursor
            if "offers" not in cursor.model_fields_set:
                # Release 0.1 sent every flagged post, and noted nothing about them.
                cursor.note_offer(Choice(), _BEGINNING, cursor.at)
                cursor.unexplained = stored.pending(self._table, cursor.offers[0].test)
            if cursor.table_id != self._table.id:  # It was made again, or so was its log.
                self._go_by_time()
            self._file.write(self._cursor)
            self._held = held.pop_all()

    def rewind(self, since: datetime) -> None:
        self.open()
        self._cursor.refused.clear()
        self._move(**self._present(), backlog=max(since, _BEGINNING))

    def step(self) -> bool:
        self.open()
        if not (self._erasures or self._owed) and time.monotonic() >= self._review_at:
            self._review()
        if self._erasures:
            self._send_erasures()
        elif self._owed:
            self._send_owed()
        elif self._cursor.backlog:
            self._send_backlog(self._cursor.backlog)
        else:
            return self._send_commits()
        return True

    def finish(self) -> None:
        """Send all that is committed. Raises at the first failure."""
        while self.step():
            pass
        self._review_at = self._retry_at = 0
        while self.step():
            pass
        if self.trouble:
            raise StreamError(f"{self.trouble} They are kept for the next start.")

    def close(self) -> None:
        self._outlet.close()
        if self._held:
            self._held.close()
            self._held = None

    def _review(self) -> None:
        """Find what is owed on earlier posts: erasures, withdrawals, explanations and retries."""
        table, cursor, started = self._table, self._cursor, time.monotonic()
        if self.trouble and started >= self._retry_at:
            self._owed, self._retry_at = set(cursor.refused), started + _RETRY_REFUSED_SECONDS
            self._refused_erasures, self._reviewed_version = set(), None
        table.refresh()
        if (version := table.version) == self._reviewed_version:
            return
        if waiting := cursor.unexplained - cursor.refused:
            self._owed |= waiting - stored.pending(table)
        settled = self._settled
        gone, withdrawals = stored.changed(table, self._choice, cursor, settled.never_sent)
        self._owed |= withdrawals - settled.withdrawals - cursor.refused
        known = settled.keys | self._refused_erasures
        news = {post["key"]: post for post in gone if post["key"] not in known}
        self._erasures = {key: post for key, post in news.items() if post.pop("offered")}
        if never_had := news.keys() - self._erasures.keys():
            settled.keys |= never_had
            self._settled_file.write(settled)
        self._reviewed_version = version
        self._review_at = started + (time.monotonic() - started) * _REST_PER_SECOND_OF_REVIEW

    def _send_erasures(self) -> None:
        for batch in self._batches([*self._erasures.values()]):
            if is_taken := self._deliver([erased(post) for post in batch]):
                self.sent_erasures += len(batch)
            for post in batch:
                (self._settled.keys if is_taken else self._refused_erasures).add(post["key"])
                del self._erasures[post["key"]]
        self._settled_file.write(self._settled)

    def _send_owed(self) -> None:
        page = set(sorted(self._owed, key=lambda row: row[1])[: stored.PAGE])
        posts = self._shown(self._read(stored.with_ids(self._table, page)))
        for ids in (self._owed, self._cursor.refused, self._cursor.unexplained):
            ids -= page - set(map(_row_id, posts))
        self._send(posts)
        self._file.write(self._cursor)
        if any(post["withdrawn"] for post in posts):
            self._settled_file.write(self._settled)

    def _send_backlog(self, start: datetime) -> None:
        end = self._cursor.at + _OVERLAP
        if self._page_starts is None:
            self._page_starts = stored.page_starts(self._table, self._choice.test, start, end)
        following = next(iter(self._page_starts[bisect_right(self._page_starts, start) :]), None)
        if self._send_new(stored.between(self._table, start, following or end)):
            self._move(backlog=following)

    def _send_commits(self) -> bool:
        """Returns whether there may be more."""
        if (commits := stored.commits_after(self._table, self._cursor.version)) is None:
            self._go_by_time()
            return True
        entries, rows = commits
        if entries and self._send_new(rows):
            self._move(version=self._cursor.version + len(entries), at=entries[-1].at)
        return bool(entries)

    def _send_new(self, rows: pl.LazyFrame) -> bool:
        """Whether all are dealt with. Another call, also after an error, goes on with the rest."""
        chosen = self._read(rows.filter(self._choice.test))
        shown = self._shown(chosen)
        unoffered = chosen.remove(self._cursor.offered).select("key", "processed_at")
        if passed_over := set(unoffered.iter_rows()) - set(map(_row_id, shown)):
            self._settled.never_sent |= passed_over
            self._settled_file.write(self._settled)
        if posts := [post for post in shown if _row_id(post) not in self._done]:
            # Noted first, so that a crash cannot leave a sent post's deletion unsent.
            self._cursor.note_offer(
                self._choice, posts[0]["processed_at"], posts[-1]["processed_at"]
            )
            self._file.write(self._cursor)
            self._reviewed_version = None
            self._send(posts)
        return self._done.issuperset(map(_row_id, posts))

    def _read(self, rows: pl.LazyFrame) -> pl.DataFrame:
        return to_send(rows, self._cursor.wanted(self._choice))

    def _shown(self, posts: pl.DataFrame) -> list[Row]:
        """Those that are neither deleted nor replaced by now, oldest first."""
        if posts.is_empty():
            return []
        self._table.refresh()
        return self._current.among(self._table, posts).to_dicts()

    def _send(self, posts: list[Row]) -> None:
        cursor, settled = self._cursor, self._settled
        if back := settled.keys & {post["key"] for post in posts}:  # Edited into a watch again.
            settled.keys -= back
            self._settled_file.write(settled)
        for batch in self._batches(posts):
            ids = set(map(_row_id, batch))
            if self._deliver([self._dated(post) for post in batch]):
                pending = {_row_id(post) for post in batch if post["status"] == EXPLANATION_PENDING}
                cursor.unexplained -= ids
                cursor.unexplained |= pending
                cursor.refused -= ids
                settled.withdrawals.update(_row_id(post) for post in batch if post["withdrawn"])
                self.sent += len(batch)
            elif len(cursor.refused | ids) > _MOST_REFUSED:
                raise Refused(self._refusal)
            else:
                cursor.refused |= ids
            self._done |= ids
            self._owed -= ids

    def _batches(self, posts: list[Row]) -> Iterator[list[Row]]:
        """As many as there is time for in one step."""
        deadline = time.monotonic() + _STEP_SECONDS
        for start in range(0, len(posts), self._outlet.at_once):
            if time.monotonic() < deadline:
                yield posts[start : start + self._outlet.at_once]

    def _dated(self, post: Row) -> Row:
        if post["status"] != EXPLANATION_PENDING and _row_id(post) in self._cursor.unexplained:
            return post | {"processed_at": post["processed_at"] + _EXPLAINED_LATER}
        return post

    def _deliver(self, messages: Sequence[Row]) -> bool:
        """Whether the receiver took them. Raises if it would take nothing now."""
        try:
            self._outlet.send(messages)
        except Refused as error:
            if not self.trouble:
                key = messages[0]["key"][:200]
                self._say(f"{error} The post {key} is set aside, to try again.")
                self._retry_at = time.monotonic() + _RETRY_REFUSED_SECONDS
            self._refusal = str(error)
            return False
        return True

    def _present(self) -> Row:
        now = datetime.now(UTC)
        self._table.refresh()
        return {"table_id": self._table.id, "version": self._table.version, "at": now}

    def _go_by_time(self) -> None:
        """For when the log no longer leads on from the cursor."""
        self._move(**self._present(), backlog=self._cursor.backlog or self._cursor.at - _OVERLAP)

    def _move(self, backlog: datetime | None = None, **place: object) -> None:
        cursor = self._cursor.model_copy(update=place | {"backlog": backlog})
        self._file.write(cursor)
        self._cursor, self._done = cursor, set()
        if place:
            self._page_starts = None


def _row_id(post: Row) -> RowId:
    return post["key"], post["processed_at"]
