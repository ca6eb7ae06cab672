"""Reading flagged posts by commit while the log allows it, and by time where it does not."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from deadpan.store.files import Files
from deadpan.store.location import Where
from deadpan.store.log import DataFile, Entry, entry_name
from deadpan.store.schema import Row
from deadpan.store.view import raw_rows, scan

PAGE = 500

_COLUMNS = (
    *("key", "platform", "id", "url", "created_at", "edited_at", "author", "lang", "text"),
    *("images", "repost_of", "reply_to", "hashtags", "mentions", "likes", "reposts", "watches"),
    *("score", "sarcastic", "threshold", "marker", "explanation", "status", "image_status"),
    *("image_text", "model", "processed_at"),
)
_MOST_COMMITS = 100
_MOST_BYTES = 4 << 20
_STATISTICS_ERROR = timedelta(milliseconds=1)


class HistoryGone(Exception):
    """Upkeep has removed a commit, or a file that it added."""


@dataclass(frozen=True)
class Commits:
    version: int
    newest: datetime | None
    """The latest `processed_at` among their posts, flagged or not."""
    posts: pl.DataFrame
    more: bool


def committed_after(files: Files, version: int) -> Commits | None:
    """The flagged posts of the next few commits. Finding that there are none opens no file."""
    if (entry := Entry.read(files, version + 1)) is None:
        if files.stamp(entry_name(version)):
            return None
        raise HistoryGone
    added: list[DataFile] = []
    last = version
    while entry and last - version < _MOST_COMMITS and sum(f.size for f in added) <= _MOST_BYTES:
        if not entry.removed:  # Otherwise these are old rows: merged, erased or explained.
            added += [file for file in entry.added if file.kind == "post"]
        last += 1
        entry = Entry.read(files, last + 1)
    if not added:
        return Commits(last, None, pl.DataFrame(), entry is not None)
    names = [file.name for file in added]
    try:
        rows = files.scan(names)
        newest = rows.select(pl.col("processed_at").max()).collect().item()
        return Commits(last, newest, _flagged(rows), entry is not None)
    except (OSError, pl.exceptions.PolarsError):
        if all(map(files.stamp, names)):
            raise
        raise HistoryGone from None


def page_starts(results: Where, start: datetime, end: datetime) -> list[datetime]:
    """Times after `start` that cut the flagged posts stored before `end` into pages."""
    flagged = _stored(results, start, end).filter("sarcastic")
    times = flagged.select("processed_at").collect()["processed_at"]
    return times.filter((times > start) & (times < end)).unique().sort()[PAGE::PAGE].to_list()


def stored_between(results: Where, start: datetime, end: datetime) -> pl.DataFrame:
    posts = _flagged(_stored(results, start, end))
    return posts.filter(pl.col("processed_at").is_between(start, end, closed="left"))


def stored_as(results: Where, rows: Sequence[tuple[str, datetime]]) -> pl.DataFrame:
    """The posts with these keys and times of processing, unless they have been erased."""
    keys, times = zip(*rows, strict=True)
    posts = _flagged(_stored(results, min(times), max(times)).filter(pl.col("key").is_in(keys)))
    return posts.filter(pl.col("processed_at").is_in(times))


def not_deleted(results: Where, posts: pl.DataFrame) -> list[Row]:
    """`scan` has the last word, but reads the whole table: it is asked only when in doubt."""
    if posts.is_empty():
        return []
    ids = pl.concat([posts["id"], posts["repost_of"]]).drop_nulls()
    accounts = pl.concat([posts["author"], ids.str.extract("^at://([^/]+)")]).str.to_lowercase()
    about_them = (
        pl.col("key").is_in(posts["key"].to_list())
        | pl.col("id").is_in(ids.to_list())
        | pl.col("author").str.to_lowercase().is_in(accounts.drop_nulls().to_list())
    )
    deletions = raw_rows(results).filter(pl.col("kind") == "delete", about_them).select("key")
    deleted = deletions.collect(engine="streaming")["key"]
    kept = posts.filter(~pl.col("key").is_in(deleted.to_list()))
    if not deleted.is_in(posts["key"].to_list()).all() or (
        not deleted.is_empty() and kept["repost_of"].is_not_null().any()
    ):
        current = scan(results).filter(pl.col("key").is_in(kept["key"].to_list())).select("key")
        kept = kept.filter(pl.col("key").is_in(current.collect()["key"].to_list()))
    return kept.to_dicts()


def _flagged(rows: pl.LazyFrame) -> pl.DataFrame:
    # Inline pictures would outgrow a message, and a path means nothing to the receiver.
    links = pl.col("images").list.filter(pl.element().str.contains("^(?i)https?://"))
    posts = rows.filter("sarcastic").select(_COLUMNS).with_columns(links)
    return posts.collect(engine="streaming").sort("processed_at")


def _stored(results: Where, start: datetime, end: datetime) -> pl.LazyFrame:
    """With a little to spare, since the statistics that skip files may drop microseconds."""
    return raw_rows(results).filter(
        pl.col("kind") == "post",
        pl.col("processed_at") >= start - _STATISTICS_ERROR,
        pl.col("processed_at") <= end + _STATISTICS_ERROR,
    )
