import random
import re
from datetime import UTC, datetime, timedelta

import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake

from deadpan.store import index
from deadpan.store.schema import SCHEMA
from deadpan.store.table import ResultTable
from deadpan.store.view import CurrentPosts, raw_rows, scan
from tests.store.manual import MANUAL, by_the_manuals_sql
from tests.support import store

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
DAY = timedelta(days=1)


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


CHUNK = {"partition": 1 << 40}


@pytest.mark.parametrize(
    ("deletion", "left"),
    [
        ({"source": "a"}, "bc"),
        ({"source": "a", "key": "https://b/7"}, "ac"),
        ({"source": "another topic"}, "abc"),
        ({"source": "c", "server": "another.example"}, "abc"),
        ({"source": "another topic", "server": "c.example"}, "ab"),
        ({"source": "next day of a"} | CHUNK, "bc"),
        ({"source": "another archive"} | CHUNK, "abc"),
    ],
)
def test_a_mastodon_deletion_reaches_only_its_own_server(tmp_path, deletion, left):
    posts = [post("7", "mastodon", key=f"https://{on}/7", source=on, text=on) for on in "abc"]
    posts[2]["server"] = "c.example"
    later = post("8", "mastodon", key="https://a/8", source="next day of a", text="z")
    store(tmp_path, [*posts, later, delete("7", "mastodon", key="origin") | deletion])
    assert texts(tmp_path) == [*left, "z"]


def test_a_deletion_with_no_platform_reaches_any_in_its_own_source(tmp_path):
    rows = [post(id, source=id) for id in "12"]
    store(tmp_path, [*rows, delete("1", None, source="1"), delete("2", None, source="1")])
    assert texts(tmp_path) == ["2"]


TWEET, ROUNDED = "1371370001234567891", "1371370000000000000"


def from_a_file(id, **columns):
    return post(id, None, key=id, source="a.csv", text="file", **CHUNK) | columns


@pytest.mark.parametrize(
    "deletion",
    [delete(TWEET), delete(None, author="ann"), from_a_file(TWEET, kind="delete", source="b.csv")],
    ids=["on x", "its account", "with no platform"],
)
def test_a_deletion_reaches_a_tweet_with_and_without_its_platform(tmp_path, deletion):
    others = [
        from_a_file("2", text="repost", repost_of=TWEET),
        from_a_file("3", text="reply", reply_to=TWEET, reply_to_text="file"),
        from_a_file("4", text="namesake", author="ann"),
        post(TWEET, "mastodon", text="toot"),
    ]
    rows = [post(TWEET, author="ann"), from_a_file(TWEET), *others, deletion]
    table = store(tmp_path, [row | {"created_at": NOON} for row in rows])
    stored = raw_rows(tmp_path).filter(kind="post").collect()
    views = [scan(tmp_path), scan(tmp_path, NOON), by_the_manuals_sql(tmp_path)]
    for view in [*views, CurrentPosts().among(table, stored.filter(source="a.csv"))]:
        shown = view.lazy().filter(source="a.csv").select("text", "reply_to_text").collect()
        assert sorted(shown.rows()) == [("namesake", None), ("reply", None)]
    assert texts(tmp_path) == ["namesake", "reply", "toot"]


def test_a_short_or_rounded_id_or_another_platforms_reaches_no_post_of_a_file(tmp_path):
    rounded = {"key": "row 1", "author": "ann"}
    deletions = [delete("20"), delete(TWEET, "mastodon"), delete(None, author="ann")]
    store(tmp_path, [*map(from_a_file, ("20", TWEET, ROUNDED)), post(ROUNDED, **rounded)])
    store(tmp_path, deletions)
    assert texts(tmp_path) == ["file"] * 3


def test_posts_that_shared_a_row_number_as_their_key_come_back(tmp_path):
    def numbered(source, text, key="1"):
        return {"key": key, "id": "1", "source": source, "text": text} | CHUNK

    store(tmp_path, [numbered("jan", "a"), numbered("feb", "b"), numbered("all", "a")])
    assert texts(tmp_path) == ["a", "b"]
    store(tmp_path, [numbered("feb", "b", "1#b"), numbered("mar", "c", "1#c")])
    store(tmp_path, [numbered("apr", None, "1#never stored") | {"kind": "delete"}])
    assert texts(tmp_path) == ["a", "b", "c"]


