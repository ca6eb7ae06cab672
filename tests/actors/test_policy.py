from types import SimpleNamespace

import pytest

from deadpan.actors.load import ConsumerOccupancy, Load, load_of
from deadpan.actors.policy import by_lag
from deadpan.streaming.timings import Timings


def decide(load, *busy, target=None, gone=(), size_before=None):
    reports = {n: load.report(share) for n, share in enumerate([*busy, *gone])}
    context = SimpleNamespace(
        current_time=1_000,
        policy_state={"size": size_before or len(busy), "since": 0},
        target_num_replicas=target or len(busy),
        current_num_replicas=len(busy),
        running_replicas=list(range(len(busy))),
        aggregated_metrics={
            name: {n: report[name] for n, report in reports.items()} for name in load.report(0)
        },
    )
    return by_lag(context)[0]


BEHIND = load_of(lag=12_000, arriving=200, stored=100)
KEEPING_UP = load_of(lag=100, arriving=100, stored=100)


def test_under_lag_only_the_stage_that_is_busy_grows():
    assert (decide(BEHIND, 1, 1), decide(BEHIND, 0.1, 0.1)) == (8, 2)


def test_a_busy_stage_that_keeps_up_is_left_alone():
    assert decide(KEEPING_UP, 0.95, 0.95) == 2


def test_replicas_that_are_still_starting_are_not_asked_for_again():
    assert decide(BEHIND, 1, 1, target=8) == 8


def test_replicas_that_have_just_come_are_not_judged_by_the_rates_before_them():
    assert decide(BEHIND, *[1] * 8, size_before=2) == 8


def test_consumers_never_outnumber_the_partitions():
    assert decide(Load(behind=True, demand=9, useful=4), 1, 1) == 4


def test_a_stall_adds_and_removes_nothing():
    assert decide(load_of(lag=90_000, arriving=100, stored=0), 0, 0, 0) == 3


def test_an_idle_stage_shrinks_and_the_dead_do_not_count():
    assert decide(KEEPING_UP, 0.2, 0.2, 0.2, 0.2, gone=[1, 1]) == 2
    assert decide(load_of(0, 0, 0), 0, 0, 0) == 1


@pytest.mark.parametrize("work", [0.5, 1.0, 2.3, 7.9, 40])
def test_a_steady_load_settles(work):
    sizes = [60]
    for _ in range(4):
        sizes.append(decide(KEEPING_UP, *[work / sizes[-1]] * sizes[-1]))
    assert sizes[1] == sizes[-1] > work


@pytest.mark.parametrize(("stage", "busy"), [("detect", False), ("pictures", True)])
def test_a_full_consumer_is_busy_only_when_the_models_are_not_the_cause(stage, busy, monkeypatch):
    clock = SimpleNamespace(monotonic=iter([0, 10]).__next__, process_time=iter([0, 1]).__next__)
    monkeypatch.setattr("deadpan.actors.load.time", clock)
    occupancy = ConsumerOccupancy(timings := Timings())
    timings.seconds_full = 10
    timings.stages[stage].add(40)
    assert occupancy.since_last_asked() == (1 if busy else 0.1)
