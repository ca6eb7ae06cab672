"""The view of current posts: all that shows a post to anyone gets it from here."""

from datetime import datetime

import polars as pl

from deadpan.moments import as_utc
from deadpan.store.checking import naming_damage
from deadpan.store.identity import ROW, among_rows
from deadpan.store.location import Where
from deadpan.store.reader import TableReader
from deadpan.store.related import Related
from deadpan.store.sieve import relevant_deletions
from deadpan.store.visibility import Visibility

_FEW_POSTS = 200_000
_CORRECTED = ("watches", "reply_to_text")


def raw_rows(folder: Where) -> pl.LazyFrame:
    """Every stored row of every kind, as of now."""
    return TableReader(folder).rows()


def scan(folder: Where, since: datetime | None = None) -> pl.LazyFrame:
    """The latest row of each post that is not deleted, created at or after `since`.

    The call itself reads the table's ids, so reuse its result. Rows come in no set order.
    """
    return current_posts(TableReader(folder), since)


def current_posts(table: TableReader, since: datetime | None = None) -> pl.LazyFrame:
    """`scan`, for a table that is open already."""
    posts = _posts(table)
    if since is None:
        return visibility(table, posts).current(posts)
    in_period = pl.col("created_at") >= as_utc(since)
    with naming_damage(table.folder):
        keys = posts.filter(in_period).select("key").head(_FEW_POSTS).collect().to_series()
        if len(keys) < _FEW_POSTS:
            return Visibility(*Related().rows(table, keys), posts).current(posts, in_period)
    return visibility(table, posts).current(posts, in_period)


def rows_by_fate(table: TableReader) -> tuple[pl.LazyFrame, pl.LazyFrame, pl.LazyFrame]:
    """The post rows that are current, those that are outdated, and those of deleted posts."""
    posts = _posts(table)
    found = visibility(table, posts)
    outdated = among_rows(posts, found.outdated, "semi")
    return found.current(posts), outdated, among_rows(posts, found.deleted, "semi")


class CurrentPosts:
    """For those who follow a table and hold some of its post rows. It is not thread-safe."""

    def __init__(self) -> None:
        self._related = Related()

    def among(self, table: TableReader, posts: pl.DataFrame) -> pl.DataFrame:
        """Those of the rows that `scan` shows now, as it shows them, in the same order.

        They need only their `key` and `processed_at`.
        """
        with naming_damage(table.folder):
            stored, deletions = self._related.rows(table, posts["key"])
            everything = table.scan(table.data_files("post"))
            shown = Visibility(stored, deletions, everything).current(stored)
        corrected = [name for name in _CORRECTED if name in posts.columns]
        rows = (
            posts.lazy().drop(corrected).with_columns(ROW).filter(pl.col("row").is_first_distinct())
        )
        joined = rows.join(shown.select(ROW, *corrected), on="row", maintain_order="left")
        return joined.select(posts.columns).collect()


def visibility(table: TableReader, posts: pl.LazyFrame) -> Visibility:
    with naming_damage(table.folder):
        return Visibility(posts, relevant_deletions(table))


def _posts(table: TableReader) -> pl.LazyFrame:
    posts = table.rows().filter(kind="post")
    if table.delta.version() > table.version:  # No post may be newer than the deletions read.
        table.refresh()
    return posts
