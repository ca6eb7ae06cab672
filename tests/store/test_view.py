import random
import re
from datetime import UTC, datetime, timedelta

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake

from deadpan.store.schema import SCHEMA
from deadpan.store.table import ResultTable
from deadpan.store.view import deleted_posts, raw_rows, scan
from tests.support import ROOT, store

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
DAY = timedelta(days=1)
MANUAL = (ROOT / "docs/reference/results.md").read_text()


def post(id, platform="x", **columns):
    return {"key": f"{platform}:{id}", "platform": platform, "id": id, "text": id} | columns


def delete(id, platform="x", **columns):
    return post(id, platform, kind="delete", text=None) | columns


def store_dated(folder, rows):
    """Rows that were processed at times of the test's choosing."""
    dated = [{"kind": "post", "day": row["processed_at"].date()} | row for row in rows]
    table = ResultTable.create(folder)
    write_deltalake(table.delta, pa.Table.from_pylist(dated, SCHEMA), mode="append")


def texts(folder, since=None):
    return sorted(scan(folder, since).select("text").collect()["text"])


def test_an_empty_table_gives_no_rows_and_every_column(tmp_path):
    ResultTable.create(tmp_path)
    for since in (None, NOON, datetime.min):
        assert scan(tmp_path, since).collect().shape == (0, len(SCHEMA))


def test_the_latest_edit_wins_whenever_it_arrived_and_then_the_latest_processing(tmp_path):
    store(tmp_path, [post("1", text="edit 2", edited_at=NOON + DAY), post("2", text="first")])
    store(tmp_path, [post("1", text="edit 1", edited_at=NOON), post("1"), post("2", text="again")])
    store(tmp_path, [{"kind": "rejected", "key": "x:2"}])
    assert texts(tmp_path) == ["again", "edit 2"]


def test_a_post_stored_twice_in_one_microsecond_is_shown_once(tmp_path):
    rows = [post("1"), post("1"), post("2", text="edit", edited_at=NOON), post("2"), post("3")]
    store_dated(tmp_path, [row | {"processed_at": NOON} for row in rows])
    assert texts(tmp_path) == ["1", "3", "edit"]


def test_a_deletion_hides_its_post_and_reposts_whichever_came_first(tmp_path):
    store(tmp_path, [post("1"), delete("2"), delete("never stored"), post("3", repost_of="1")])
    store(tmp_path, [delete("1"), post("2"), post("4", repost_of="never stored"), post("kept")])
    store(tmp_path, [post("1", edited_at=NOON), post("1", "other", text="other", repost_of="2")])
    assert texts(tmp_path) == ["kept", "other"]


def test_a_deleted_account_loses_its_posts_and_their_reposts(tmp_path):
    uri = "at://did:plc:gone/app.bsky.feed.post/"
    rows = [
        delete(None, "bluesky", author="did:plc:gone"),
        post(uri + "1", "bluesky", author="did:plc:gone"),
        post(uri + "2", "bluesky", author="handle.example"),
        post("repost", "bluesky", author="fan.example", repost_of=uri + "never stored"),
        delete(None, author="wren"),
        post("1", author="Wren"),
        post("2", author="fan", repost_of="1"),
        post("namesake", "mastodon", author="wren"),
        delete(None, None, author="everywhere"),
        post("3", author="everywhere"),
        delete("4", author="ilka"),
        post("same author", author="ilka"),
    ]
    store(tmp_path, rows)
    assert texts(tmp_path) == ["namesake", "same author"]


@pytest.mark.parametrize(
    ("deletion", "left"),
    [
        ({"source": "a"}, ["b"]),
        ({"source": "elsewhere"}, []),
        ({"source": "a", "key": "uri-b"}, ["a"]),
    ],
)
def test_an_id_that_two_servers_share_deletes_the_closest_post(tmp_path, deletion, left):
    posts = [post("7", "mastodon", key=f"uri-{name}", source=name, text=name) for name in "ab"]
    store(tmp_path, [*posts, delete("7", "mastodon", key="origin") | deletion])
    assert texts(tmp_path) == left


def test_since_only_filters_the_full_view(tmp_path):
    rows = [
        post("on time", created_at=NOON, processed_at=NOON),
        post("clock ahead", created_at=NOON, processed_at=NOON - DAY),
        post("far future", created_at=NOON, processed_at=NOON - 2 * DAY),
        post("old", created_at=NOON - DAY, processed_at=NOON),
        post("undated", processed_at=NOON),
        post("deleted", created_at=NOON, processed_at=NOON),
        delete("deleted", processed_at=NOON - 30 * DAY),
        post("backdated", created_at=NOON, processed_at=NOON),
        post("backdated", created_at=NOON - DAY, edited_at=NOON, processed_at=NOON + DAY),
        post("of a deleted account", author="wren", created_at=NOON - 9 * DAY, processed_at=NOON),
        post("its repost", repost_of="of a deleted account", created_at=NOON, processed_at=NOON),
        delete(None, author="wren", processed_at=NOON),
    ]
    store_dated(tmp_path, rows)
    assert texts(tmp_path, NOON) == ["clock ahead", "far future", "on time"]
    assert texts(tmp_path, NOON.replace(tzinfo=None)) == ["clock ahead", "far future", "on time"]


def test_a_query_reads_only_the_columns_that_it_needs(tmp_path):
    store(tmp_path, [post("1"), post("1"), post("2"), delete("2")])
    plan = scan(tmp_path).select(pl.col("score").mean()).explain()
    [read] = re.findall(r"PROJECT (\d+)/", plan)[:1]
    assert int(read) <= 4
    assert "SORT" not in plan


def test_the_manual_describes_every_column():
    assert [name for name in SCHEMA.names if f"`{name}`" not in MANUAL] == []


def test_the_sql_in_the_manual_gives_the_same_view(tmp_path):
    choose = random.Random(4).choice
    ids = [None, *map(str, range(150)), *(f"at://did:{n % 40}/post/{n}" for n in range(150))]
    rows = [
        {
            "kind": choose(["post"] * 15 + ["delete"]),
            "key": f"key-{choose(range(1200))}",
            "platform": choose([None, "x", "mastodon"]),
            "id": choose([choose(ids)] * 9 + [None]),
            "source": choose([None, "a", "b"]),
            "author": choose([None, f"did:{choose(range(40))}", f"Name{choose(range(40))}"]),
            "repost_of": choose([None, None, choose(ids)]),
            "edited_at": choose([None, NOON, NOON + DAY]),
            "offset": number,
        }
        for number in range(2000)
    ]
    store(tmp_path, rows)
    [sql] = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    with duckdb.connect() as database:
        database.register("results", raw_rows(tmp_path).collect().to_arrow())
        expected = [offset for [offset] in database.sql(sql).select('"offset"').fetchall()]
    assert 300 < len(expected) < 900
    assert sorted(scan(tmp_path).collect()["offset"]) == sorted(expected)

    def keys(posts):
        return set(posts.collect()["key"])

    stored = keys(raw_rows(tmp_path).filter(kind="post"))
    assert keys(deleted_posts(ResultTable(tmp_path))) == stored - keys(scan(tmp_path))
