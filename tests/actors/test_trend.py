import pytest
from kafka import TopicPartition

from deadpan.actors.trend import STALL_SECONDS, Trend
from deadpan.streaming.kafka.lag import Lag

LANES = {"a": TopicPartition("posts", 0), "b": TopicPartition("posts", 1)}
STUCK = f"Nothing was stored for {STALL_SECONDS} s from posts/0 at offset 5."


def trend_of(a, b, seconds=STALL_SECONDS):
    """Each lane is a function from the second to what is stored and what there is."""
    trend = Trend()
    for now in range(0, seconds + 1, 2):
        stored, ends = zip(a(now), b(now), strict=True)
        lag = Lag(dict(zip("ab", stored, strict=True)), dict(zip("ab", ends, strict=True)), LANES)
        trend.add(lag, now)
    return trend


def said(*story):
    return trend_of(*story).stall()


def stuck(_):
    return 5, 6


def idle(_):
    return 9, 9


def steady(now):
    return 10 * now, 10 * now + 20


def backlog(now):
    return 10 * now, 100_000


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        (stuck, idle, STUCK),
        (stuck, steady, STUCK),
        (stuck, backlog, None),
        (idle, idle, None),
        (steady, idle, None),
        (lambda now: (5, 5 + now // 50), idle, None),
    ],
)
def test_a_partition_is_stalled_when_its_records_wait_for_no_backlog(a, b, words):
    assert said(a, b) == words


def test_the_rates_are_those_of_the_last_seconds():
    assert trend_of(lambda now: (max(0, 3 * (now - 40)), 5 * now), idle).rates() == (5, 3)


def test_a_short_pause_is_no_stall_and_a_stall_ends_when_the_feed_moves():
    assert said(stuck, idle, STALL_SECONDS - 2) is None
    assert said(lambda now: (5 + now // 100, 6), idle, 100) is None
