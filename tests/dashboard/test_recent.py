from datetime import timedelta

import pytest

from deadpan.analytics.filters import Filters
from deadpan.analytics.periods import UTC_ZONE, Period
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.dashboard import recent
from deadpan.dashboard.reading import Reading
from deadpan.dashboard.recent import RecentRows
from deadpan.store.view import scan
from tests.analytics.airline import BAD_DAY, FAILURE, START, post, week
from tests.support import store

LONG_AGO = START - timedelta(days=40)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "_JUST_STORED", timedelta(0))
    rows = [post(0, created_at=LONG_AGO, author="wren"), post(1), post(2), post(3, repost_of="0")]
    return store(tmp_path / "a b=c [1]", rows)


def view(posts):
    return sorted(posts.select("key", "text").collect().rows())


def test_held_posts_are_the_tables_own_view_through_commits_and_compaction(table, monkeypatch):
    monkeypatch.setattr(recent, "_MOST_CHUNKS", 2)
    reading = Reading(table.folder, SpikeSettings())
    account = {"kind": "delete", "key": "x:account:wren", "platform": "x", "author": "wren"}
    for change in [
        lambda: store(table.folder, [post(4), post(1, text="edited", edited_at=START)]),
        lambda: store(table.folder, [post(2, created_at=LONG_AGO, edited_at=START)]),
        lambda: table.delta.optimize.compact(),
        lambda: store(table.folder, [account]),
    ]:
        change()
        table.refresh()
        held = reading.catch_up().posts(START)
        assert "url" not in held.collect_schema()
        assert view(held) == view(scan(table.folder, START))
    assert view(held) == [("x:1", "edited"), ("x:4", "post 4")]


def test_spikes_follow_the_table_and_are_the_same_in_the_latest_day_and_before(tmp_path):
    rows = sorted(week(), key=lambda row: row["created_at"])
    store(tmp_path, [row for row in rows if row["created_at"] < BAD_DAY])
    reading = Reading(tmp_path, SpikeSettings())

    def spikes(since):
        reading.find_spikes()
        return reading.catch_up().summary(Filters(since=since), UTC_ZONE, None).spikes

    assert spikes(START) == []
    store(tmp_path, [row for row in rows if row["created_at"] >= BAD_DAY])
    [spike] = spikes(BAD_DAY)
    assert spike.period.overlaps(Period(*FAILURE))
    later = BAD_DAY + timedelta(days=2, hours=12)
    store(tmp_path, [post(-n, created_at=later - timedelta(minutes=n)) for n in range(2, 900)])
    assert [own.period.since for own in spikes(START)] == [spike.period.since]


def test_too_many_rows_are_left_to_the_disk_until_the_period_moves_on(table, monkeypatch):
    monkeypatch.setattr(recent, "_MOST_ROWS", 2)
    held = RecentRows()
    assert held.update(table, START) is None
    assert held.update(table, START + timedelta(hours=2)) is not None
