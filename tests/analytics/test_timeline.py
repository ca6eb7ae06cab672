from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from deadpan.analytics.pages.chart import Chart
from deadpan.analytics.periods import DAY, HOUR, UTC_ZONE, WEEK, Period, edges, like_periods
from deadpan.analytics.timeline import timeline
from deadpan.store.schema import SCHEMA
from tests.analytics.airline import START, post

COLUMNS = pl.DataFrame(SCHEMA.empty_table()).schema
NEW_YORK = ZoneInfo("America/New_York")


def over_time(rows, buckets=24, zone=UTC_ZONE, step=None):
    posts = pl.LazyFrame([{"processed_at": START} | row for row in rows], COLUMNS)
    return timeline(posts, zone, buckets, step)


def sizes(found):
    return [bucket.counts.posts for bucket in found.buckets]


def steady(minutes, **columns):
    return [post(minute, minute % 10 == 0, **columns) for minute in minutes]


@pytest.mark.parametrize(
    ("gap", "step"),
    [
        (timedelta(0), timedelta(minutes=1)),
        (timedelta(minutes=1), timedelta(minutes=15)),
        (timedelta(hours=2), timedelta(days=1)),
        (timedelta(days=20), timedelta(weeks=48)),
    ],
)
def test_the_bucket_size_follows_the_span(gap, step):
    found = over_time([post(n, created_at=START - gap * n) for n in range(200)])
    assert found.step == step
    assert sum(sizes(found)) == sum(sizes(found.merged(5))) == 200
    assert all(0 <= tick.at < 100 for tick in Chart(found, [], 100, 8).ticks())


def test_a_few_absurd_or_missing_times_are_counted_but_not_charted():
    odd = [None, *(datetime(year, 1, 1, tzinfo=UTC) for year in (1, 1970, 2009, 2025, 9999))]
    found = over_time(steady(range(60)) + [post(0, created_at=time) for time in odd])
    assert (found.buckets[0].period.since, found.step) == (START, timedelta(minutes=15))
    assert (len(found.buckets), found.left_out) == (4, 6)


def test_posts_without_any_date_are_charted_by_processing_time():
    found = over_time(steady(range(20), created_at=None))
    assert (found.clock, sizes(found)) == ("processed_at", [20])


def test_a_thin_bucket_of_complaints_is_drawn_lower_than_a_busy_one():
    rows = [post(n % 60, sentiment="negative" if n < 20 else "neutral") for n in range(100)]
    found = over_time([*rows, post(70, sentiment="negative")], step=HOUR)
    busy, thin = (column.pieces[0] for column in Chart(found, [], 100, 8).columns)
    assert (busy.layer, thin.layer) == ("complaints", "complaints")
    assert busy.height == pytest.approx(20 * thin.height)


def test_a_new_model_is_marked_once():
    found = over_time(steady(range(120)) + steady(range(120, 240), model="new"), step=HOUR)
    assert [bucket.new_model for bucket in found.buckets] == [None, None, "new", None]


def test_days_and_weeks_start_at_the_readers_midnight():
    rows = steady(range(0, 1440, 60))
    assert sizes(over_time(rows, step=DAY)) == [24]
    assert sizes(over_time(rows, zone=NEW_YORK, step=DAY)) == [5, 19]
    assert sizes(over_time(rows, zone=NEW_YORK, step=WEEK)) == [5, 19]
    assert sizes(over_time(rows, zone=ZoneInfo("Asia/Kolkata"), step=DAY)) == [19, 5]


@pytest.mark.parametrize(("day", "hours"), [((3, 10), 23), ((11, 3), 25)])
def test_a_day_when_the_clocks_change_has_its_own_length(day, hours):
    midnight = datetime(2024, *day, tzinfo=NEW_YORK).astimezone(UTC)
    start, end = edges(midnight, midnight + 20 * HOUR, DAY, NEW_YORK)
    assert (start, end - start) == (midnight, hours * HOUR)
    for step in (HOUR, 3 * HOUR):
        times = edges(start, end - HOUR, step, NEW_YORK)
        assert (times[0], times[-1]) == (start, end)
        assert all(abs(later - earlier - step) <= step / 3 for earlier, later in pairwise(times))
    [before] = like_periods(Period(start, end), NEW_YORK, DAY)
    assert before == Period(start - DAY, start)


def test_a_morning_is_compared_with_mornings_and_a_week_with_a_week():
    morning = Period(START + 6 * HOUR, START + 9 * HOUR)
    like = like_periods(morning, UTC_ZONE, WEEK)
    assert (len(like), like[0]) == (7, Period(morning.since - DAY, morning.until - DAY))
    assert like_periods(Period(START, START + WEEK), UTC_ZONE, DAY) == [Period(START - WEEK, START)]
