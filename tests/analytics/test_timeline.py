from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from deadpan.analytics.pages.chart import Chart
from deadpan.analytics.timeline import timeline
from deadpan.store.schema import SCHEMA
from tests.analytics.airline import FAILURE, START, day, post

COLUMNS = pl.DataFrame(SCHEMA.empty_table()).schema


def over_time(rows, buckets=24):
    return timeline(pl.LazyFrame([{"processed_at": START} | row for row in rows], COLUMNS), buckets)


def steady(minutes, **columns):
    return [post(minute, minute % 10 == 0, **columns) for minute in minutes]


@pytest.mark.parametrize(
    ("gap", "step"),
    [
        (timedelta(0), timedelta(minutes=1)),
        (timedelta(minutes=1), timedelta(minutes=10)),
        (timedelta(hours=2), timedelta(days=1)),
        (timedelta(days=20), timedelta(days=182)),
    ],
)
def test_the_bucket_size_follows_the_span(gap, step):
    found = over_time([post(n, created_at=START - gap * n) for n in range(200)])
    assert found.step == step
    assert sum(bucket.posts for bucket in found.buckets) == 200
    assert all(0 <= tick.at < 100 for tick in Chart(found).ticks())


def test_a_few_absurd_or_missing_times_are_counted_but_not_charted():
    odd = [None, *(datetime(year, 1, 1, tzinfo=UTC) for year in (1, 1970, 2009, 2025, 9999))]
    found = over_time(steady(range(60)) + [post(0, created_at=time) for time in odd])
    assert (found.buckets[0].start, found.step) == (START, timedelta(minutes=10))
    assert (len(found.buckets), found.left_out) == (6, 6)


def test_posts_without_any_date_are_charted_by_processing_time():
    found = over_time(steady(range(20), created_at=None))
    assert (found.clock, [bucket.posts for bucket in found.buckets]) == ("processed_at", [20])


def test_a_silence_is_a_gap_and_not_a_rate_of_zero():
    found = over_time(steady([*range(120), *range(240, 360)]), buckets=6)
    assert [bucket.rate is None for bucket in found.buckets] == [0, 0, 1, 1, 0, 0]
    assert len(Chart(found).curves()) == 2


def test_the_failure_and_the_new_model_are_marked_and_nothing_else():
    found = over_time(day())
    assert [(spike.start, spike.end) for spike in Chart(found).spikes()] == [FAILURE]
    changes = [
        (bucket.start.hour, bucket.new_model) for bucket in found.buckets if bucket.new_model
    ]
    assert changes == [(7, "bbbb2222")]


@pytest.mark.parametrize(
    ("columns", "is_spike"), [({}, True), ({"repost_of": "1"}, False), ({"model": "new"}, False)]
)
def test_a_burst_is_no_spike_when_it_is_reposts_or_another_models_doing(columns, is_spike):
    found = over_time(steady(range(600)) + [post(599, True, **columns)] * 100)
    assert found.buckets[-1].spike is is_spike
