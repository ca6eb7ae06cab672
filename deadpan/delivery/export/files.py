"""Choosing an export's posts, columns and format."""

import os
from collections.abc import Callable
from pathlib import Path

import polars as pl

from deadpan.analytics.filters import Filters
from deadpan.delivery.export.pseudonyms import pseudonymise
from deadpan.delivery.export.spreadsheets import MOST_ROWS, write_csv, write_xlsx
from deadpan.errors import StreamError
from deadpan.store.location import Where
from deadpan.store.table import check_outside

_IDS = ("key", "platform", "id")
_FOR_PEOPLE = (
    *("created_at", "author", "text", "sarcastic", "score", "explanation", "url", "watches"),
    *("platform", "id", "key", "lang", "hashtags", "mentions", "likes", "reposts", "repost_of"),
    *("reply_to", "images", "image_text", "edited_at", "threshold", "marker", "status"),
    *("image_status", "model"),
)
_NOT_ABOUT_POSTS = ("kind", "error", "raw", "day")
_SPREADSHEETS = (".csv", ".xlsx")
_WRITERS: dict[str, Callable[[pl.LazyFrame, Path], object]] = {
    ".csv": write_csv,
    ".xlsx": write_xlsx,
    ".jsonl": pl.LazyFrame.sink_ndjson,
    ".ndjson": pl.LazyFrame.sink_ndjson,
    ".parquet": pl.LazyFrame.sink_parquet,
}


def export_posts(
    results: Where,
    to: Path,
    filters: Filters,
    *,
    sarcastic_only: bool = False,
    pseudonymous: bool = False,
    ids_only: bool = False,
) -> int:
    """Returns the number of posts. `to` is replaced whole, or not at all."""
    suffix = to.suffix.lower()
    _check_target(results, to)
    if pseudonymous and ids_only:
        raise StreamError("An id leads to its author. Choose --pseudonymise or --ids-only.")
    posts = filters.scan(results)
    if sarcastic_only:
        posts = posts.filter("sarcastic")
    count: int = posts.select(pl.len()).collect(engine="streaming").item()
    if suffix == ".xlsx" and count > MOST_ROWS:
        raise StreamError(
            f"{count:,} posts match, and an Excel sheet holds {MOST_ROWS:,}. "
            "Narrow the filters, or write .csv, .jsonl or .parquet."
        )
    # Sorting holds every row in memory, so larger exports stream in stored order.
    if suffix in _SPREADSHEETS and count <= MOST_ROWS:
        posts = posts.sort("created_at", "key", nulls_last=True)
    if pseudonymous:
        posts = pseudonymise(posts, results)
    if ids_only:
        posts = posts.select(_IDS)
    elif suffix in _SPREADSHEETS:
        present = posts.collect_schema()
        posts = posts.select(name for name in _FOR_PEOPLE if name in present)
    else:
        posts = posts.drop(_NOT_ABOUT_POSTS, strict=False)

    partial = to.absolute().with_name(f".deadpan-{os.getpid()}.partial")
    try:
        partial.touch()
        _WRITERS[suffix](posts, partial)
        partial.replace(to)
    except OSError as error:
        raise StreamError(f"Cannot write {to}: {error.strerror or error}.") from None
    finally:
        if partial.exists():
            partial.unlink()
    return count


def _check_target(results: Where, to: Path) -> None:
    if to.suffix.lower() not in _WRITERS:
        raise StreamError(
            f"The name {to} gives no format. End it in .csv, .xlsx, .jsonl or .parquet."
        )
    check_outside(results, to)
