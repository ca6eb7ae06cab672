import shutil
import threading
import uuid

import polars as pl
import pytest
from typer.testing import CliRunner

from deadpan.cli import app
from deadpan.cli.forget.erasure import forget
from deadpan.cli.forget.request import plan
from deadpan.errors import StreamError
from deadpan.inputs.archives import Archives
from deadpan.inputs.lists import Request
from deadpan.store.table import ResultTable, Span
from deadpan.store.upkeep import keep_up
from deadpan.store.view import scan
from tests.support import store, wait_for


def post(id, author, platform="x", **columns):
    identity = {"key": f"{platform}:{id}", "platform": platform, "id": id, "author": author}
    return identity | {"text": f"words of {author}"} | columns


def erase(results, ids=(), authors=(), platform=None):
    request = plan(results, *([Request(v, platform) for v in values] for values in (ids, authors)))
    assert forget(results, request) == []
    return request


def visible(results):
    return sorted(scan(results).select("key").collect()["key"])


def on_disk(results):
    tables = "".join(str(pl.read_parquet(path).rows()) for path in results.rglob("*.parquet"))
    return tables + "".join(path.read_text() for path in results.rglob("*.json"))


def test_an_authors_posts_edits_and_reposts_leave_the_disk_and_stay_out(tmp_path):
    repost = post("3", "cy", repost_of="1", text="words of Ann")
    store(tmp_path, [post("1", "Ann"), post("2", "bob"), repost])
    table = store(tmp_path, [post("1", "Ann"), post("4", "dee")])
    table.delta.optimize.compact()
    table.delta.create_checkpoint()
    store(tmp_path, [post("5", "Ann")])

    assert erase(tmp_path, authors=["@ann"]).posts["key"].n_unique() == 3
    assert "words of Ann" not in on_disk(tmp_path)
    assert "words of" not in "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    store(tmp_path, [post("1", "Ann"), post("6", "Ann"), post("7", "eve", repost_of="1")])
    assert visible(tmp_path) == ["x:2", "x:4"]

    assert erase(tmp_path, authors=["https://x.com/Ann"]).unknown == []
    assert "words of Ann" not in on_disk(tmp_path)


@pytest.mark.parametrize("name", ["1", "x:1", "https://mobile.twitter.com/ann/status/1?s=20"])
def test_a_post_is_found_by_id_key_or_link(tmp_path, name):
    store(tmp_path, [post("1", "ann"), post("11", "bob")])
    assert erase(tmp_path, ids=[name, "404"]).unknown == ["404"]
    assert visible(tmp_path) == ["x:11"]
    assert erase(tmp_path, ids=[name]).unknown == []


@pytest.mark.parametrize("also_with_link", [False, True])
def test_a_tweets_link_finds_it_in_a_file_that_had_only_its_id(tmp_path, also_with_link):
    id = "567690417265975296"
    rows = [post(id, "ann", None, key=id), post(id, "bob", "mastodon")]
    store(tmp_path, [*rows, *[post(id, "ann")] * also_with_link])
    erase(tmp_path, ids=[f"https://x.com/ann/status/{id}"])
    assert visible(tmp_path) == [f"mastodon:{id}"]


def test_a_tweets_copy_with_no_platform_is_erased_with_it_and_not_said_to_stay(tmp_path):
    id = "567690417265975296"
    store(tmp_path, [post(id, "ann"), post(id, "ann", None, key=id), post("2", "bob", None)])
    assert erase(tmp_path, authors=["ann"], platform="x").spared == []
    assert visible(tmp_path) == ["None:2"]
    assert "words of ann" not in on_disk(tmp_path)


def live_on_bluesky(did, record_key):
    return post(f"at://{did}/app.bsky.feed.post/{record_key}", did, "bluesky")


def test_a_link_from_blueskys_app_finds_a_live_post_unless_two_fit(tmp_path):
    link = "https://bsky.app/profile/ann.bsky.social/post/"
    twins = [live_on_bluesky(did, "3l3qo2vutsw2c") for did in ("did:plc:a", "did:plc:b")]
    store(tmp_path, [live_on_bluesky("did:plc:a", "3l3qo2vutsw2b"), *twins])
    erase(tmp_path, ids=[link + "3l3qo2vutsw2b"])
    with pytest.raises(StreamError, match="Different posts"):
        erase(tmp_path, ids=[link + "3l3qo2vutsw2c"])
    assert visible(tmp_path) == [twin["key"] for twin in twins]


