from datetime import UTC, datetime, timedelta

import polars as pl
import pyarrow as pa
import pytest

from deadpan.delivery.alerts.rules import find_silences, find_spikes
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.store.schema import SCHEMA
from tests.delivery.alerts.feeds import calm, posts, spike

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
LATER = NOON + 600 * MINUTE


def frame(rows):
    return pl.from_arrow(pa.Table.from_pylist([r | {"kind": "post"} for r in rows], SCHEMA)).lazy()


def spikes(rows, **settings):
    return find_spikes(frame(rows), AlertSettings(**settings), None, LATER)


def silences(rows, until, **settings):
    return find_silences(frame(rows).select("created_at"), AlertSettings(**settings), until)


def test_a_tripled_rate_is_caught_within_ten_minutes():
    [alert] = spikes(calm(NOON, 180) + posts(NOON, 30, 3))
    assert alert.watch == "air"
    assert NOON < alert.at <= NOON + 10 * MINUTE


def test_a_check_reports_the_counts_of_its_window_and_baseline():
    [alert] = find_spikes(frame(spike(NOON)), AlertSettings(), NOON, NOON)
    assert (alert.since, alert.at) == (NOON - 10 * MINUTE, NOON)
    assert (alert.flagged, alert.posts, alert.authors) == (60, 300, 60)
    assert (alert.baseline_flagged, alert.baseline_posts) == (90, 1800)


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


def test_more_posts_at_the_same_rate_raise_nothing():
    assert spikes(calm(NOON) + posts(NOON, 10, 1, per_minute=600)) == []


def test_a_certain_but_small_rise_raises_nothing():
    rows = posts(NOON, 20, 8, per_minute=600) + posts(NOON + 20 * MINUTE, 10, 10, per_minute=600)
    assert spikes(rows) == []
    assert len(spikes(rows, alert_min_ratio=1.1)) == 1


def test_too_few_authors_raise_nothing():
    assert spikes(spike(NOON), alert_min_authors=61) == []


def test_a_feed_with_no_baseline_or_no_posts_raises_nothing():
    assert spikes(posts(NOON, 10, 20)) == []
    assert spikes([]) == silences([], NOON) == []


def test_watches_are_tested_apart_and_posts_with_none_form_one():
    rows = spike(NOON, watches=["air", "bags"]) + calm(NOON, watches=["food"])
    rows += spike(NOON, watches=[], author=None) + spike(NOON, watches=None, author=None)
    assert sorted(alert.watch or "" for alert in spikes(rows)) == ["", "air", "bags"]


def test_a_lasting_spike_is_raised_again_only_after_the_cooldown():
    first, second = spikes(calm(NOON, 180) + posts(NOON, 30, 10), alert_cooldown_minutes=25)
    assert second.at - first.at == 25 * MINUTE


def test_checks_made_one_by_one_agree_with_a_backtest():
    feed, settings = frame(spike(NOON)).collect().lazy(), AlertSettings(alert_cooldown_minutes=3)
    raised = []
    for minute in range(-12, 12):
        now = NOON + minute * MINUTE
        raised += find_spikes(feed, settings, now, now, {a.watch: a.at for a in raised})
    assert len(raised) > 1
    assert raised == find_spikes(feed, settings, None, LATER)


def test_a_busy_feed_is_silent_after_the_set_time_and_a_slow_one_later():
    assert silences(calm(NOON), NOON + 14 * MINUTE) == []
    [silence] = silences(calm(NOON), LATER)
    assert (silence.since, silence.at) == (NOON, NOON + 15 * MINUTE)
    assert silences(calm(NOON), LATER, alert_silence_minutes=0) == []

    slow = [row for n in range(9) for row in posts(NOON + n * 20 * MINUTE, 1, 0, per_minute=1)]
    [silence] = silences(slow, LATER)
    assert silence.at - silence.since > 120 * MINUTE
