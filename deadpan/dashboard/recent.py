"""The latest day's rows, held in memory.

A live run adds a file every two seconds, and opening one costs about a millisecond for each
query. Files never change, so each is read here once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

import polars as pl

from deadpan.analytics.summary import COLUMNS
from deadpan.store.log import DataFile
from deadpan.store.schema import SCHEMA
from deadpan.store.table import ResultTable
from deadpan.store.view import deleted_posts

_COLUMNS = [*COLUMNS, "kind", "day", "source", "edited_at", "watches", "error", "mentions", "lang"]
_SCHEMA = pl.Schema({name: pl.Schema(SCHEMA)[name] for name in _COLUMNS} | {"file": pl.Int64()})
_HELD = timedelta(hours=25)
_JUST_STORED = timedelta(minutes=10)
_MOST_ROWS = 1_500_000
_MOST_CHUNKS = 64
_RETRY_AFTER = timedelta(hours=1)


class RecentRows:
    """Not thread-safe, but the frames that it hands out never change."""

    def __init__(self) -> None:
        self._rows: pl.DataFrame | None = None
        self._files: set[str] = set()
        self._related = pl.DataFrame(schema=_SCHEMA)
        self._since = datetime.max.replace(tzinfo=UTC)
        self._retry_at = datetime.now(UTC)

    def covering(self, since: datetime | None) -> pl.LazyFrame | None:
        """Raw rows that give the same view from `since` on as the whole table, if held."""
        covers = since is not None and since >= self._since
        if not covers or self._rows is None:
            return None
        return pl.concat([self._rows.lazy(), self._related.lazy()])

    def update(self, table: ResultTable, newest: datetime | None) -> None:
        if newest is None or datetime.now(UTC) < self._retry_at:
            return
        since = newest - _HELD
        if self._rows is None:
            self._files, self._since = set(), since
        files = table.data_files()
        paths = {file.path for file in files}
        parts = []
        if self._rows is not None:
            # Upkeep and late explanations replace files.
            gone = [_file_id(path) for path in self._files - paths]
            parts.append(self._rows.filter(~pl.col("file").is_in(gone)) if gone else self._rows)
        added = [file for file in files if file.path not in self._files]
        for part in self._read(table, added):
            parts.append(part)
            if sum(map(len, parts)) > _MOST_ROWS:
                break
        rows = pl.concat(parts) if parts else pl.DataFrame(schema=_SCHEMA)
        if len(rows) > _MOST_ROWS:
            self._rows, self._retry_at = None, datetime.now(UTC) + _RETRY_AFTER
            return
        if self._rows is not None and paths == self._files:
            return
        if rows.n_chunks() > _MOST_CHUNKS:
            self._since = max(self._since, since)
            rows = rows.filter(_needed(self._since)).rechunk()
        self._rows, self._files, self._related = rows, paths, _related(table, rows)

    def _read(self, table: ResultTable, files: Sequence[DataFile]) -> Iterator[pl.DataFrame]:
        groups = defaultdict(list)
        for file in files:
            groups[file.kind, file.day].append(file.name)
        for (kind, day), names in groups.items():
            ids = {name.rpartition("/")[2]: _file_id(name) for name in names}
            file_id = pl.col("file").str.extract("([^/]*)$").replace_strict(ids)
            yield (
                table.files.scan(names, include_file_paths="file")
                .with_columns(file_id, kind=pl.lit(kind), day=pl.lit(day))
                .filter(_needed(self._since))
                .select(_SCHEMA.names())
                .cast(_SCHEMA)
                .head(_MOST_ROWS + 1)
                .collect(engine="streaming")
            )


def _file_id(path: str) -> int:
    """Eight bytes a row instead of a name. The last part of a path is unique."""
    return hash(path.rpartition("/")[2])


def _related(table: ResultTable, held: pl.DataFrame) -> pl.DataFrame:
    """The other rows that decide which held ones show: their versions, and deleted posts."""
    versions = table.rows().filter(pl.col("key").is_in(held["key"].implode()), kind="post")
    return (
        pl.concat([versions, deleted_posts(table)])
        .select(*_COLUMNS, file=None)
        .cast(_SCHEMA)
        .join(held.lazy(), on=["kind", "key", "processed_at"], how="anti")
        .unique(["key", "processed_at"])
        .collect(engine="streaming")
    )


def _needed(since: datetime) -> pl.Expr:
    """The posts of that period, and what the pipeline's health reads."""
    return (
        (pl.col("kind") != "post")
        | (pl.col("created_at") >= since)
        | (pl.col("processed_at") >= datetime.now(UTC) - _JUST_STORED)
    )