@pytest.mark.parametrize(("key", "left"), [("kafka:t:0:7:0", ["later"]), ("bluesky:account:d", [])])
def test_an_old_row_that_may_be_a_takedown_hides_only_earlier_posts(tmp_path, key, left):
    def by_them(name, created_at, processed_at=NOON + DAY, **columns):
        times = {"created_at": created_at, "processed_at": processed_at}
        return post(name, "bluesky", author="d", **times, **columns)

    rows = [
        by_them("earlier, and replayed", NOON - DAY),
        by_them("earlier, and dated ahead", NOON + DAY, NOON - DAY),
        by_them("later", NOON + DAY),
        by_them("later, but erased", NOON + DAY, status="erased"),
        by_them(None, NOON, kind="delete", key=key),
    ]
    store_dated(tmp_path, rows)
    assert texts(tmp_path) == left


def test_a_post_stays_in_every_watch_that_its_version_matched(tmp_path):
    store(tmp_path, [post("1", watches=["a"]), post("2", watches=["a"])])
    store(tmp_path, [post("1", watches=["b"]), post("2", watches=["b"], edited_at=NOON)])
    store(tmp_path, [post("1")])
    shown = scan(tmp_path).select("id", "watches").collect()
    assert dict(shown.rows()) == {"1": ["a", "b"], "2": ["b"]}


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


def test_the_sql_in_the_manual_gives_the_same_view_of_any_rows(tmp_path, monkeypatch):
    choose = random.Random(4).choice
    ids = [None, *map(str, range(60)), *(f"at://did:{n % 40}/post/{n}" for n in range(60))]
    ids += [str(10**18 + 5000 * n) for n in range(60)]

    def row(number):
        id = choose([choose(ids)] * 9 + [None])
        keys = [id or "none", f"{id}#a", f"https://{choose('ab')}/{choose(range(600))}"]
        return {
            "kind": choose(["post"] * 30 + ["delete"]),
            "key": choose([*keys, *keys[2:] * 6]),
            "platform": choose([None, None, "x", "bluesky", "mastodon"]),
            "id": id,
            "source": choose([None, "a", "b", "forget"]),
            "server": choose([None, None, "a", "b"]),
            "partition": choose([0, 1 << 40]),
            "author": choose([None, f"did:{choose(range(40))}", f"Name{choose(range(40))}"]),
            **{link: choose([None, None, choose(ids)]) for link in ("repost_of", "quote_of")},
            "reply_to": choose(ids),
            "reply_to_text": choose([None, "parent"]),
            "mentions": choose([None, [f"name{choose(range(40))}"]]),
            "watches": choose([None, ["a"], ["b"]]),
            "created_at": choose([None, NOON, NOON + DAY]),
            "edited_at": choose([None] * 9 + [NOON, NOON + DAY]),
            "status": choose([None] * 20 + ["erased"]),
            "offset": number,
        }

    rows = [row(number) for number in range(3000)]
    monkeypatch.setattr(index, "LARGE_FILE_BYTES", 0)
    for start in range(3):
        table = store(tmp_path, rows[start::3])

    def facts(posts):
        watches = pl.col("watches").fill_null([])
        return sorted(posts.lazy().select("offset", "reply_to_text", watches).collect().rows())

    shown = scan(tmp_path).collect()
    assert 300 < len(shown) < 1500
    assert facts(shown) == facts(by_the_manuals_sql(tmp_path))
    assert facts(scan(tmp_path, NOON + DAY)) == facts(shown.filter(created_at=NOON + DAY))
    follower, stored = CurrentPosts(), raw_rows(tmp_path).filter(kind="post").collect()
    for some in stored.head(30).iter_slices(10):
        expected = shown.join(some, on="offset", how="semi")
        assert facts(follower.among(table, some)) == facts(expected)
