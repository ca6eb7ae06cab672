"""A report's content, read from a table, and its JSON."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import orjson
import polars as pl

from deadpan.analytics import listing
from deadpan.analytics.contents import Contents
from deadpan.analytics.counts import Counts
from deadpan.analytics.filters import Filters
from deadpan.analytics.listing import ListedPost
from deadpan.analytics.periods import UTC_ZONE, Period
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.analytics.spikes.tally import tally
from deadpan.analytics.spikes.usual import HISTORY
from deadpan.analytics.summary import Source, Summary, summarise
from deadpan.analytics.timeline import LEAD_IN, Bucket, Spike, spikes_in
from deadpan.store.location import Location, Where
from deadpan.store.reader import TableReader
from deadpan.store.view import current_posts

FORMAT_VERSION = 1

_STRONGEST = 10


@dataclass(frozen=True)
class Report:
    name: str
    summary: Summary
    strongest: list[ListedPost]
    rejected: int
    """In the whole table, like `deleted`: filters have nothing to match in such rows."""
    deleted: int


def read_report(
    results: Where,
    filters: Filters | None = None,
    zone: ZoneInfo = UTC_ZONE,
    step: timedelta | None = None,
    rule: SpikeSettings | None = None,
) -> Report:
    table = TableReader(results)
    posts, rows = current_posts(table), table.rows()
    contents = Contents().updated(rows)
    filters = (filters or Filters()).spelled_as_in(contents)

    def created_from(since: datetime | None) -> pl.LazyFrame:
        return Filters(since=since).select(posts)

    def spikes(period: Period) -> list[Spike]:
        seen = Filters(since=period.since - LEAD_IN - HISTORY, watches=filters.watches).select(
            posts
        )
        return spikes_in(tally(seen), period, rule or SpikeSettings())

    summary = summarise(Source(contents, created_from, spikes), filters, zone, step)
    return complete(results, rows, summary, filters.select(posts))


def complete(results: Where, rows: pl.LazyFrame, summary: Summary, posts: pl.LazyFrame) -> Report:
    """The report of a summary, and of the posts that it sums up."""
    strongest = listing.choose(posts.filter("sarcastic"), "strongest", _STRONGEST).chosen
    others = dict(
        rows.filter(pl.col("kind") != "post")
        .select("kind", pl.col("key").hash())
        .unique()
        .group_by("kind")
        .len()
        .collect(engine="streaming")
        .iter_rows()
    )
    return Report(
        Location(results).name,
        summary,
        listing.Reader().read(lambda: rows, strongest),
        rejected=others.get("rejected", 0),
        deleted=others.get("delete", 0),
    )


def as_json(report: Report) -> str:
    """In ASCII, so that no control code in a post reaches a terminal."""
    summary, timeline = report.summary, report.summary.timeline
    watches = summary.filters.watches
    content = {
        "format_version": FORMAT_VERSION,
        "filters": asdict(summary.filters) | {"watch": ",".join(watches) or None},
        "timezone": timeline.zone.key,
        "totals": _counts(summary.totals)
        | {
            "unscored": summary.totals.posts - summary.totals.scored,
            "unscored_reasons": summary.unscored_reasons,
            "rejected": report.rejected,
            "deleted": report.deleted,
        },
        "previous": _previous(summary, summary.previous),
        "watches": [
            {"name": own.name, **_counts(own.counts), "previous": _previous(summary, own.previous)}
            for own in summary.watches
        ],
        "timeline": {
            "step_seconds": int(timeline.step.total_seconds()),
            "clock": timeline.clock,
            "left_out": timeline.left_out,
            "buckets": [_bucket(summary, bucket) for bucket in timeline.buckets],
        },
        "spikes": [
            {"watch": spike.watch, "of": spike.kind, **asdict(spike.period)}
            for spike in summary.spikes
        ],
        "themes_of": summary.lead,
        "themes": summary.themes,
        "targets": summary.targets,
        **asdict(summary.rankings),
        "posts": [_post(post) for post in report.strongest],
    }
    return json.dumps(orjson.loads(orjson.dumps(content, option=orjson.OPT_UTC_Z)), indent=2)


def _counts(counts: Counts) -> dict[str, object]:
    return {
        "posts": counts.posts,
        "reposts": counts.reposts,
        "scored": counts.scored,
        "sarcastic": counts.sarcastic,
        "rate": counts.share("sarcastic"),
        "negative": counts.complaints,
        "neutral": counts.neutral,
        "positive": counts.positive,
        "negative_rate": counts.share("complaints"),
        "worded_as_praise": counts.as_praise,
    }


def _previous(summary: Summary, counts: Counts | None) -> dict[str, object] | None:
    if not summary.past or not counts:
        return None
    return {**asdict(summary.past.previous), "whole": summary.past.is_whole, **_counts(counts)}


def _bucket(summary: Summary, bucket: Bucket) -> dict[str, object]:
    return {
        "start": bucket.period.since,
        "end": bucket.period.until,
        **_counts(bucket.counts),
        "spike": summary.has_spike(bucket.period),
        "new_model": bucket.new_model,
    }


def _post(post: ListedPost) -> dict[str, object]:
    shown = {
        name: value for name, value in asdict(post).items() if name not in ("source", "images")
    }
    return shown | {"pictures": len(post.images or ())}
