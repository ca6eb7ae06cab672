import copy
import json
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from deadpan.inputs.formats import Context, parse_message, to_message
from deadpan.records import Deletion, Rejected
from deadpan.store.schema import SCHEMA, Origin, to_row

TIME = "2026-03-02T08:00:00Z"
DID = "did:plc:ada"
LINK = {"url": "https://t.co/a", "expanded_url": "https://shop.example/?a=1&copy=2"}
PHOTO = {"url": "https://t.co/ab", "media_url_https": "https://pbs.example/1.jpg"}
V1 = {
    "id_str": "11",
    "created_at": "Mon Mar 02 08:00:00 +0000 2026",
    "full_text": "@Bo.Lovely &amp;amp; https://t.co/a #Late https://t.co/ab",
    "user": {"screen_name": "ada"},
    "lang": "qme",
    "favorite_count": "3",
    "in_reply_to_status_id_str": "10",
    "entities": {"urls": [LINK], "media": [PHOTO]},
}
V2 = {
    "data": [
        {
            "id": "12",
            "text": "RT cut",
            "author_id": "1",
            "referenced_tweets": [{"type": "retweeted", "id": "11"}],
        }
    ],
    "includes": {
        "users": [{"id": "1", "username": "ada"}],
        "tweets": [
            {"id": "11", "text": "whole https://t.co/m", "attachments": {"media_keys": ["k"]}}
        ],
        "media": [{"media_key": "k", "type": "photo", "url": "https://pbs.example/1.jpg"}],
    },
}
WEB = {"source_platform": "x.com", "data": {"rest_id": "11", "legacy": V1}}
RECORD = {
    "text": "é see this",
    "createdAt": TIME,
    "langs": ["en-GB"],
    "facets": [
        {"index": {"byteStart": 7, "byteEnd": 11}, "features": [{"uri": "https://a.example"}]}
    ],
    "embed": {"images": [{"image": {"cid": "old"}}]},
}
COMMIT = {"operation": "update", "collection": "app.bsky.feed.post", "rkey": "1", "record": RECORD}
JETSTREAM = {"did": DID, "time_us": 1772438400_000_001, "kind": "commit", "commit": COMMIT}
VIEW = {
    "uri": f"at://{DID}/app.bsky.feed.post/1",
    "author": {"handle": "ada.example"},
    "record": RECORD,
}
STATUS = {
    "id": 5,
    "uri": "https://toot.example/users/ada/statuses/5",
    "created_at": TIME,
    "visibility": "public",
    "account": {"acct": "ada"},
    "content": '<p>@bo 1 < 2<br>&lt;b&gt;</p>\n<ul><li>a</li><li title="x>y">b</li></ul>',
    "mentions": [{"acct": "Bo@far.example"}],
    "media_attachments": [
        {"type": "video", "url": "https://v.example/1", "preview_url": "https://v.example/1"}
    ],
}
NOTE = {
    "id": STATUS["uri"],
    "attributedTo": "https://toot.example/users/ada",
    "to": ["as:Public"],
    "contentMap": {"de": "<p>Toll</p>"},
    "attachment": [{"mediaType": "image/png", "url": "/storage/media_attachments/1.png"}],
}
CREATE = {"type": "Create", "object": NOTE}


def parse(record, context=None):
    return parse_message(json.dumps(record).encode(), context)


@pytest.mark.parametrize("record", [V1, WEB, {"statuses": [V1]}, {"tweet": V1}])
def test_a_tweet_fills_every_field(record):
    [post] = parse(record)
    assert post.text == "@Bo.Lovely &amp; https://shop.example/?a=1&copy=2 #Late"
    assert (post.key, post.url, post.author) == ("x:11", "https://x.com/ada/status/11", "ada")
    assert (post.hashtags, post.mentions, post.lang) == (("late",), ("bo",), None)
    assert (post.reply_to, post.likes, len(post.images)) == ("10", 3, 1)


@pytest.mark.parametrize(
    ("number", "is_exact"),
    [(2**60 + 1, True), (2**60 + 256, False), (1152921504606847000, False), (1.2e18, False)],
)
def test_a_numeric_tweet_id_that_may_be_rounded_makes_no_key(number, is_exact):
    [post] = parse(V1 | {"id_str": None, "id": number})
    assert (post.key is not None) == is_exact


def test_a_retweet_takes_its_original_if_that_was_included():
    [post] = parse(V2)
    assert (post.id, post.repost_of, post.text, len(post.images)) == ("12", "11", "whole", 1)
    [post] = parse({"data": V2["data"]})
    assert (post.repost_of, post.text) == ("11", "RT cut")


