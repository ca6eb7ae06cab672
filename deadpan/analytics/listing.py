"""Choosing a page of posts to show, with reposts folded into their original."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from typing import Literal

import polars as pl

from deadpan.analytics.counts import size_of
from deadpan.analytics.kinds import IS_ORIGINAL
from deadpan.records import EXPLANATION_PENDING

Order = Literal["strongest", "newest", "oldest", "reposted"]

_ORDERS = {
    "strongest": ["score", "when", "key"],
    "newest": ["when", "key"],
    "oldest": ["when", "key"],
    "reposted": ["shared", "score", "key"],
}
_MOST_KEPT = 400
_COPIED = r"^RT @(\w+):? (.{1,60})"


@dataclass(frozen=True)
class ListedPost:
    key: str
    platform: str | None
    url: str | None
    author: str | None
    created_at: datetime | None
    text: str | None
    image_text: str | None
    score: float | None
    threshold: float | None
    sarcastic: bool | None
    sentiment: str | None
    target: str | None
    marker: bool | None
    explanation: str | None
    status: str | None
    image_status: str | None
    sensitive: bool | None
    source: str | None = field(repr=False)
    images: list[str] | None = field(repr=False)
    reply_to_text: str | None = None
    reposts: int | None = None
    folded_reposts: int = 0

    @property
    def times_reposted(self) -> int:
        """The platform's own count, or the reposts in view if those are more."""
        return max(self.reposts or 0, self.folded_reposts)


_FROM_THE_VIEW = ("reply_to_text", "reposts", "folded_reposts")


@dataclass(frozen=True)
class Page:
    chosen: pl.DataFrame
    """For a `Reader`."""
    number: int
    size: int
    listed: int
    """On all the pages."""
    folded: int

    @property
    def last(self) -> int:
        return max(-(-self.listed // self.size), 1)

    @property
    def skipped(self) -> int:
        return (self.number - 1) * self.size


def choose(posts: pl.LazyFrame, order: Order, size: int, number: int = 1) -> Page:
    """A number past the end gives the last page."""
    stories, listed, folded = _fold(posts)
    page = Page(pl.DataFrame(), number, size, listed, folded)
    page = replace(page, number=min(number, page.last))
    ordered = stories.sort(_ORDERS[order], descending=order != "oldest", nulls_last=True)
    chosen = ordered.slice(page.skipped, size).select("key", "processed_at", *_FROM_THE_VIEW)
    return replace(page, chosen=chosen.collect())


def _fold(posts: pl.LazyFrame) -> tuple[pl.LazyFrame, int, int]:
    """A row for each original, their number, and that of the other posts.

    Where the original is absent, its first repost stands in.
    """
    story = ["platform", "story"]
    shown = ["key", "processed_at", "score", "reposts", "platform", "reply_to_text", "when"]
    when = pl.coalesce("created_at", "processed_at")
    posts = posts.with_columns(pl.col("platform").fill_null(""), when=when)
    originals = posts.filter(IS_ORIGINAL)
    copies = _with_stories(posts.filter(~IS_ORIGINAL), originals).select(*shown, "story")
    reposts = (
        copies.sort("when", "key")
        .group_by(story)
        .agg(pl.exclude("reposts").first(), pl.col("reposts").max(), folded_reposts=pl.len())
        .collect()
    )
    originals = originals.select(*shown, story="id")
    counts = reposts.lazy().select(*story, "folded_reposts", seen="reposts")
    present = originals.join(counts, on=story, how="semi").select(story).collect()
    stand_ins = reposts.join(present, on=story, how="anti")
    rows = pl.concat(
        [originals.join(counts, on=story, how="left"), stand_ins.lazy()], how="diagonal"
    )
    stories = rows.with_columns(
        pl.col("folded_reposts").fill_null(0),
        reposts=pl.max_horizontal("reposts", "seen"),
        shared=pl.max_horizontal("reposts", "seen", "folded_reposts", 0),
    )
    folded = int(reposts["folded_reposts"].sum()) - len(stand_ins)
    return stories, size_of(originals) + len(stand_ins), folded


def _with_stories(reposts: pl.LazyFrame, originals: pl.LazyFrame) -> pl.LazyFrame:
    """A repost that names no id names its original's author, and starts with its words."""
    if not size_of(reposts.filter(pl.col("repost_of").is_null())):
        return reposts.with_columns(story="repost_of")
    text, author = pl.col("text"), pl.col("author").str.strip_prefix("@")
    copied = (text.str.extract(_COPIED, 1) + " " + text.str.extract(_COPIED, 2)).str.to_lowercase()
    opening = (author + " " + text.str.extract("^(.{1,60})")).str.to_lowercase()
    ids = originals.select(opening=opening, original="id").unique("opening")
    return (
        reposts.with_columns(opening=copied)
        .join(ids, on="opening", how="left")
        .with_columns(story=pl.coalesce("repost_of", "original", "opening", "key"))
    )


class Reader:
    """Reads chosen posts whole. It keeps those read lately, unless they still await a change."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, datetime], ListedPost] = {}

    def read(self, rows: Callable[[], pl.LazyFrame], chosen: pl.DataFrame) -> list[ListedPost]:
        wanted = chosen.select("key", "processed_at").rows()
        kept = self._kept  # Another thread may replace it meanwhile.
        missing = [row for row in wanted if row not in kept]
        known = kept | (_read(rows(), missing) if missing else {})
        found = {row: known.pop(row) for row in set(wanted)}
        final = [(row, post) for row, post in found.items() if post.status != EXPLANATION_PENDING]
        self._kept = dict([*known.items(), *final][-_MOST_KEPT:])
        return [
            replace(found[row], **viewed)
            for row, viewed in zip(wanted, chosen.select(_FROM_THE_VIEW).to_dicts(), strict=True)
        ]


def _read(
    rows: pl.LazyFrame, wanted: list[tuple[str, datetime]]
) -> dict[tuple[str, datetime], ListedPost]:
    """Asking by time of processing spares all but a few files' wide columns."""
    slack = timedelta(milliseconds=1)  # Delta's statistics drop microseconds.
    near = [pl.col("processed_at").is_between(time - slack, time + slack) for _, time in wanted]
    stored = (column.name for column in fields(ListedPost) if column.name not in _FROM_THE_VIEW)
    found = (
        rows.filter(
            pl.col("kind") == "post",
            pl.any_horizontal(near),
            pl.col("key").is_in([key for key, _ in wanted]),
        )
        .select("processed_at", *stored)
        .collect()
    )
    return {(row["key"], row.pop("processed_at")): ListedPost(**row) for row in found.to_dicts()}