def command(*arguments):
    return CliRunner().invoke(app, ["forget", *map(str, arguments)], catch_exceptions=False).stderr


def test_a_bluesky_handle_that_cannot_be_matched_fails_after_the_rest_is_erased(tmp_path):
    store(tmp_path, [live_on_bluesky("did:plc:a", "1"), post("2", "bob")])
    with pytest.raises(StreamError, match=r"posts of ann\.bsky\.social stay.*DID"):
        command(tmp_path, "--author", "@ann.bsky.social", "--author", "bob")
    assert scan(tmp_path).collect()["author"].to_list() == ["did:plc:a"]


def test_a_namesake_with_no_platform_stays_and_is_named(tmp_path):
    store(tmp_path, [post("1", "ann"), post("2", "ann", None)])
    said = command(tmp_path, "--author", "ann", "--platform", "x")
    assert "Posts of ann that state no platform stay" in said
    assert visible(tmp_path) == ["None:2"]
    assert "Erased 1 post" in command(tmp_path, "--author", "ann")


def test_unreadable_records_and_replies_lose_the_persons_words(tmp_path):
    raws = ['{"author": "ANN", "text": "words of ann, cut', '{"text": "words of ann', r"by\nann"]
    raws += ["of bob", "planning 2021"]
    reply = post("2", "bob", reply_to="1", reply_to_text="words of ann")
    rejected = [{"kind": "rejected", "key": "record", "raw": raw} for raw in raws]
    table = store(tmp_path, [post("1", "ann"), reply, *rejected])
    erase(tmp_path, authors=["ann"])
    table.refresh()
    assert "words of ann" not in on_disk(tmp_path)
    assert table.rows().collect()["raw"].drop_nulls().to_list() == ["of bob", "planning 2021"]
    assert visible(tmp_path) == ["x:2"]


def test_a_short_name_counts_as_a_whole_word_and_a_short_text_not_at_all(tmp_path):
    posts = [post("1", "annabell", text="eleven long"), post("2", "roberta", text="twelve long!")]
    kept, gone = ["xrobertax", "eleven long"], ["xannabellx", "roberta's", "xtwelve long!x"]
    rejected = [{"kind": "rejected", "key": "record", "raw": raw} for raw in kept + gone]
    table = store(tmp_path, posts + rejected)
    erase(tmp_path, authors=["annabell", "roberta"])
    table.refresh()
    assert table.rows().collect()["raw"].drop_nulls().to_list() == kept


@pytest.mark.parametrize("keys", [("1", "1"), ("1#a", "1#b")])
def test_another_files_post_with_that_row_number_stays(tmp_path, keys):
    def numbered(author, key):
        return post("1", author, None, key=key, source=author, partition=1 << 40)

    store(tmp_path, [numbered("ann", keys[0]), numbered("bob", keys[1])])
    erase(tmp_path, authors=["ann"])
    store(tmp_path, [numbered("cy", "1#c")])
    assert sorted(scan(tmp_path).collect()["author"]) == ["bob", "cy"]


def as_release_0_1_stored(source, **columns):
    return {"key": "1", "id": "1", "source": source, "partition": 1 << 40, "text": source} | columns


def as_replayed(folder, source, **columns):
    (folder / "a.csv").write_text(f"id,text\n1,{source}\n")
    [[read]] = (record.parse() for record in Archives([folder / "a.csv"]))
    return as_release_0_1_stored(source, key=read.key) | columns


def test_forgetting_an_old_row_number_keeps_that_post_out_and_no_other(tmp_path):
    results = tmp_path / "results"
    store(results, [as_release_0_1_stored("jan")])
    erase(results, ids=["1"])
    repost = as_release_0_1_stored("feb", key="2#a", id="2", repost_of="1", text="repost")
    from_kafka = {"key": "1", "id": "1", "source": "posts", "partition": 0, "text": "live"}
    store(results, [as_replayed(tmp_path, "jan"), as_replayed(tmp_path, "feb"), repost, from_kafka])
    keep_up(results)
    assert sorted(scan(results).collect()["text"]) == ["feb", "live", "repost"]


@pytest.mark.parametrize("is_old", [False, True])
def test_a_row_number_of_two_files_is_refused_and_a_key_takes_one_post(tmp_path, is_old):
    results, rows = tmp_path / "results", [as_replayed(tmp_path, name) for name in ("jan", "feb")]
    store(results, [row | ({"key": "1"} if is_old else {}) for row in rows])
    with pytest.raises(StreamError, match=f"Different posts have the id 1.*{rows[0]['key']}"):
        erase(results, ids=["1"])
    erase(results, ids=[rows[0]["key"]])
    assert scan(results).collect()["text"].to_list() == ["feb"]


