"""The watches side by side."""

from dataclasses import dataclass

import polars as pl

from deadpan.analytics.counts import FLAGS, SUMS, Counts
from deadpan.analytics.kinds import KINDS
from deadpan.analytics.timeline import Timeline


@dataclass(frozen=True)
class WatchFigures:
    name: str
    counts: Counts
    previous: Counts | None
    trend: list[int]
    """The posts of the leading kind, in each bucket of the summary's `trend`."""


def compare_watches(
    posts: pl.LazyFrame, previous: pl.LazyFrame | None, names: list[str], kind: str, trend: Timeline
) -> list[WatchFigures]:
    """Those with most posts of this kind come first. A post counts in each of its watches."""
    if not names:
        return []
    now = _count(posts)
    before = {} if previous is None else _count(previous)
    trends = _trends(posts, kind, trend)
    figures = [
        WatchFigures(
            name,
            now.get(name, Counts()),
            None if previous is None else before.get(name, Counts()),
            [trends.get((name, place), 0) for place in range(len(trend.buckets))],
        )
        for name in names
    ]
    return sorted(figures, key=lambda watch: (-watch.counts.number(kind), watch.name))


def _count(posts: pl.LazyFrame) -> dict[str, Counts]:
    sums = posts.select("watches", **FLAGS).explode("watches").group_by("watches").agg(SUMS)
    return {row["watches"]: Counts.of(row) for row in sums.collect(engine="streaming").to_dicts()}


def _trends(posts: pl.LazyFrame, kind: str, trend: Timeline) -> dict[tuple[str, int], int]:
    if not trend.buckets:
        return {}
    minutes = (
        posts.filter(KINDS[kind])
        .select("watches", minute=pl.col(trend.clock).dt.truncate("1m"))
        .explode("watches")
        .group_by("watches", "minute")
        .len()
        .collect(engine="streaming")
    )
    sums = trend.place(minutes).group_by("watches", "place").agg(pl.col("len").sum())
    return {(name, place): size for name, place, size in sums.iter_rows()}