def test_an_edited_tweet_has_the_key_of_its_first_version():
    tweet = {"text": "a", "created_at": TIME, "edit_history_tweet_ids": ["1", "2"]}
    first, edit = parse([tweet | {"id": "1"}, tweet | {"id": "2"}])
    assert (first.key, first.edited_at) == ("x:1", None)
    assert (edit.id, edit.key, edit.edited_at) == ("2", "x:1", edit.created_at)


def test_one_bad_tweet_does_not_cost_its_page():
    first, bad = parse(V2 | {"data": [*V2["data"], {"id": "13"}]})
    assert (first.id, bad.raw) == ("12", b'{"id":"13"}')


def test_a_bluesky_edit_has_its_time_and_keeps_the_words_of_a_link():
    [post] = parse(JETSTREAM)
    assert (post.text, post.lang) == ("é see this https://a.example", "en-gb")
    assert post.edited_at == datetime(2026, 3, 2, 8, 0, 0, 1, UTC)
    assert post.url == f"https://bsky.app/profile/{DID}/post/1"
    assert post.images == (f"https://cdn.bsky.app/img/feed_fullsize/plain/{DID}/old@jpeg",)
    assert post.key == parse({"posts": [VIEW]})[0].key


def test_a_facet_that_splits_a_character_is_ignored():
    facet = RECORD["facets"][0] | {"index": {"byteStart": 1, "byteEnd": 4}}
    assert parse(VIEW | {"record": RECORD | {"facets": [facet]}})[0].text == "é see this"


def test_a_bluesky_repost_without_a_uri_does_not_take_its_originals_key():
    reason = {"$type": "app.bsky.feed.defs#reasonRepost", "by": {"handle": "bo.example"}}
    [post] = parse({"feed": [{"post": VIEW, "reason": reason}]})
    assert (post.key, post.repost_of, post.author) == (None, VIEW["uri"], "bo.example")


@pytest.mark.parametrize(
    ("status", "is_gone"), [("deleted", True), ("takendown", False), ("deactivated", False)]
)
def test_only_an_account_that_is_gone_for_good_is_a_deletion(status, is_gone):
    event = {"did": DID, "kind": "account", "account": {"active": False, "status": status}}
    deletion = Deletion(platform="bluesky", key=f"bluesky:account:{DID}", author=DID)
    assert parse(event) == [deletion] * is_gone


def test_a_status_from_an_imitation_server_is_plain_text():
    [post] = parse({"event": "update", "payload": STATUS})
    assert (post.id, post.key) == ("5", f"mastodon:{STATUS['uri']}")
    assert (post.text, post.images) == ("@bo 1 < 2\n<b>\n\na\nb", ())
    assert "bo@far.example" in post.mentions


def test_an_exported_note_has_the_key_of_its_status():
    [post] = parse(CREATE)
    assert (post.key, post.author, post.lang) == (parse(STATUS)[0].key, "ada@toot.example", "de")
    assert (post.text, post.images) == ("Toll", ("media_attachments/1.png",))


def test_a_mastodon_deletion_has_an_id_but_no_key():
    event = {"event": "delete", "payload": "112390000000000001"}
    assert parse(event) == [Deletion(platform="mastodon", id="112390000000000001")]


@pytest.mark.parametrize(
    "record",
    [
        STATUS | {"visibility": "direct"},
        STATUS | {"visibility": "private"},
        CREATE | {"object": NOTE | {"to": ["https://toot.example/users/ada/followers"]}},
        {"direct_message": {"text": "psst"}},
    ],
)
def test_private_messages_are_counted_and_never_read(record):
    context = Context()
    assert (parse(record, context), context.skipped) == ([], {"private messages": 1})


@pytest.mark.parametrize(
    "record",
    [
        {"limit": {"track": 1}},
        {"errors": [{"title": "gone"}]},
        {"meta": {"result_count": 0}},
        {"feed": [], "cursor": "1"},
        {"event": "notification", "payload": "{}"},
        {"$type": "error", "error": "ConsumerTooSlow"},
    ],
)
def test_notices_give_nothing(record):
    assert parse(record) == []


def test_a_message_may_hold_several_lines_or_a_server_sent_event():
    lines = f"{json.dumps(V1)}\r\n{json.dumps(STATUS)}\r\n".encode()
    assert parse_message(lines) == parse(V1) + parse(STATUS)
    assert parse_message(f"event: update\ndata: {json.dumps(STATUS)}\n\n".encode()) == parse(STATUS)


