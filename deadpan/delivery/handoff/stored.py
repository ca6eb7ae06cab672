"""The rows to send: by commit while the log allows it, and by time where it does not."""

from collections.abc import Collection
from datetime import datetime, timedelta

import orjson
import polars as pl

from deadpan.delivery.handoff.choice import Choice
from deadpan.delivery.handoff.cursor import Cursor, RowId
from deadpan.store.deletions import FORGET, IS_SCOPED
from deadpan.store.identity import is_among
from deadpan.store.log import DataFile, Entry, entry_name
from deadpan.store.pending import IS_PENDING
from deadpan.store.reader import TableReader
from deadpan.store.schema import Row
from deadpan.store.view import rows_by_fate

PAGE = 500

_MOST_COMMITS = 100
_MOST_BYTES = 4 << 20
_STATISTICS_ERROR = timedelta(milliseconds=1)
_NEWER = timedelta(milliseconds=2)
"""An erasure is dated this far after the last message about its post, a late explanation too."""
_ID = ["key", "processed_at"]
_ABOUT = ["key", "platform", "id", "watches", "processed_at"]
_TIME = pl.col("processed_at")
_UTC_TIME = pl.Datetime("us", "UTC")


def commits_after(table: TableReader, version: int) -> tuple[list[Entry], pl.LazyFrame] | None:
    """The next few, with the posts that they add. `None` if upkeep has removed the entries."""
    entries, added = list[Entry](), list[DataFile]()
    while len(entries) < _MOST_COMMITS and sum(file.size for file in added) <= _MOST_BYTES:
        if not (entry := Entry.read(table.files, version + len(entries) + 1)):
            break
        entries.append(entry)
        if not entry.removed:  # Otherwise its rows are old: merged, erased or explained.
            added += [file for file in entry.added if file.kind == "post"]
    if not (entries or table.files.stamp(entry_name(version))):
        return None
    is_there = all(table.files.stamp(file.name) for file in added)
    return entries, table.scan(added) if is_there else _once_in(table, added)


def _once_in(table: TableReader, files: list[DataFile]) -> pl.LazyFrame:
    """The rows of files that were merged and removed. The log still has their times."""
    statistics = [orjson.loads(file.stats or "") for file in files]
    firsts, lasts = (
        [datetime.fromisoformat(each[bound]["processed_at"]) + error for each in statistics]
        for bound, error in (("minValues", -_STATISTICS_ERROR), ("maxValues", _STATISTICS_ERROR))
    )
    table.refresh()
    rows = between(table, min(firsts), max(lasts))
    return rows.filter(pl.any_horizontal(map(_TIME.is_between, firsts, lasts)))


def page_starts(
    table: TableReader, test: pl.Expr, start: datetime, end: datetime
) -> list[datetime]:
    """Times after `start` that cut the chosen posts stored before `end` into pages."""
    times = between(table, start, end).filter(test, _TIME.gt(start)).select(_TIME).collect()
    return times.to_series().unique().sort()[PAGE::PAGE].to_list()


def between(table: TableReader, start: datetime, end: datetime) -> pl.LazyFrame:
    """The post rows stored from `start` until just before `end`."""
    # The statistics that skip files may drop microseconds, so the exact test is hidden from them.
    nearly = _TIME.is_between(start - _STATISTICS_ERROR, end + _STATISTICS_ERROR)
    exactly = (_TIME - start).is_between(timedelta(), end - start, closed="left")
    return table.rows().filter(nearly, exactly, kind="post")


def with_ids(table: TableReader, ids: Collection[RowId]) -> pl.LazyFrame:
    times = [time for _, time in ids]
    rows = between(table, min(times), max(times) + _STATISTICS_ERROR)
    return rows.join(_ids(ids).lazy(), on=_ID, how="semi")


def pending(table: TableReader, test: pl.Expr | bool = True) -> set[RowId]:
    rows = table.rows().filter(IS_PENDING, test, kind="post")
    return set(rows.select("key", _TIME).collect(engine="streaming").iter_rows())


def changed(
    table: TableReader, choice: Choice, cursor: Cursor, never_sent: Collection[RowId]
) -> tuple[list[Row], set[RowId]]:
    """What a receiver's copies may need: the erasures, and the rows that withdraw a post.

    An erasure is for a post that this choice or an offer has, and says whether it was `offered`.
    A new post can delete an old one too, as its original. So this looks at all of them.
    """
    current, outdated, deleted = rows_by_fate(table)
    columns = [*_ABOUT, cursor.offered.alias("offered"), cursor.wanted(choice).alias("wanted")]
    earlier = outdated.select(columns)
    offered = earlier.filter("offered").collect(engine="streaming")
    held = offered.join(_ids(never_sent), on=_ID, how="anti")
    latest = current.filter(is_among(pl.col("key"), held["key"])).select(columns)
    successors = (latest if len(held) else latest.clear()).collect(engine="streaming")
    withdrawals = successors.filter(~pl.col("wanted").any().over("key")).select(_ID)

    left = held.join(successors, on="key", how="anti")
    unwatched = earlier.join(left.lazy(), on="key", how="semi") if len(left) else earlier.clear()
    forgotten = _forgotten(table).select(*_ABOUT, offered=bool(cursor.offers), wanted=True)
    gone = pl.concat([deleted.select(columns), unwatched, forgotten])
    # Dated by all of a post's rows, since the receiver may have one that withdrew it.
    by_key = gone.sort(_TIME).group_by("key", maintain_order=True)
    erasures = by_key.agg(
        pl.last("platform", "id", "watches"), _TIME.last() + _NEWER, pl.any("offered", "wanted")
    )
    return erasures.filter("wanted").drop("wanted").collect().to_dicts(), set(withdrawals.rows())


def _forgotten(table: TableReader) -> pl.LazyFrame:
    """`forget` leaves no row that could tell whether a post was sent."""
    rows = table.rows().filter(pl.col("author").is_null(), kind="delete", source=FORGET)
    # Beside a scoped key it leaves an id only where release 0.1 took that for the key.
    return pl.concat([rows, rows.filter(IS_SCOPED).with_columns(key="id")])


def _ids(ids: Collection[RowId]) -> pl.DataFrame:
    return pl.DataFrame(list(ids), {"key": pl.String, "processed_at": _UTC_TIME}, orient="row")
