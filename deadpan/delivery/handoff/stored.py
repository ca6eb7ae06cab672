"""The rows to send: by commit while the log allows it, and by time where it does not."""

from collections.abc import Collection
from datetime import datetime, timedelta

import orjson
import polars as pl

from deadpan.delivery.handoff.choice import Choice
from deadpan.delivery.handoff.cursor import Offer, RowId
from deadpan.store.deletions import FORGET, IS_SCOPED
from deadpan.store.log import DataFile, Entry, entry_name
from deadpan.store.pending import IS_PENDING
from deadpan.store.reader import TableReader
from deadpan.store.view import deleted_posts

PAGE = 500

_MOST_COMMITS = 100
_MOST_BYTES = 4 << 20
_STATISTICS_ERROR = timedelta(milliseconds=1)
_NEWER = timedelta(seconds=1)
"""An erasure is dated this far after the last message about its post, a late explanation too."""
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
    keys, times = zip(*ids, strict=True)
    asked = pl.LazyFrame({"key": keys, "processed_at": pl.Series(times, dtype=_UTC_TIME)})
    rows = between(table, min(times), max(times) + _STATISTICS_ERROR)
    return rows.join(asked, on=["key", "processed_at"], how="semi")


def pending(table: TableReader, test: pl.Expr | bool = True) -> set[RowId]:
    rows = table.rows().filter(IS_PENDING, test, kind="post")
    return set(rows.select("key", _TIME).collect(engine="streaming").iter_rows())


def deleted(table: TableReader, choice: Choice, offers: list[Offer]) -> pl.DataFrame:
    """Each deleted post that this choice or an offer has, and whether it was `offered`.

    A new post can delete an old one too, as its original. So this looks at all of them.
    """
    offered = pl.any_horizontal(False, *(offer.test for offer in offers)).alias("offered")
    hidden = deleted_posts(table).filter(offered | choice.test)
    # `forget` leaves no row that could tell whether a post was sent.
    forgotten = table.rows().filter(pl.col("author").is_null(), kind="delete", source=FORGET)
    # Beside a scoped key it leaves an id only where release 0.1 took that for the key.
    forgotten = pl.concat([forgotten, forgotten.filter(IS_SCOPED).with_columns(key="id")])
    columns = ["key", "platform", "id", "watches", "processed_at"]
    posts = [hidden.select(*columns, offered), forgotten.select(*columns, offered=bool(offers))]
    latest = pl.concat(posts).sort(_TIME).group_by("key", maintain_order=True)
    return latest.agg(
        pl.last("platform", "id", "watches"), _TIME.last() + _NEWER, pl.any("offered")
    ).collect()
