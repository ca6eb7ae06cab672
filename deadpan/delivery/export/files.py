"""Choosing an export's posts, columns and format."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from deadpan.analytics.filters import Filters
from deadpan.analytics.kinds import IS_COMPLAINT, IS_SARCASTIC
from deadpan.delivery.export.pseudonyms import pseudonymise
from deadpan.delivery.export.spreadsheets import MOST_ROWS, write_csv, write_xlsx
from deadpan.errors import StreamError
from deadpan.replacing import replacing
from deadpan.store.location import Where
from deadpan.store.schema import HANDED_OFF
from deadpan.store.view import raw_rows

_IDS = ("key", "platform", "id")
_READ_FIRST = (
    *("created_at", "author", "text", "sentiment", "sarcastic", "score", "target"),
    *("explanation", "url", "watches", "reply_to_text"),
)
_FOR_PEOPLE = (*_READ_FIRST, *(name for name in HANDED_OFF if name not in _READ_FIRST))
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
    complaints_only: bool = False,
    pseudonymous: bool = False,
    ids_only: bool = False,
) -> int:
    """Returns the number of posts."""
    suffix = _format_of(to)
    if pseudonymous and ids_only:
        raise StreamError("An id leads to its author. Choose --pseudonymise or --ids-only.")
    if to.exists() and _count(raw_rows(results).filter(source=str(to.resolve()))):
        raise StreamError(f"These results were read from {to}. Choose another name, to keep it.")
    posts = filters.scan(results)
    if sarcastic_only:
        posts = posts.filter(IS_SARCASTIC)
    if complaints_only:
        posts = posts.filter(IS_COMPLAINT)
    # Sorting holds every row in memory, so larger exports stream in stored order.
    if suffix in _SPREADSHEETS and _count(posts) <= MOST_ROWS:
        posts = posts.sort("created_at", "key", nulls_last=True)
    if pseudonymous:
        return write_posts(pseudonymise(posts, results), to, _count(posts))
    return write_posts(posts.select(_IDS) if ids_only else posts, to)


def write_posts(posts: pl.LazyFrame, to: Path, count: int | None = None) -> int:
    """In the order given, and the format that `to` ends in. Returns the number of posts."""
    suffix, count = _format_of(to), _count(posts) if count is None else count
    if suffix == ".xlsx" and count > MOST_ROWS:
        raise StreamError(
            f"{count:,} posts match, and an Excel sheet holds {MOST_ROWS:,}. "
            "Narrow the filters, or write .csv, .jsonl or .parquet."
        )
    if suffix in _SPREADSHEETS:
        present = posts.collect_schema()
        posts = posts.select(name for name in _FOR_PEOPLE if name in present)
    with replacing(to) as partial:
        _WRITERS[suffix](posts.drop(_NOT_ABOUT_POSTS, strict=False), partial)
    return count


def _count(posts: pl.LazyFrame) -> int:
    return int(posts.select(pl.len()).collect(engine="streaming").item())


def _format_of(to: Path) -> str:
    if (suffix := to.suffix.lower()) not in _WRITERS:
        raise StreamError(
            f"The name {to} gives no format. End it in .csv, .xlsx, .jsonl or .parquet."
        )
    return suffix
