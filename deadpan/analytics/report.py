"""A report's content, read from a table, and its JSON."""

import json
from dataclasses import asdict, dataclass
from datetime import timedelta
from zoneinfo import ZoneInfo

import orjson
import polars as pl

from deadpan.analytics import listing
from deadpan.analytics.counts import Counts
from deadpan.analytics.filters import Filters
from deadpan.analytics.listing import ListedPost
from deadpan.analytics.source import Source
from deadpan.analytics.summary import Summary, summarise
from deadpan.analytics.timeline import Bucket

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
    source: Source, filters: Filters, zone: ZoneInfo, step: timedelta | None = None
) -> Report:
    filters = filters.spelled_as_in(source.contents)
    sarcastic = filters.select(source.posts(filters.since)).filter("sarcastic")
    strongest = listing.choose(sarcastic, "strongest", _STRONGEST).chosen
    others = source.rows().filter(pl.col("kind") != "post").select("kind", pl.col("key").hash())
    sizes = dict(others.unique().group_by("kind").len().collect().rows())
    return Report(
        source.table.folder.name,
        summarise(source, filters, zone, step),
        listing.Reader().read(source.rows, strongest),
        rejected=sizes.get("rejected", 0),
        deleted=sizes.get("delete", 0),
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
