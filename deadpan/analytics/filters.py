"""The filters that the report, the dashboard and exports share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo

import polars as pl

from deadpan.analytics.contents import Contents, spelled_as_stored
from deadpan.analytics.kinds import IS_ORIGINAL
from deadpan.analytics.matching import has_theme, matches_search
from deadpan.analytics.themes import TARGET
from deadpan.errors import StreamError
from deadpan.moments import parse_moment
from deadpan.store.location import Where
from deadpan.store.view import raw_rows, scan


@dataclass(frozen=True, kw_only=True)
class Filters:
    since: datetime | None = None
    until: datetime | None = None
    watches: tuple[str, ...] = ()
    """A post may be in any of them. It must have all of `themes` and of `hashtags`."""
    platform: str | None = None
    text: str | None = None
    author: str | None = None
    themes: tuple[str, ...] = ()
    hashtags: tuple[str, ...] = ()
    target: str | None = None
    originals: bool = False

    @classmethod
    def parse(
        cls,
        since: str | None = None,
        until: str | None = None,
        watches: Sequence[str] | None = None,
        platform: str | None = None,
        text: str | None = None,
        zone: tzinfo = UTC,
    ) -> "Filters":
        """From what a user typed. An empty string filters nothing."""
        start, end = (parse_moment(time, zone) if time else None for time in (since, until))
        if start and end and start >= end:
            raise StreamError(f"The start ({since}) must come before the end ({until}).")
        matches_search(text or "")  # So that a slip is named before any reading.
        return cls(
            since=start,
            until=end,
            watches=tuple(name for name in watches or () if name),
            platform=platform or None,
            text=text or None,
        )

    def spelled_as_in(self, contents: Contents) -> "Filters":
        """With watches and the platform as the table has them. Raises for a watch that it lacks."""
        alike = (own for own in contents.platforms if own.lower() == str(self.platform).lower())
        is_exact = self.platform is None or self.platform in contents.platforms
        return replace(
            self,
            watches=spelled_as_stored(self.watches, contents.watches),
            platform=self.platform if is_exact else min(alike, default=self.platform),
        )

    def checked(self, results: Where) -> "Filters":
        """`spelled_as_in`, for a command that has not read the table yet."""
        if not self.watches and not self.platform:
            return self
        return self.spelled_as_in(Contents().updated(raw_rows(results)))

    def scan(self, results: Where) -> pl.LazyFrame:
        return self.select(scan(results, self.since))

    def select(self, posts: pl.LazyFrame) -> pl.LazyFrame:
        """The matching ones among current posts."""
        created = pl.col("created_at")
        tests = [
            *(pl.col("hashtags").list.contains(tag) for tag in self.hashtags),
            *(
                pl.col(name) == own
                for name in ("platform", "author")
                if (own := getattr(self, name))
            ),
        ]
        if self.since:
            tests.append(created >= self.since)
        if self.until:
            tests.append(created < self.until)
        if self.watches:
            tests.append(pl.any_horizontal(map(pl.col("watches").list.contains, self.watches)))
        if self.target:
            tests.append(pl.lit(self.target) == TARGET)
        if self.originals:
            tests.append(IS_ORIGINAL)
        if self.text:
            tests.append(matches_search(self.text))
        tests += map(has_theme, self.themes)
        return posts.filter(tests) if tests else posts
