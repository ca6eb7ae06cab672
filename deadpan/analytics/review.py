"""How well the model does on this feed, from a random sample that a person has judged."""

import random
from dataclasses import dataclass

import polars as pl

from deadpan.analytics.feedback import Answers, with_labels
from deadpan.analytics.rates import Rate
from deadpan.store.identity import is_among


@dataclass(frozen=True)
class Estimates:
    reviewed: int
    unsure: int
    flagged: int
    sarcastic: int
    true_rate: Rate | None
    precision: Rate | None
    recall: Rate | None


def draw(posts: pl.LazyFrame, answers: Answers, count: int) -> pl.DataFrame:
    """For a `listing.Reader`: scored posts that are not reviewed yet, each with the same chance.

    Give it all the posts: the estimates, and `calibrate`, take the sample for the whole feed.
    """
    done = pl.Series(list(answers.blind), dtype=pl.String)
    lot = pl.col("key").hash(random.getrandbits(63))
    return (
        posts.filter(pl.col("sarcastic").is_not_null(), ~is_among(pl.col("key"), done))
        .select("key", "processed_at", "reply_to_text", "reposts", lot=lot)
        .top_k(count, by="lot")
        .sort("lot")
        .with_columns(folded_reposts=0)
        .collect(engine="streaming")
    )


def estimate(posts: pl.LazyFrame, answers: Answers) -> Estimates:
    """Right and wrong play no part: people press those with the verdict in sight."""
    label = pl.col("label")
    verdict = pl.col("sarcastic") & label.is_not_null()
    size, unsure, flagged, sarcastic, both = (
        with_labels(posts.filter(pl.col("sarcastic").is_not_null()), answers.blind)
        .select(
            size=label.count(),
            unsure=label.null_count(),
            flagged=verdict.sum(),
            sarcastic=label.sum(),
            both=(verdict & label).sum(),
        )
        .collect(engine="streaming")
        .row(0)
    )
    return Estimates(
        reviewed=size,
        unsure=unsure,
        flagged=flagged,
        sarcastic=sarcastic,
        true_rate=Rate.of(sarcastic, size),
        precision=Rate.of(both, flagged),
        recall=Rate.of(both, sarcastic),
    )
