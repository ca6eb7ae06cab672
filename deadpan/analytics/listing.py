"""Choosing the few posts to show, with reposts folded into their original."""

from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from typing import Literal

import polars as pl

from deadpan.store.schema import EXPLANATION_PENDING

Order = Literal["strongest", "newest", "reposted"]

_MOST_KEPT = 400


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
    marker: bool | None
    explanation: str | None
    status: str | None
    image_status: str | None
    source: str | None = field(repr=False)
    images: list[str] | None = field(repr=False)
    folded_reposts: int = 0


def choose(posts: pl.LazyFrame, order: Order, count: int) -> pl.DataFrame:
    """The first `count` posts, for a `Reader`. A repost stands in for an absent original."""
    by = {
        "strongest": ["score", "when", "key"],
        "newest": ["when", "key"],
        "reposted": ["folded_reposts", "score", "key"],
    }[order]
    story = ["platform", "story"]
    rows = posts.select(
        "key",
        "processed_at",
        "score",
        platform=pl.col("platform").fill_null(""),
        story=pl.coalesce("repost_of", "id"),
        repost=pl.col("repost_of").is_not_null(),
        when=pl.coalesce("created_at", "processed_at"),
    )
    reposts = (
        rows.filter("repost")
        .group_by(story)
        .agg(pl.all().first(), folded_reposts=pl.len())
        .collect(engine="streaming")
        .lazy()
    )
    originals = rows.filter(~pl.col("repost"))
    folded = originals.join(reposts.select(*story, "folded_reposts"), on=story, how="left")
    stand_ins = reposts.join(originals.join(reposts, on=story, how="semi"), on=story, how="anti")
    return (
        pl.concat([folded, stand_ins], how="diagonal")
        .with_columns(pl.col("folded_reposts").fill_null(0))
        .top_k(count, by=by)
        .sort(by, descending=True, nulls_last=True)
        .select("key", "processed_at", "folded_reposts")
        .collect(engine="streaming")
    )


class Reader:
    """Reads chosen posts whole. It keeps those read lately, unless they still await a change."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, datetime], ListedPost] = {}

    def read(self, rows: pl.LazyFrame, chosen: pl.DataFrame) -> list[ListedPost]:
        wanted = chosen.select("key", "processed_at").rows()
        kept = self._kept  # Another thread may replace it meanwhile.
        known = kept | _read(rows, [row for row in wanted if row not in kept])
        found = {row: known.pop(row) for row in set(wanted)}
        final = [(row, post) for row, post in found.items() if post.status != EXPLANATION_PENDING]
        self._kept = dict([*known.items(), *final][-_MOST_KEPT:])
        return [
            replace(found[row], folded_reposts=reposts)
            for row, reposts in zip(wanted, chosen["folded_reposts"], strict=True)
        ]


def _read(
    rows: pl.LazyFrame, wanted: list[tuple[str, datetime]]
) -> dict[tuple[str, datetime], ListedPost]:
    """Asking by time of processing spares all but a few files' wide columns."""
    if not wanted:
        return {}
    slack = timedelta(milliseconds=1)  # Delta's statistics drop microseconds.
    near = [pl.col("processed_at").is_between(time - slack, time + slack) for _, time in wanted]
    found = (
        rows.filter(
            pl.col("kind") == "post",
            pl.any_horizontal(near),
            pl.col("key").is_in([key for key, _ in wanted]),
        )
        .select("processed_at", *(column.name for column in fields(ListedPost)[:-1]))
        .collect(engine="streaming")
    )
    return {(row["key"], row.pop("processed_at")): ListedPost(**row) for row in found.to_dicts()}
