"""The latest days' rows, held in memory.

A live run adds a file every two seconds, and opening one costs about a millisecond for each
query. Files never change, so each is read here once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from deadpan.analytics.summary import COLUMNS
from deadpan.store.checking import naming_damage
from deadpan.store.identity import FILE, file_ids
from deadpan.store.log import DataFile
from deadpan.store.reader import TableReader
from deadpan.store.related import Related
from deadpan.store.schema import SCHEMA
from deadpan.store.visibility import Visibility

_OF_POSTS = [*COLUMNS, "mentions", "lang", "reply_to_text", "threshold"]
_COLUMNS = [*_OF_POSTS, "kind", "day", "edited_at", "error"]
_SCHEMA = pl.Schema({name: pl.Schema(SCHEMA)[name] for name in _COLUMNS} | {"file": pl.UInt64()})
_JUST_STORED = timedelta(minutes=10)
_MOST_ROWS = 2_500_000
_MOST_CHUNKS = 64
_NEVER = datetime.max.replace(tzinfo=UTC)
_RETRY_AFTER = timedelta(hours=1)


@dataclass(frozen=True)
class Held:
    since: datetime
    rows: pl.DataFrame
    """The raw rows of posts created from `since` on or stored just now, and the rejected ones."""
    posts: pl.DataFrame
    """The current posts created from `since` on."""


class RecentRows:
    """Not thread-safe, but what it hands out never changes."""

    def __init__(self) -> None:
        self._rows = pl.DataFrame(schema=_SCHEMA)
        self._files: set[DataFile] = set()
        self._related = Related()
        self._since, self._updated_at = _NEVER, datetime.now(UTC)
        self._too_many_since: datetime | None = None

    def update(self, table: TableReader, since: datetime) -> Held | None:
        """`None` while they are too many."""
        if self._too_many_since and since < self._too_many_since + _RETRY_AFTER:
            return None
        if since < self._since:
            self._rows, self._files, self._since = self._rows.clear(), set(), since
        files = [file for file in table.data_files() if file.kind != "delete"]
        parts = [self._rows]
        if gone := self._files.difference(files):  # Upkeep and late explanations replace files.
            parts = [self._rows.filter(~pl.col("file").is_in(file_ids(gone).implode()))]
        for part in self._read(table, [file for file in files if file not in self._files]):
            parts.append(part)
            if sum(map(len, parts)) > _MOST_ROWS:
                self._rows, self._since, self._too_many_since = part.clear(), _NEVER, since
                return None
        rows = pl.concat(parts)
        if rows.n_chunks() > _MOST_CHUNKS:
            self._since = since
            rows = rows.filter((pl.col("kind") != "post") | self._is_recent()).rechunk()
        self._rows, self._files, self._too_many_since = rows, set(files), None
        self._updated_at = datetime.now(UTC)
        return Held(self._since, rows, self._current(table))

    def _current(self, table: TableReader) -> pl.DataFrame:
        posts = self._rows.lazy().filter(pl.col("created_at") >= self._since, kind="post")
        with naming_damage(table.folder):
            bearing = self._related.rows(table, posts.select("key").collect().to_series())
            everything = table.scan(table.data_files("post"))
            return Visibility(*bearing, everything).current(posts).select(_OF_POSTS).collect()

    def _read(self, table: TableReader, files: Sequence[DataFile]) -> Iterator[pl.DataFrame]:
        groups = defaultdict(list)
        for file in files:
            groups[file.kind, file.day].append(file)
        for (kind, day), group in groups.items():
            rows = table.scan(group)
            yield (
                (rows.filter(self._is_recent()) if kind == "post" else rows)
                .with_columns(FILE, kind=pl.lit(kind), day=pl.lit(day))
                .select(_SCHEMA.names())
                .cast(_SCHEMA)
                .head(_MOST_ROWS + 1)
                .collect()
            )

    def _is_recent(self) -> pl.Expr:
        is_new = pl.col("processed_at") >= self._updated_at - _JUST_STORED
        return (pl.col("created_at") >= self._since) | is_new
