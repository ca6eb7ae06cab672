"""What a spike is about. It is read when it is sent, so a post deleted meanwhile is left out."""

from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta

import polars as pl

from deadpan.analytics.filters import Filters
from deadpan.analytics.ranking import unusual_terms
from deadpan.delivery.alerts.alert import Alert, Spike
from deadpan.delivery.alerts.rules import IS_ORIGINAL
from deadpan.store.location import Where

_TERMS = 5
_EXAMPLES = 3
_LONGEST_TEXT = 2000


@dataclass(frozen=True)
class Example:
    key: str
    platform: str | None
    url: str | None
    author: str | None
    created_at: datetime
    text: str | None
    score: float | None
    explanation: str | None
    status: str | None = None


@dataclass(frozen=True)
class Evidence:
    terms: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)


def gather(results: Where, alert: Alert, baseline: timedelta) -> Evidence:
    if not isinstance(alert, Spike):
        return Evidence()
    watches = (alert.watch,) if alert.watch else ()
    posts = Filters(since=alert.since - baseline, until=alert.at, watches=watches).scan(results)
    if alert.watch is None:
        posts = posts.filter(pl.col("watches").list.len().fill_null(0) == 0)
    posts = posts.filter(IS_ORIGINAL).with_columns(
        pl.col("text").str.slice(0, _LONGEST_TEXT),
        in_spike=pl.col("sarcastic") & (pl.col("created_at") >= alert.since),
    )
    columns = [column.name for column in fields(Example)]
    flagged = posts.filter("sarcastic").select(*columns, "in_spike").collect()
    # Set against earlier sarcasm, the subject stands out, and not "great" or "thanks".
    terms = _terms(flagged.lazy()) or _terms(posts)
    examples = _examples(flagged.filter("in_spike"), terms).select(columns)
    return Evidence(terms, [Example(**row) for row in examples.iter_rows(named=True)])


def _terms(posts: pl.LazyFrame) -> list[str]:
    return unusual_terms(posts.select("text", sarcastic="in_spike"), _TERMS)["term"].to_list()


def _examples(flagged: pl.DataFrame, terms: list[str]) -> pl.DataFrame:
    on_topic = pl.col("text").str.to_lowercase().str.contains_any(terms or [""])
    explained = pl.col("explanation").is_not_null() & pl.col("status").is_null()
    return (
        flagged.sort(on_topic, explained, "score", "key", descending=True, nulls_last=True)
        .filter(pl.coalesce("author", "key").is_first_distinct())
        .filter(pl.col("text").is_first_distinct())
        .head(_EXAMPLES)
    )
