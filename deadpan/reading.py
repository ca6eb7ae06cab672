"""Reading results from Python."""

import os
from datetime import UTC, date, datetime, time, timedelta

import polars as pl

from deadpan.errors import StreamError
from deadpan.moments import parse_moment
from deadpan.store import view
from deadpan.store.location import Location


def scan(
    results: str | os.PathLike[str], /, since: datetime | date | timedelta | str | None = None
) -> pl.LazyFrame:
    """The current posts in a results folder or at `s3://bucket/prefix`.

    That is the latest version of each, and no deleted ones.

    `since` keeps the posts created from then on. It is a time (UTC, unless it has a zone), a
    date, an age, or any of those as text: "2026-03-02", "24h".
    """
    if isinstance(since, str):
        since = parse_moment(since)
    elif isinstance(since, timedelta):
        since = datetime.now(UTC) - since
    elif since is not None and not isinstance(since, datetime):
        since = datetime.combine(since, time(), UTC)
    try:
        location = Location(results)
    except ValueError as error:
        raise StreamError(f"Cannot read {results}: {error}.") from None
    return view.scan(location, since)
