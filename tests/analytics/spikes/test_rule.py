from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from deadpan.analytics.spikes.rule import find_spikes
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.analytics.spikes.tally import tally
from tests.delivery.alerts.feeds import (
    OFFICE_HOURS,
    calm,
    complaints,
    days,
    frame,
    post,
    posts,
    spike,
)

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
NOON = MONDAY + 12 * HOUR
FRIDAY = MONDAY + 4 * DAY


def spikes(rows, since=None, until=MONDAY + 30 * DAY, **settings):
    return find_spikes(tally(frame(rows)), SpikeSettings(**settings), since, until)


@pytest.fixture(scope="module")
def week():
    return days(MONDAY, 5)


def test_busy_mornings_are_no_spike_but_as_many_at_night_are(week):
    assert spikes(week, MONDAY + DAY) == []
    [found] = spikes(week + complaints(FRIDAY + 2 * HOUR, 1, 60), MONDAY + DAY)
    assert (found.watch, found.measure) == ("air", "complaints")
    assert FRIDAY + 2 * HOUR < found.at <= FRIDAY + 2 * HOUR + 15 * MINUTE


def test_a_bad_day_is_one_episode_with_its_usual_and_its_end(week):
    onset = FRIDAY + 10 * HOUR
    [found] = spikes(week + complaints(onset, 6, 120), FRIDAY)
    assert onset < found.at <= onset + HOUR
    assert onset + 6 * HOUR <= found.until <= onset + 8 * HOUR
    length = (found.at - found.since) / HOUR
    assert found.usual == pytest.approx(60 * length, rel=0.1)
    assert (found.flagged, found.baseline_flagged) == (found.posts, 4 * 60 * length)


def test_a_second_spike_and_a_far_worse_one_are_news(week):
    first = complaints(FRIDAY + 9 * HOUR, 1, 180)
    assert len(spikes(week + first + complaints(FRIDAY + 15 * HOUR, 1, 180), FRIDAY)) == 2
    worse = complaints(FRIDAY + 9 * HOUR, 4, 150) + complaints(FRIDAY + 12 * HOUR, 1, 900)
    assert [found.at.hour for found in spikes(week + worse, FRIDAY)] == [9, 12]
    assert len(spikes(week + worse, FRIDAY, alert_cooldown_minutes=600)) == 1


def test_an_earlier_bad_day_does_not_become_the_usual(week):
    bad = [complaints(day + 10 * HOUR, 2, 240) for day in (FRIDAY - DAY, FRIDAY)]
    assert [found.at.day for found in spikes(week + bad[0] + bad[1], MONDAY + DAY)] == [5, 6]


@pytest.mark.parametrize(("start", "hours"), [(DAY + 9 * HOUR, 6), (DAY, 72)])
def test_the_day_after_an_outage_is_no_spike(week, start, hours):
    off = MONDAY + start
    heard = [row for row in week if not off <= row["created_at"] < off + hours * HOUR]
    assert spikes(heard, MONDAY + DAY) == []


def test_a_weekend_has_its_own_usual():
    quiet = [posts // 3 for posts in OFFICE_HOURS]
    fortnight = [
        row
        for day in range(12)
        for row in days(MONDAY + day * DAY, 1, quiet if day % 7 > 4 else OFFICE_HOURS)
    ]
    saturday = MONDAY + 12 * DAY
    assert spikes(fortnight + days(saturday, 1, quiet), MONDAY + 7 * DAY) == []
    assert len(spikes(fortnight + days(saturday, 1), saturday)) == 1


def test_posts_dated_before_the_feed_began_are_no_history():
    stragglers = [post(NOON - hours * HOUR, True) for hours in range(1, 90, 3)]
    assert spikes(stragglers + calm(NOON + 3 * HOUR, 180)) == []


def test_on_the_first_day_a_window_is_set_against_the_hours_before():
    [found] = spikes(spike(NOON), NOON, NOON)
    assert (found.measure, found.since, found.at) == ("sarcasm", NOON - 10 * MINUTE, NOON)
    assert (found.flagged, found.posts, found.authors) == (60, 300, 60)
    assert (found.baseline_flagged, found.baseline_posts) == (90, 1800)
    assert spikes(calm(NOON) + posts(NOON, 10, 1, per_minute=90)) == []
    assert len(spikes(calm(NOON) + posts(NOON, 10, 1, per_minute=600))) == 1


@pytest.mark.parametrize(
    "columns",
    [
        {"repost_of": "1"},
        {"text": "RT @viral: great"},
        {"author": "one_angry_flyer"},
        {"model": "two"},
        {"threshold": 0.2},
        {"sarcastic": None},
        {"created_at": None},
    ],
    ids=str,
)
def test_a_burst_that_is_no_change_of_mood_raises_nothing(columns):
    assert spikes(calm(NOON, 120) + posts(NOON - 10 * MINUTE, 10, 20, **columns)) == []


@pytest.mark.parametrize(
    "stricter",
    [{"alert_min_authors": 200}, {"alert_min_ratio": 5}, {"alert_p_value": 1e-20}],
    ids=str,
)
def test_each_bar_must_be_passed(stricter):
    assert spikes(spike(NOON), **stricter) == []


def test_a_feed_with_no_baseline_or_no_posts_raises_nothing():
    assert spikes(posts(NOON, 10, 20)) == spikes([]) == []


def test_watches_are_tested_apart_and_posts_with_none_form_one():
    rows = spike(NOON, watches=["air", "bags"]) + calm(NOON, watches=["food"])
    rows += spike(NOON, watches=[], author=None) + spike(NOON, watches=None, author=None)
    assert sorted(found.watch or "" for found in spikes(rows)) == ["", "air", "bags"]


def test_tallies_of_separate_periods_add_up():
    feed, is_early = frame(spike(NOON)), pl.col("created_at") < NOON - 5 * MINUTE
    parts = pl.concat([tally(feed.filter(~is_early)), tally(feed.filter(is_early))])
    assert find_spikes(parts, SpikeSettings(), None, NOON) == spikes(spike(NOON), until=NOON) != []
