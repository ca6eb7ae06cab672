"""A simulated day at 5,000 posts a second with a tenfold spike, under four ways of sizing.

    python -m benchmarks.autoscaling_day [--plot docs/reference/autoscaling.png]

The policies and Serve's delays are the real functions. The cluster is a model: each stage has the
capacity below, the slowest sets the pace, and a new replica works after a minute.
"""

import argparse
import math
import random
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from ray.serve.autoscaling_policy import _apply_delay_logic, default_autoscaling_policy
from ray.serve.config import AutoscalingConfig

from deadpan.actors.application import scaling
from deadpan.actors.load import Load, load_of
from deadpan.actors.policy import BUSY_WHEN_GROWING, by_lag
from deadpan.settings import Settings

TICK, DAY, START_SECONDS = 5, 86_400, 60
MEAN_RATE, SWING = 5_000, 0.4
SPIKE = range(14 * 3_600, 14 * 3_600 + 1_200)
POSTS_A_REPLICA = {"Consumer": 1_500, "Detector": 3_000, "Explainer": 4_000}
"""A second. Assumed, for models on GPUs and a tenth of posts explained."""
MOST = 64
BATCHES_A_CONSUMER = 4
SETTINGS = Settings.of(max_consumers=MOST, max_detectors=MOST, max_explainers=MOST).pipeline


@dataclass
class Stage:
    name: str
    running: int
    policy: Any = None
    config: Any = None
    starting: list[int] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)
    delays: dict[str, Any] = field(default_factory=dict)
    reports: deque[dict[str, float]] = field(default_factory=deque)
    changes: list[int] = field(default_factory=list)

    @property
    def target(self) -> int:
        return self.running + len(self.starting)

    @property
    def capacity(self) -> float:
        return self.running * POSTS_A_REPLICA[self.name]

    def decide(self, now: int, report: dict[str, float]) -> None:
        self.running += sum(at <= now for at in self.starting)
        self.starting = [at for at in self.starting if at > now]
        if self.policy is None:
            return
        self.reports.append(report)
        if len(self.reports) > self.config.look_back_period_s / TICK:
            self.reports.popleft()
        means = {name: fmean(one[name] for one in self.reports) for name in report}
        replicas = range(self.running)
        context = SimpleNamespace(
            config=self.config,
            current_time=now,
            policy_state=self.state,
            target_num_replicas=self.target,
            current_num_replicas=self.running,
            running_replicas=replicas,
            total_num_requests=means.pop("requests"),
            aggregated_metrics={name: dict.fromkeys(replicas, x) for name, x in means.items()},
        )
        wanted, self.state = self.policy(context)
        wanted = min(MOST, max(1, math.ceil(wanted)))
        target, self.delays = _apply_delay_logic(wanted, self.target, self.config, self.delays, now)
        if change := target - self.target:
            self.changes.append(change)
            self.starting += [now + START_SECONDS] * change
            self.running = min(self.running, target)
            del self.starting[target - self.running :]


def arrivals() -> list[float]:
    chance = random.Random(0)
    return [
        MEAN_RATE
        * (10 if now in SPIKE else 1 - SWING * math.cos(2 * math.pi * (now / DAY - 1 / 6)))
        * chance.gauss(1, 0.1)
        for now in range(0, DAY, TICK)
    ]


def fleets() -> dict[str, list[Stage]]:
    def sized_for(rate: float) -> list[Stage]:
        each = POSTS_A_REPLICA.items()
        return [Stage(name, math.ceil(rate / posts / BUSY_WHEN_GROWING)) for name, posts in each]

    peak = MEAN_RATE * (1 + SWING)
    ours, serves = sized_for(peak), sized_for(peak)
    for stage in ours:
        stage.policy, stage.config = by_lag, scaling(SETTINGS, stage.name)["autoscaling_config"]
    for stage in serves[1:]:  # Consumers get no requests, so this policy would leave only one.
        stage.policy, stage.config = default_autoscaling_policy, AutoscalingConfig()
    return {
        "deadpan's policy": ours,
        "Serve's default policy": serves,
        "Fixed, for the daily peak": sized_for(peak),
        "Fixed, for the spike": sized_for(10 * MEAN_RATE),
    }


def simulate(stages: list[Stage]) -> tuple[Any, Any]:
    """The lag and the replicas at each tick."""
    lag, history, recent = 0.0, [], deque[tuple[float, float]](maxlen=3)
    for tick, arriving in enumerate(arrivals()):
        slowest = min(stages, key=lambda stage: stage.capacity)
        stored = min(slowest.capacity, arriving + lag / TICK)
        lag += (arriving - stored) * TICK
        recent.append((arriving, stored))
        load = load_of(round(lag), *map(fmean, zip(*recent, strict=True)))
        busy = {stage.name: stored / stage.capacity for stage in stages}
        for stage in stages:
            useful = MOST if stage.name == "Consumer" else 0
            # Work in flight is bounded. Under lag, all of it queues at the slowest stage.
            queued = stages[0].running * BATCHES_A_CONSUMER if lag > 1 and stage is slowest else 0
            requests = max(queued, busy[stage.name] * stage.running)
            report = Load(load.behind, load.demand, useful).report(busy[stage.name])
            stage.decide(tick * TICK, report | {"requests": requests})
        history.append((lag, sum(stage.target for stage in stages)))
    return tuple(np.array(history).T)


def plot(days: dict[str, tuple[Any, Any]], file: Path) -> None:
    figure = Figure(figsize=(8, 7), layout="constrained")
    panels, hours = figure.subplots(3, sharex=True), np.arange(0, DAY, TICK) / 3_600
    for name, (lag, replicas) in days.items():
        lines = (lag / 1e6, replicas, replicas.cumsum() * TICK / 3_600)
        for axes, line in zip(panels, lines, strict=True):
            axes.plot(hours, line, label=name, linewidth=1.4)
    for axes, title in zip(
        panels, ("Lag, million posts", "Replicas", "Replica-hours"), strict=True
    ):
        axes.set(ylabel=title, xlim=(0, 24), xticks=range(0, 25, 3))
    panels[0].legend()
    panels[2].set_xlabel("Hour")
    figure.savefig(file, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("autoscaling.png"))
    file, days = parser.parse_args().plot, {}
    print(f"{'':28}worst lag  minutes over 100,000  replica-hours  changes  reversals")
    for name, stages in fleets().items():
        lag, replicas = days[name] = simulate(stages)
        changes = sum(len(stage.changes) for stage in stages)
        reversals = sum(np.count_nonzero(np.diff(np.sign(stage.changes))) for stage in stages)
        print(
            f"{name:26}{lag.max():11,.0f}{(lag > 1e5).sum() * TICK / 60:22.0f}"
            f"{replicas.sum() * TICK / 3_600:15,.0f}{changes:9}{reversals:11}"
        )
    plot(days, file)


if __name__ == "__main__":
    main()
