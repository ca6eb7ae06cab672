"""How well the model does on this feed, from a random sample that a person has judged."""

import random
from dataclasses import dataclass

import polars as pl

from deadpan.analytics import feedback, listing
from deadpan.analytics.rates import Rate
from deadpan.store.location import Where
from deadpan.store.view import current_posts, raw_rows


@dataclass(frozen=True)
class Estimates:
    reviewed: int
    flagged: int
    sarcastic: int
    true_rate: Rate | None
    precision: Rate | None
    recall: Rate | None


def draw(results: Where, count: int) -> list[listing.ListedPost]:
    """Scored posts that are not reviewed yet, each with the same chance.

    It takes no filters: the estimates, and `calibrate`, take the sample for the whole feed.
    """
    done = [key for key, answer in feedback.answers(results).items() if answer.reviewed]
    lot = pl.col("key").hash(random.getrandbits(63))
    rows = raw_rows(results)
    chosen = (
        current_posts(rows)
        .filter(pl.col("sarcastic").is_not_null(), ~pl.col("key").is_in(done))
        .select("key", "processed_at", lot=lot)
        .top_k(count, by="lot")
        .sort("lot")
        .with_columns(folded_reposts=0)
        .collect(engine="streaming")
    )
    return listing.Reader().read(rows, chosen)


def estimate(results: Where) -> Estimates:
    """Right and wrong on listed posts play no part: people choose those by their score."""
    verdict, label = pl.col("sarcastic"), pl.col("label")
    size, flagged, sarcastic, both = (
        feedback.answered_posts(results)
        .filter("reviewed", verdict.is_not_null())
        .select(pl.len(), verdict.sum(), label.sum(), both=(verdict & label).sum())
        .collect(engine="streaming")
        .row(0)
    )
    return Estimates(
        reviewed=size,
        flagged=flagged,
        sarcastic=sarcastic,
        true_rate=Rate.of(sarcastic, size),
        precision=Rate.of(both, flagged),
        recall=Rate.of(both, sarcastic),
    )
