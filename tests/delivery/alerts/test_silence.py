from datetime import UTC, datetime, timedelta

from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.delivery.alerts.silence import find_silences
from tests.delivery.alerts.feeds import calm, days, frame, posts

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
NOON = MONDAY + 12 * HOUR


def silences(rows, until, **settings):
    return find_silences(frame(rows), AlertSettings(**settings), until)


def test_a_busy_feed_is_silent_after_the_set_time():
    assert silences(calm(NOON), NOON + 14 * MINUTE) == []
    [silence] = silences(calm(NOON), NOON + DAY)
    assert (silence.since, silence.at) == (NOON, NOON + 15 * MINUTE)
    assert silences(calm(NOON), NOON + DAY, alert_silence_minutes=2)[0].at == NOON + 2 * MINUTE
    assert silences(calm(NOON), NOON + DAY, alert_silence_minutes=0) == silences([], NOON) == []


def test_a_quiet_night_is_no_silence_but_a_morning_that_does_not_come_is():
    [silence] = silences(days(MONDAY, 4), MONDAY + 5 * DAY)[-1:]
    assert MONDAY + 4 * DAY + 8 * HOUR < silence.at < MONDAY + 4 * DAY + 9 * HOUR
    assert [s for s in silences(days(MONDAY, 4), MONDAY + 4 * DAY) if s.at > MONDAY + 2 * DAY] == []


def test_a_weekend_that_was_empty_before_is_no_silence():
    second = MONDAY + 7 * DAY
    found = silences(days(MONDAY, 5) + days(second, 5), second + 7 * DAY + 6 * HOUR)
    assert [silence for silence in found if silence.at > second] == []


def test_the_calm_after_a_storm_of_reposts_is_no_silence():
    assert silences(posts(NOON, 60, 0, repost_of="viral"), NOON + HOUR * 3) == []
