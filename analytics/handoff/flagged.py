"""Reading flagged posts by commit while the log allows it, and by time where it does not."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import unquote

import orjson
import polars as pl

from deadpan.streaming.results.schema import Row
from deadpan.streaming.results.view import raw_rows, scan

PAGE = 500

_COLUMNS = (
    *("key", "platform", "id", "url", "created_at", "edited_at", "author", "lang", "text"),
    *("images", "repost_of", "reply_to", "hashtags", "mentions", "likes", "reposts", "watches"),
    *("score", "sarcastic", "threshold", "marker", "explanation", "status", "image_status"),
    *("model", "processed_at"),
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


def committed_after(results: Path, version: int) -> Commits | None:
    """The flagged posts of the next few commits. Finding that there are none opens no file."""
    if not _log_entry(results, version + 1).exists():
        if _log_entry(results, version).exists():
            return None
        raise HistoryGone
    files: list[Path] = []
    size = 0
    try:
        for last in range(version + 1, version + 1 + _MOST_COMMITS):
            added = _new_post_files(results, last)
            files += added
            size += sum(file.stat().st_size for file in added)
            more = _log_entry(results, last + 1).exists()
            if size > _MOST_BYTES or not more:
                break
        if not files:
            return Commits(last, None, pl.DataFrame(), more)
        rows = pl.scan_parquet(files, glob=False, hive_partitioning=False)
        newest = rows.select(pl.col("processed_at").max()).collect().item()
        return Commits(last, newest, _flagged(rows), more)
    except FileNotFoundError:
        raise HistoryGone from None


def page_starts(results: Path, start: datetime, end: datetime) -> list[datetime]:
    """Times after `start` that cut the flagged posts stored before `end` into pages."""
    flagged = _stored(results, start, end).filter("sarcastic")
    times = flagged.select("processed_at").collect()["processed_at"]
    return times.filter((times > start) & (times < end)).unique().sort()[PAGE::PAGE].to_list()


def stored_between(results: Path, start: datetime, end: datetime) -> pl.DataFrame:
    posts = _flagged(_stored(results, start, end))
    return posts.filter(pl.col("processed_at").is_between(start, end, closed="left"))


def stored_as(results: Path, rows: Sequence[tuple[str, datetime]]) -> pl.DataFrame:
    """The posts with these keys and times of processing, unless they have been erased."""
    keys, times = zip(*rows, strict=True)
    posts = _flagged(_stored(results, min(times), max(times)).filter(pl.col("key").is_in(keys)))
    return posts.filter(pl.col("processed_at").is_in(times))


def not_deleted(results: Path, posts: pl.DataFrame) -> list[Row]:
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


def _stored(results: Path, start: datetime, end: datetime) -> pl.LazyFrame:
    """With a little to spare, since the statistics that skip files may drop microseconds."""
    return raw_rows(results).filter(
        pl.col("kind") == "post",
        pl.col("processed_at") >= start - _STATISTICS_ERROR,
        pl.col("processed_at") <= end + _STATISTICS_ERROR,
    )


def _new_post_files(results: Path, version: int) -> list[Path]:
    actions = [
        orjson.loads(line) for line in _log_entry(results, version).read_bytes().splitlines()
    ]
    if any("remove" in action for action in actions):  # Compaction or erasure: old rows, moved.
        return []
    added = [action["add"] for action in actions if "add" in action]
    return [
        results / unquote(file["path"])
        for file in added
        if file["dataChange"] and file["partitionValues"]["kind"] == "post"
    ]


def _log_entry(results: Path, version: int) -> Path:
    return results / "_delta_log" / f"{version:020}.json"
