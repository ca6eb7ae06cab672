"""How soon alerts catch tripled complaints, and how often they cry wolf, on simulated feeds.

    python -m benchmarks.alert_quality             # on the seeds kept for reporting
    python -m benchmarks.alert_quality --seed 0    # on others, for trying a change of the rule

Posts go through the product's own rules. They are taken to be stored at once, so a real alert
comes later by the pipeline's own delay.
"""

import argparse
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.signal import lfilter

from deadpan.analytics.periods import MINUTE
from deadpan.analytics.spikes.rule import find_spikes
from deadpan.analytics.spikes.tally import DAY_MINUTES, tally
from deadpan.analytics.spikes.usual import Floats
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.delivery.alerts.silence import find_silences

START = datetime(2026, 3, 2, tzinfo=UTC)
FORTNIGHT = 14 * DAY_MINUTES
MINUTES = np.arange(2 * FORTNIGHT)
SPIKES_PER_FEED = 24
DAILY_SWING = 0.7
"""The afternoon brings 1.7 times the mean, and the night 0.3 times."""
WEEKDAY, WEEKEND = 1.12, 0.7
SWELLS = {20: 0.12, 360: 0.10}
"""The pace wanders: by how many minutes a swell lasts, the standard deviation of its logarithm."""
ECHOES, ECHO_MINUTES = 0.15, 10
"""The share of posts that another post set off, and how much later they come."""
SARCASTIC_COMPLAINTS, SARCASTIC_OTHERS = 0.2, 0.03
AUTHORS = 200_000
STORMS_PER_DAY = 3
SETTINGS = AlertSettings()


@dataclass(frozen=True)
class Feed:
    posts_a_day: int
    complaints: float
    within_minutes: int
    swell: float = 1
    """A multiple of `SWELLS`."""


FEEDS = (
    Feed(30 * DAY_MINUTES, 0.5, 15),
    Feed(300, 0.5, 240),
    Feed(100, 0.5, 480),
    Feed(30 * DAY_MINUTES, 0.25, 15),
    Feed(300, 0.25, 240),
    Feed(30 * DAY_MINUTES, 0.5, 15, swell=2),
    Feed(300, 0.5, 240, swell=2),
)


