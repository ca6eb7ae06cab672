"""The filters that the report, the dashboard and exports share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo

import polars as pl

from deadpan.analytics.contents import Contents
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
        watches: list[str] = []
        for name in self.watches:
            if not (spellings := _spellings(name, contents.watches)):
                known = ", ".join(sorted(contents.watches)[:20]) or "none"
                raise StreamError(f"No post has the watch {name!r}. The table has: {known}.")
            watches += spellings
        platform = min(_spellings(self.platform or "", contents.platforms), default=self.platform)
        return replace(self, watches=tuple(dict.fromkeys(watches)), platform=platform)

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
        tests = [pl.col("hashtags").list.contains(tag) for tag in self.hashtags]
        if self.platform:
            tests.append(pl.col("platform") == self.platform)
        if self.author:
            tests.append(pl.col("author") == self.author)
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


def _spellings(name: str, stored: frozenset[str]) -> list[str]:
    """Names may be typed in any letter case."""
    alike = sorted(own for own in stored if own.casefold() == name.casefold())
    return [name] if name in alike else alike