def test_an_id_is_never_read_as_sql(tmp_path):
    ids = ["') OR true OR ('", "a\\", "a\\'b", 'é"\n%', "\x00"]
    store(tmp_path, [*(post(id, "ann") for id in ids), post("kept", "bob")])
    erase(tmp_path, ids=ids)
    assert visible(tmp_path) == ["x:kept"]
    assert "words of ann" not in on_disk(tmp_path)


@pytest.mark.parametrize("request_", [{"ids": ["1"]}, {"authors": ["ann"]}])
def test_a_name_on_two_platforms_changes_nothing_until_one_is_chosen(tmp_path, request_):
    store(tmp_path, [post("1", "ann"), post("1", "ann", "mastodon")])
    with pytest.raises(StreamError, match="--platform"):
        erase(tmp_path, **request_)
    assert len(visible(tmp_path)) == 2
    erase(tmp_path, platform="x", **request_)
    assert visible(tmp_path) == ["mastodon:1"]


def test_others_who_share_a_ruined_id_keep_their_posts(tmp_path):
    store(tmp_path, [post("1.37E+18", "ann", key="row:1"), post("7", "ann", key="a.example/7")])
    store(tmp_path, [post("7", "bob", key="b.example/7")])
    erase(tmp_path, authors=["ann"])
    store(tmp_path, [post("1.37E+18", "cy", key="row:2")])
    assert visible(tmp_path) == ["b.example/7", "row:2"]


def test_a_bluesky_handle_also_erases_posts_stored_under_its_did(tmp_path):
    rows = [("a/1", "ann.bsky.social"), ("a/2", "did:plc:a"), ("b/1", "did:plc:b")]
    store(tmp_path, [post(f"at://did:plc:{path}", author, "bluesky") for path, author in rows])
    erase(tmp_path, authors=["ann.bsky.social"])
    assert visible(tmp_path) == ["bluesky:at://did:plc:b/1"]
    assert "words of did:plc:a" not in on_disk(tmp_path)


def test_an_unknown_author_is_kept_out_only_when_the_platform_is_given(tmp_path):
    ResultTable.create(tmp_path)
    erase(tmp_path, authors=["ann"])
    erase(tmp_path, authors=["bob"], platform="x")
    store(tmp_path, [post("1", "ann"), post("2", "bob")])
    assert visible(tmp_path) == ["x:1"]


def test_a_link_to_a_profile_keeps_that_account_out_and_spares_a_namesake_elsewhere(tmp_path):
    store(tmp_path, [post("1", "ann", "reddit"), post("2", "bob", None)])
    erase(tmp_path, authors=["https://x.com/ann", "https://x.com/bob"])
    store(tmp_path, [post("3", "ann")])
    assert visible(tmp_path) == ["reddit:1"]


def test_an_uncommitted_file_is_reported_and_left_for_its_writer(tmp_path):
    store(tmp_path, [post("1", "ann")])
    [committed] = tmp_path.glob("kind=post/*/*.parquet")
    waiting = shutil.copy(committed, committed.with_stem(str(uuid.uuid4())))
    [remains] = forget(tmp_path, plan(tmp_path, [Request("1")], []))
    assert remains == str(waiting)
    assert list(tmp_path.glob("kind=post/*/*.parquet")) == [waiting]


def test_a_live_writer_loses_nothing_while_todays_posts_are_erased(tmp_path):
    store(tmp_path, [post("1", "ann"), post("2", "bob")])
    stop, outcomes = threading.Event(), []

    def write():
        table = ResultTable(tmp_path)
        while not stop.wait(0.02):
            at = len(outcomes)
            rows = [post(f"live{at}", "cy") | {"kind": "post"}]
            outcomes.append(table.commit({"lane": Span(at or None, at + 1, rows)}))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        wait_for(lambda: outcomes)
        erase(tmp_path, authors=["ann"])
        committed = len(outcomes)
        wait_for(lambda: len(outcomes) > committed)
    finally:
        stop.set()
        writer.join()
    assert not any(outcomes)
    assert visible(tmp_path) == sorted(["x:2", *(f"x:live{n}" for n in range(len(outcomes)))])
    assert "words of ann" not in on_disk(tmp_path)