def pace(random: Generator, posts_a_day: float, first_weekday: int, swell: float) -> Floats:
    daily = 1 + DAILY_SWING * np.cos(2 * np.pi * (MINUTES / DAY_MINUTES - 15 / 24))
    weekly = np.where((MINUTES // DAY_MINUTES + first_weekday) % 7 < 5, WEEKDAY, WEEKEND)
    rate = posts_a_day / DAY_MINUTES * daily * weekly
    for minutes, size in SWELLS.items():
        kept, deviation = np.exp(-1 / minutes), size * swell
        shocks = random.normal(0, deviation * np.sqrt(1 - kept**2), len(MINUTES))
        rate *= np.exp(lfilter([1], [1, -kept], shocks) - deviation**2 / 2)
    return rate


def arrivals(random: Generator, rate: Floats) -> Floats:
    """A Hawkes process: each post may set off others, which may do so in turn."""
    minute = np.repeat(MINUTES, random.poisson(rate * (1 - ECHOES)))
    generations = [minute + random.random(len(minute))]
    while len(parents := generations[-1]):
        echoed = np.repeat(parents, random.poisson(ECHOES, len(parents)))
        generations.append(echoed + random.exponential(ECHO_MINUTES, len(echoed)))
    return np.concatenate(generations)


def posts(random: Generator, minute: Floats, *, negative: bool) -> pl.LazyFrame:
    share = SARCASTIC_COMPLAINTS if negative else SARCASTIC_OTHERS
    columns = {
        "created_at": ((START.timestamp() + minute * 60) * 1e6).astype(np.int64),
        "sarcastic": random.random(len(minute)) < share,
        # A few accounts write much of any feed: here the busiest 1% write a tenth.
        "author": (AUTHORS * random.random(len(minute)) ** 2).astype(np.int64),
    }
    return pl.LazyFrame(columns).with_columns(
        pl.col("created_at").cast(pl.Datetime("us", "UTC")),
        sentiment=pl.lit("negative" if negative else "neutral"),
        repost_of=pl.lit(None, pl.String),
        key=pl.lit(0, pl.Int64),
        text=pl.lit(""),
        watches=pl.lit(["airline"]),
        model=pl.lit("simulated"),
        threshold=0.5,
    )


def disturbances(random: Generator) -> pl.LazyFrame:
    """Storms of reposts, and each day one account's 60 complaints. Neither is a spike."""
    days, parts = len(MINUTES) // DAY_MINUTES, []
    for start in random.uniform(0, len(MINUTES), days * STORMS_PER_DAY):
        storm = start + random.exponential(15, random.integers(100, 1000))
        parts.append(posts(random, storm, negative=True).with_columns(repost_of=pl.lit("viral")))
    for start in random.uniform(0, len(MINUTES), days):
        flood = posts(random, start + random.uniform(0, 10, 60), negative=True)
        parts.append(flood.with_columns(author=pl.col("author").first()))
    return pl.concat(parts)


def trial(feed: Feed, seed: int) -> tuple[int, int, list[float]]:
    """False alerts in the first fortnight and in the second, and each spike's delay."""
    random = np.random.default_rng(seed)
    complaints, others = (
        pace(random, feed.posts_a_day * share, seed, feed.swell)
        for share in (feed.complaints, 1 - feed.complaints)
    )
    calm = pl.concat(
        [
            posts(random, arrivals(random, complaints), negative=True),
            posts(random, arrivals(random, others), negative=False),
            disturbances(random),
        ]
    ).collect()
    counts, middle, end = tally(calm.lazy()), moment(FORTNIGHT), moment(len(MINUTES))
    false = [spike.at for spike in find_spikes(counts, SETTINGS, None, end)]
    false += [silence.at for silence in find_silences(calm.lazy(), SETTINGS, end)]

    delays = []
    # One in each hour of the day, on any day of the second fortnight, and each tried alone.
    hours = np.arange(SPIKES_PER_FEED) + 24 * random.integers(0, 13, SPIKES_PER_FEED)
    for onset in FORTNIGHT + 60 * hours + random.integers(0, 60, SPIKES_PER_FEED):
        lasts = np.isin(MINUTES, range(onset, onset + feed.within_minutes))
        more = tally(posts(random, arrivals(random, 2 * complaints * lasts), negative=True))
        checked = moment(onset + 1), moment(onset + feed.within_minutes)
        found = find_spikes(pl.concat([counts, more]), SETTINGS, *checked)
        delays.append((found[0].at - moment(onset)) / MINUTE if found else np.inf)
    return sum(at < middle for at in false), sum(at >= middle for at in false), delays


def moment(minute: int) -> datetime:
    return START + int(minute) * MINUTE


def main() -> None:
    parser = argparse.ArgumentParser(description="Delay and false alerts on simulated feeds.")
    parser.add_argument("--seed", type=int, default=1000, help="the first feed's seed")
    parser.add_argument("--feeds", type=int, default=10, help="four-week feeds for each row")
    parser.add_argument("--rows", type=int, nargs="+", default=range(len(FEEDS)), help="from 0")
    given = parser.parse_args()
    print(f"{given.feeds} feeds and {given.feeds * SPIKES_PER_FEED} spikes a row\n")
    print(
        "| Posts a day | Complaints | Swells | Tripling caught | Median delay "
        "| False alerts in weeks 1-2 | In weeks 3-4 |"
    )
    print("|---" * 7 + "|")
    for feed in (FEEDS[row] for row in given.rows):
        trials = [trial(feed, seed) for seed in range(given.seed, given.seed + given.feeds)]
        early, late, delays = (np.array(figures) for figures in zip(*trials, strict=True))
        median = f"{np.median(delays):.0f} min" if np.isfinite(np.median(delays)) else "missed"
        print(
            f"| {feed.posts_a_day:,} | {feed.complaints:.0%} | x{feed.swell:g} "
            f"| {np.isfinite(delays).mean():.0%} in {feed.within_minutes} min | {median} "
            f"| {early.mean():.1f} | {late.mean():.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
