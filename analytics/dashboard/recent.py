"""The latest day's rows, held in memory.

A live run adds a file every two seconds, and opening one costs about a millisecond for each
query. Files never change, so each is read here once.
"""

from datetime import UTC, date, datetime, timedelta

import polars as pl

from deadpan.analytics.summary import COLUMNS
from deadpan.streaming.results.table import ResultTable

_COLUMNS = [*COLUMNS, "kind", "day", "source", "edited_at", "watches", "error"]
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
        self._since = datetime.max.replace(tzinfo=UTC)
        self._retry_at = datetime.now(UTC)

    def covering(self, since: datetime | None) -> pl.LazyFrame | None:
        """Raw rows that give the same view from `since` on as the whole table, if held."""
        covers = since is not None and since >= self._since
        return self._rows.lazy() if covers and self._rows is not None else None

    def update(self, table: ResultTable, newest: datetime | None) -> None:
        if newest is None or datetime.now(UTC) < self._retry_at:
            return
        files = pl.DataFrame(table.delta.get_add_actions(flatten=True))
        paths, since = set(files["path"]), newest - _HELD
        if self._rows is None or not self._files <= paths:  # Upkeep has rewritten files.
            self._rows, self._since = None, since
            wanted = pl.scan_delta(table.delta).filter(_needed(since)).select(_COLUMNS)
            rows = wanted.head(_MOST_ROWS + 1).collect(engine="streaming")
        else:
            added = files.filter(pl.col("path").is_in(paths - self._files))
            rows = pl.concat([self._rows, *self._read(table, added, self._rows.schema)])
        if len(rows) > _MOST_ROWS:
            self._rows, self._retry_at = None, datetime.now(UTC) + _RETRY_AFTER
            return
        if rows.n_chunks() > _MOST_CHUNKS:
            self._since = max(self._since, since)
            rows = rows.filter(_needed(self._since)).rechunk()
        self._rows, self._files = rows, paths

    def _read(
        self, table: ResultTable, files: pl.DataFrame, schema: pl.Schema
    ) -> list[pl.DataFrame]:
        return [
            pl.scan_parquet([table.folder / path for path in group["path"]], glob=False)
            .with_columns(kind=pl.lit(kind), day=pl.lit(date.fromisoformat(str(day))))
            .filter(_needed(self._since))
            .select(_COLUMNS)
            .cast(schema)
            .collect()
            for (kind, day), group in files.group_by("partition.kind", "partition.day")
        ]


def _needed(since: datetime) -> pl.Expr:
    """What `current_posts` reads for that period, and what the pipeline's health does."""
    is_post = pl.col("kind") == "post"
    return (~is_post | (pl.col("day") >= since.date() - timedelta(days=1))) & (
        ~is_post
        | (pl.col("created_at") >= since)
        | pl.col("edited_at").is_not_null()
        | (pl.col("processed_at") >= datetime.now(UTC) - _JUST_STORED)
    )
