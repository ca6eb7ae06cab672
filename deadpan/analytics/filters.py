"""The filters that the report, the dashboard and exports share."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from deadpan.errors import StreamError
from deadpan.moments import parse_moment
from deadpan.store.location import Where
from deadpan.store.view import current_posts, raw_rows


@dataclass(frozen=True, kw_only=True)
class Filters:
    since: datetime | None = None
    until: datetime | None = None
    watch: str | None = None
    platform: str | None = None
    text: str | None = None
    author: str | None = None

    @classmethod
    def parse(
        cls,
        since: str | None = None,
        until: str | None = None,
        watch: str | None = None,
        platform: str | None = None,
        text: str | None = None,
    ) -> "Filters":
        """From what a user typed. An empty string filters nothing."""
        start, end = (parse_moment(time) if time else None for time in (since, until))
        if start and end and start >= end:
            raise StreamError(f"The start ({since}) must come before the end ({until}).")
        return cls(
            since=start,
            until=end,
            watch=watch or None,
            platform=platform or None,
            text=text or None,
        )

    def scan(self, results: Where) -> pl.LazyFrame:
        return self.select(raw_rows(results))

    def select(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """The matching current posts among a table's raw rows."""
        posts = current_posts(rows, self.since)
        if self.until:
            posts = posts.filter(pl.col("created_at") < self.until)
        if self.watch:
            posts = posts.filter(pl.col("watches").list.contains(self.watch))
        if self.platform:
            posts = posts.filter(pl.col("platform") == self.platform)
        if self.author:
            posts = posts.filter(pl.col("author") == self.author)
        if self.text:
            lower = pl.col("text").str.to_lowercase()
            posts = posts.filter(lower.str.contains(self.text.lower(), literal=True))
        return posts
