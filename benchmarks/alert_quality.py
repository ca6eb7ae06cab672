"""How soon alerts catch a tripled sarcasm rate, and how often they cry wolf, on simulated feeds.

    python -m benchmarks.alert_quality           # the defaults, on seeds kept for reporting
    python -m benchmarks.alert_quality --tune    # a grid of settings, on other seeds

Feeds go through `find_spikes`, as they do in the product. Posts are taken to be stored at once,
so a real alert comes later by the pipeline's own delay.
"""

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from deadpan.delivery.alerts.rules import find_silences, find_spikes
from deadpan.delivery.alerts.settings import AlertSettings

START = datetime(2026, 3, 2, tzinfo=UTC)
DAY = 24 * 60
WEEK = 7 * DAY
POSTS_PER_MINUTE = 30
VOLUME_SWING = 0.6
"""Volume moves this far either side of its mean over a day: from 12 to 48 posts a minute."""
RATE_SWING = 0.25
"""The sarcasm rate has a rhythm too, and peaks in the evening."""
AUTHORS = 20_000
STORMS_PER_DAY = 3
FLOODS_PER_DAY = 1
SPIKE_MINUTES = 30
SPIKE_EVERY = 7 * 60
"""Long enough to clear the baseline, and not a divisor of a day, so every hour gets spikes."""
BASE_RATES = (0.02, 0.05, 0.10, 0.20)
TUNING_SEEDS = range(4)
REPORTING_SEEDS = range(1000, 1012)


def rhythm(minute: np.ndarray, swing: float, peak_hour: int) -> np.ndarray:
    return 1 + swing * np.cos(2 * np.pi * (minute - 60 * peak_hour) / DAY)


def simulate(
    random: np.random.Generator, base_rate: float, onsets: np.ndarray, volume_swing: float
) -> pl.LazyFrame:
    """A week of one watch, whose rate triples at each onset. Its volume does not rise with it."""
    per_minute = random.poisson(POSTS_PER_MINUTE * rhythm(np.arange(WEEK), volume_swing, 15))
    minute = np.repeat(np.arange(WEEK), per_minute) + random.random(per_minute.sum())
    rate = base_rate * rhythm(minute, RATE_SWING, 20)
    for onset in onsets:
        rate[(minute >= onset) & (minute < onset + SPIKE_MINUTES)] *= 3
    # A few accounts write much of any feed: here the busiest 1% write a fifth.
    author = (AUTHORS * random.random(len(minute)) ** 3).astype(int)
    ordinary = part(minute, random.random(len(minute)) < rate, author)
    return (
        pl.concat([ordinary, *disturbances(random)])
        .lazy()
        .with_columns(
            key=pl.lit("unused"),
            text=pl.lit(""),
            watches=pl.lit(["airline"]),
            model=pl.lit("simulated"),
            threshold=0.5,
        )
    )


def disturbances(random: np.random.Generator) -> Iterator[pl.DataFrame]:
    """Bursts of flagged posts that are no change of mood, and should raise nothing."""
    for start in random.uniform(0, WEEK, 7 * STORMS_PER_DAY):
        size = random.integers(100, 3000)
        reposters = random.integers(0, AUTHORS, size)
        yield part(start + random.exponential(15, size), True, reposters, repost_of="viral")
    for start in random.uniform(0, WEEK, 7 * FLOODS_PER_DAY):
        yield part(start + random.uniform(0, 10, 60), True, np.full(60, random.integers(AUTHORS)))


def part(
    minute: np.ndarray,
    sarcastic: np.ndarray | bool,
    author: np.ndarray,
    repost_of: str | None = None,
) -> pl.DataFrame:
    microseconds = ((START.timestamp() + minute * 60) * 1e6).astype(np.int64)
    return pl.DataFrame({"created_at": microseconds, "sarcastic": sarcastic}).with_columns(
        pl.col("created_at").cast(pl.Datetime("us", "UTC")),
        author=pl.Series(author).cast(pl.String),
        repost_of=pl.lit(repost_of, pl.String),
    )


def alert_minutes(feed: pl.LazyFrame, settings: AlertSettings) -> np.ndarray:
    end = START + timedelta(minutes=WEEK)
    alerts = [
        *find_spikes(feed, settings, START, end),
        *find_silences(feed.select("created_at"), settings, end),
    ]
    return np.array([(alert.at - START) / timedelta(minutes=1) for alert in alerts])


@dataclass
class Outcome:
    false_alerts: list[int] = field(default_factory=list)
    steady_delays: list[float] = field(default_factory=list)
    rhythm_delays: list[float] = field(default_factory=list)

    def __str__(self) -> str:
        false = f"{np.mean(self.false_alerts):.2f} ({max(self.false_alerts)})"
        return f"{false} | {summary(self.steady_delays)} | {summary(self.rhythm_delays)}"


def summary(delays: list[float]) -> str:
    caught = np.mean(np.array(delays) <= 10)
    median = np.median(delays)
    return f"{caught:.0%} | " + (f"{median:.1f} min" if np.isfinite(median) else "missed")


def delays(alerts: np.ndarray, onsets: np.ndarray) -> list[float]:
    waits = (alerts - onset for onset in onsets)
    return [wait[(wait > 0) & (wait <= SPIKE_MINUTES)].min(initial=np.inf) for wait in waits]


def measure(base_rate: float, seeds: range, candidates: list[AlertSettings]) -> list[Outcome]:
    outcomes = [Outcome() for _ in candidates]
    for seed in seeds:
        random = np.random.default_rng([seed, round(base_rate * 100)])
        slots = np.arange(SPIKE_EVERY, WEEK - 120, SPIKE_EVERY)
        onsets = slots + random.uniform(0, 60, len(slots))
        calm = simulate(random, base_rate, onsets[:0], VOLUME_SWING)
        steady = simulate(random, base_rate, onsets, 0)
        rhythmic = simulate(random, base_rate, onsets, VOLUME_SWING)
        for settings, outcome in zip(candidates, outcomes, strict=True):
            outcome.false_alerts.append(len(alert_minutes(calm, settings)))
            outcome.steady_delays += delays(alert_minutes(steady, settings), onsets)
            outcome.rhythm_delays += delays(alert_minutes(rhythmic, settings), onsets)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description="Delay and false alerts on simulated feeds.")
    parser.add_argument("--tune", action="store_true", help="try a grid of settings")
    tuning = parser.parse_args().tune
    seeds, rates, candidates = REPORTING_SEEDS, BASE_RATES, [AlertSettings()]
    if tuning:
        seeds, rates = TUNING_SEEDS, (0.05, 0.10)
        candidates = [
            AlertSettings(alert_baseline_minutes=baseline, alert_p_value=p_value)
            for baseline, p_value in itertools.product((90, 180), (1e-5, 3e-5, 1e-4))
        ]
    print(f"{len(seeds)} weeks for each figure\n")
    print(
        "| Base rate | Baseline | p | False alerts a week (worst week) "
        "| Caught in 10 min, at 30 a minute | Median delay "
        "| Caught in 10 min, at 12 to 48 a minute | Median delay |"
    )
    print("|---" * 8 + "|")
    for rate in rates:
        for settings, outcome in zip(candidates, measure(rate, seeds, candidates), strict=True):
            rule = f"{settings.alert_baseline_minutes} min | {settings.alert_p_value:g}"
            print(f"| {rate:.0%} | {rule} | {outcome} |", flush=True)


if __name__ == "__main__":
    main()