def with_one_wrong_value(record, wrong):
    for key in record if isinstance(record, dict) else range(len(record)):
        nested = isinstance(record[key], dict | list)
        for value in [wrong, *(with_one_wrong_value(record[key], wrong) if nested else [])]:
            changed = copy.copy(record)
            changed[key] = value
            yield changed


@pytest.mark.parametrize("record", [V1, V2, WEB, JETSTREAM, VIEW, STATUS, CREATE])
def test_a_wrong_value_in_any_field_still_gives_rows_that_can_be_stored(record):
    items = [
        item
        for wrong in (None, True, -1, 10**30, float("nan"), "", "\ud83d", [[]], {"a": None})
        for changed in with_one_wrong_value(record, wrong)
        for item in parse(changed)
    ]
    assert not [i.error for i in items if isinstance(i, Rejected) and "unexpected" in i.error]
    assert all(parse_message(to_message(item)) == [item] for item in items)
    rows = [to_row(item, Origin("test", 0, 0, 0, "key")) for item in items]
    assert len(pa.Table.from_pylist(rows, SCHEMA)) == len(items) > 0


def test_both_spellings_of_xs_responses_read_alike():
    page = {
        "data": [
            {
                "id": "3",
                "text": "RT @bo: Lo…",
                "referenced_tweets": [{"type": "retweeted", "id": "1"}],
            },
            {
                "id": "4",
                "text": "Edited",
                "edit_history_tweet_ids": ["2", "4"],
                "public_metrics": {"retweet_count": 5},
                "referenced_tweets": [{"type": "replied_to", "id": "1"}],
                "possibly_sensitive": True,
            },
        ],
        "includes": {"tweets": [{"id": "1", "text": "Lo…", "note_tweet": {"text": "Long"}}]},
    }
    repost, edit = parse(page)
    assert (repost.text, repost.repost_of, repost.reply_to_text) == ("Long", "1", None)
    assert (edit.key, edit.reposts, edit.reply_to_text, edit.sensitive) == ("x:2", 5, "Long", True)
    assert parse(json.loads(json.dumps(page).replace("tweet", "post"))) == [repost, edit]


def test_a_quoted_post_is_context():
    tweet = {"id_str": "2", "text": "Sure", "quoted_status": {"id_str": "1", "text": "A &amp; B"}}
    quoted = {"id": "1", "content": "<p>A &amp; B</p>"}
    status = STATUS | {"quote": {"state": "accepted", "quoted_status": quoted}}
    record = {"text": "Sure", "embed": {"record": {"uri": "1"}}}
    view = VIEW | {"record": record, "embed": {"record": {"uri": "1", "value": {"text": "A & B"}}}}
    for [post] in map(parse, (tweet, status, view)):
        assert (post.reply_to_text, post.quote_of, post.reply_to) == ("A & B", "1", None)
    [post] = parse(STATUS | {"quote": {"quoted_status": quoted | {"visibility": "private"}}})
    assert post.reply_to_text is None


def test_a_feeds_parent_is_context():
    [post] = parse({"post": VIEW, "reply": {"parent": {"record": {"text": "Late again"}}}})
    assert post.reply_to_text == "Late again"


@pytest.mark.parametrize(
    "record",
    [
        {
            "id_str": "2",
            "text": "RT",
            "retweeted_status": {"text": "a", "possibly_sensitive": True},
        },
        STATUS | {"sensitive": True},
        VIEW | {"labels": [{"val": "porn"}]},
        VIEW | {"record": {"text": "a", "labels": {"values": [{"val": "graphic-media"}]}}},
        {"id": "a", "title": "a", "author": "ada", "over_18": True},
    ],
)
def test_a_platforms_warning_is_kept(record):
    assert [post.sensitive for post in parse(record)] == [True]


def test_a_clients_impossible_time_is_kept_in_extra():
    [post] = parse(VIEW | {"record": {"text": "a", "createdAt": "1776-07-04T00:00:00Z"}})
    assert (post.created_at, post.extra) == (None, {"created_at": "1776-07-04T00:00:00Z"})


def test_a_tap_event_is_a_commit():
    commit = {"did": DID, "collection": "app.bsky.feed.post", "rkey": "3k", "action": "create"}
    [post] = parse({"id": 1, "type": "record", "record": commit | {"record": {"text": "a"}}})
    [gone] = parse({"id": 2, "type": "record", "record": commit | {"action": "delete"}})
    assert (post.text, type(gone), gone.key) == ("a", Deletion, post.key)
