"""How well the model does on this feed, from a random sample that a person has judged."""

import random
from collections import Counter
from dataclasses import dataclass

import polars as pl

from deadpan.analytics.counts import Rate
from deadpan.analytics.feedback import Answers, with_labels
from deadpan.analytics.kinds import IS_SCORED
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
        posts.filter(IS_SCORED, ~is_among(pl.col("key"), done))
        .select("key", "processed_at", "reply_to_text", "reposts", lot=lot)
        .top_k(count, by="lot")
        .sort("lot")
        .with_columns(folded_reposts=0)
        .collect()
    )


def estimate(posts: pl.LazyFrame, answers: Answers) -> Estimates:
    """Right and wrong play no part: people press those with the verdict in sight."""
    judged = with_labels(posts.filter(IS_SCORED), answers.blind).select("sarcastic", "label")
    given = Counter(judged.collect().rows())
    both, unsure = given[True, True], given[True, None] + given[False, None]
    flagged, sarcastic = both + given[True, False], both + given[False, True]
    reviewed = given.total() - unsure
    rates = Rate.of(sarcastic, reviewed), Rate.of(both, flagged), Rate.of(both, sarcastic)
    return Estimates(reviewed, unsure, flagged, sarcastic, *rates)
