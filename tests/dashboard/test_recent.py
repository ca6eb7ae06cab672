from datetime import timedelta

import pytest

from deadpan.dashboard import recent
from deadpan.dashboard.recent import RecentRows
from deadpan.store.view import current_posts, scan
from tests.analytics.airline import START, post
from tests.support import store

LONG_AGO = START - timedelta(days=9)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "_JUST_STORED", timedelta(0))
    rows = [post(0, created_at=LONG_AGO), post(1), post(2), post(3, repost_of="0")]
    return store(tmp_path / "a b=c [1]", rows)


def view(posts):
    return sorted(posts.select("key", "text").collect().rows())


def test_held_rows_give_the_tables_own_view_through_commits_and_compaction(table, monkeypatch):
    monkeypatch.setattr(recent, "_MOST_CHUNKS", 2)
    held = RecentRows()
    for change in [
        lambda: None,
        lambda: store(table.folder, [post(4), post(1, text="edited", edited_at=START)]),
        lambda: store(table.folder, [post(2, created_at=LONG_AGO, edited_at=START)]),
        lambda: table.delta.optimize.compact(),
        lambda: store(table.folder, [post(0) | {"kind": "delete"}]),
    ]:
        change()
        table.refresh()
        held.update(table, START)
        assert view(current_posts(held.covering(START), START)) == view(scan(table.folder, START))
    assert view(scan(table.folder, START)) == [("x:1", "edited"), ("x:4", "post 4")]


def test_a_recent_repost_of_a_deleted_accounts_old_post_is_hidden(table):
    rows = [post(7, created_at=LONG_AGO, author="wren"), post(8, repost_of="7")]
    store(table.folder, [*rows, {"kind": "delete", "key": "k", "platform": "x", "author": "wren"}])
    table.refresh()
    held = RecentRows()
    held.update(table, START)
    assert [key for key, _ in view(current_posts(held.covering(START), START))] == [
        "x:1",
        "x:2",
        "x:3",
    ]


def test_a_longer_period_or_too_many_rows_is_left_to_the_disk(table, monkeypatch):
    held = RecentRows()
    held.update(table, START)
    assert len(held.covering(START).collect()) == 3
    assert held.covering(LONG_AGO) is held.covering(None) is None

    monkeypatch.setattr(recent, "_MOST_ROWS", 3)
    held.update(store(table.folder, [post(5)]), START)
    assert held.covering(START) is None
