"""Reading rows by commit while the log allows it, and by time where it does not."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from deadpan.delivery.handoff.cursor import Place, RowId
from deadpan.store.checking import reading
from deadpan.store.files import Files
from deadpan.store.log import DataFile, Entry, entry_name
from deadpan.store.reader import TableReader
from deadpan.store.schema import HANDED_OFF

PAGE = 500
OVERLAP = timedelta(minutes=10)
"""`processed_at` is taken before the commit, and on the writer's clock: this allows for both."""

_MOST_COMMITS = 100
_MOST_BYTES = 4 << 20
_STATISTICS_ERROR = timedelta(milliseconds=1)


class HistoryGone(Exception):
    """Upkeep has removed a commit, or a file that it added."""


@dataclass(frozen=True)
class Commits:
    place: Place
    rows: pl.LazyFrame
    """Those that they appended."""
    rewrote: bool
    more: bool


def committed_after(files: Files, place: Place, kind: str) -> Commits | None:
    """The next few commits. Finding that there are none opens no file."""
    if (entry := Entry.read(files, place.version + 1)) is None:
        if files.stamp(entry_name(place.version)):
            return None
        raise HistoryGone
    added: list[DataFile] = []
    version, at, rewrote = place.version, place.at, False
    while entry and version - place.version < _MOST_COMMITS:
        if sum(file.size for file in added) > _MOST_BYTES:
            break
        if entry.removed:  # Its rows are old: merged, erased or explained.
            rewrote = True
        else:
            added += [file for file in entry.added if file.kind == kind]
        version, at = version + 1, entry.at
        entry = Entry.read(files, version + 1)
    names = [file.name for file in added]
    if not all(map(files.stamp, names)):
        raise HistoryGone
    return Commits(Place(version=version, at=at), files.scan(names), rewrote, entry is not None)


def page_starts(
    table: TableReader, test: pl.Expr, start: datetime, end: datetime
) -> list[datetime]:
    """Times after `start` that cut the chosen posts stored before `end` into pages."""
    chosen = between(table, start, end).filter(test).select("processed_at")
    with reading(table.folder):
        times = chosen.collect().to_series()
    return times.filter(times > start).unique().sort()[PAGE::PAGE].to_list()


def between(table: TableReader, start: datetime, end: datetime) -> pl.LazyFrame:
    """The post rows stored from `start` until just before `end`."""
    stored = pl.col("processed_at")
    # The statistics that skip files may drop microseconds, so the exact test is hidden from them.
    nearly = (stored >= start - _STATISTICS_ERROR) & (stored <= end + _STATISTICS_ERROR)
    exactly = (stored - start).is_between(timedelta(), end - start, closed="left")
    return table.rows().filter(pl.col("kind") == "post", nearly, exactly)


def with_ids(table: TableReader, ids: Collection[RowId]) -> pl.LazyFrame:
    keys, times = zip(*ids, strict=True)
    rows = between(table, min(times), max(times) + _STATISTICS_ERROR)
    asked = pl.LazyFrame({"key": keys, "processed_at": times}).cast(
        {"processed_at": pl.Datetime("us", "UTC")}
    )
    return rows.join(asked, on=["key", "processed_at"], how="semi")


def to_send(table: TableReader, rows: pl.LazyFrame) -> pl.DataFrame:
    # Inline pictures would outgrow a message, and a path means nothing to the receiver.
    links = pl.col("images").list.filter(pl.element().str.contains("^(?i)https?://"))
    with reading(table.folder):
        posts = rows.select(HANDED_OFF).with_columns(links).collect(engine="streaming")
    return posts.sort("processed_at")
