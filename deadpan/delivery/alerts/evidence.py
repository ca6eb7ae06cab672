"""What the posts of a window are about."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from deadpan.analytics.kinds import IS_ORIGINAL
from deadpan.analytics.matching import has_theme
from deadpan.analytics.themes import find_targets, find_themes
from deadpan.store.reader import TableReader
from deadpan.store.view import current_posts

_COMPARED_WITH = timedelta(days=1)
_RISEN = 1.5
_TERMS = 5
_TARGETS = 3
_EXAMPLES = 3
_LONGEST_TEXT = 2000
_FIELDS = (
    *("key", "platform", "url", "author", "created_at", "text", "score"),
    *("explanation", "status", "sentiment", "target"),
)

Example = dict[str, Any]
"""A post's `_FIELDS`."""


@dataclass(frozen=True)
class Evidence:
    """It is read at each attempt to send, so deleted posts are left out."""

    terms: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)


def gather(
    table: TableReader, watch: str | None, kind: pl.Expr, since: datetime, until: datetime
) -> Evidence:
    """Themes and examples of one `kind` of post. No `watch` means the posts that have none."""
    watches, written = pl.col("watches"), pl.col("created_at")
    in_watch = watches.list.contains(watch) if watch else watches.list.len().fill_null(0) == 0
    posts = current_posts(table, since - _COMPARED_WITH).filter(in_watch, written < until)
    now, earlier = posts.filter(written >= since), posts.filter(written < since)
    first = earlier.select(written.min()).collect().item() or since
    themes = find_themes(now, earlier, kind, _TERMS, (since - first) / (until - since))
    risen = [theme for theme in themes if theme.posts >= _RISEN * (theme.usual or 0)]
    terms = [theme.name for theme in risen or themes]
    targets = [aim.name for aim in find_targets(now, earlier, kind, _TARGETS)]
    return Evidence(terms, targets, _examples(now.filter(IS_ORIGINAL, kind), terms))


def _examples(posts: pl.LazyFrame, terms: list[str]) -> list[Example]:
    on_topic = [pl.any_horizontal(map(has_theme, terms))] if terms else []
    explained = pl.col("explanation").is_not_null() & pl.col("status").is_null()
    return (
        posts.select(_FIELDS)
        .with_columns(pl.col("text").str.slice(0, _LONGEST_TEXT))
        .sort(*on_topic, explained, "score", "key", descending=True, nulls_last=True)
        .filter(pl.coalesce("author", "key").is_first_distinct())
        .filter(pl.col("text").is_first_distinct())
        .head(_EXAMPLES)
        .collect()
        .to_dicts()
    )
