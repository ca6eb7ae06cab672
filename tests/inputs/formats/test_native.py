import json
from datetime import UTC, datetime

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.inputs.formats import parse_message, to_message
from deadpan.records import Deletion, Post, Rejected

NAMES = st.none() | st.text(max_size=8)
TIMES = st.none() | st.datetimes(datetime(1971, 1, 1), datetime(2026, 1, 1), timezones=st.just(UTC))
WORDS = st.lists(st.text(max_size=8), max_size=2).map(tuple)
COUNTS = st.none() | st.integers(-(2**63), 2**63 - 1)
KEYS = st.sampled_from(["id", "text", "deadpan", "key", "id_str", "data", "kind"]) | st.text(
    max_size=3
)
VALUES = st.recursive(
    COUNTS | st.booleans() | st.text(max_size=8) | st.floats(allow_nan=False, allow_infinity=False),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(KEYS, values, max_size=2),
    max_leaves=3,
)
COMMON = dict.fromkeys(("id", "key", "platform", "author"), NAMES) | {"created_at": TIMES}
POSTS = st.builds(
    Post,
    **COMMON,
    **dict.fromkeys(("url", "lang", "repost_of", "reply_to"), NAMES),
    **dict.fromkeys(("images", "hashtags", "mentions", "watches"), WORDS),
    text=st.text(),
    edited_at=TIMES,
    likes=COUNTS,
    reposts=COUNTS,
    extra=st.dictionaries(KEYS, VALUES, max_size=3),
).filter(lambda post: post.text or post.images)


def parse(**message):
    [item] = parse_message(json.dumps({"text": "hello"} | message).encode())
    return item


@pytest.mark.parametrize("items", [POSTS, st.builds(Deletion, **COMMON), st.builds(Rejected)])
@given(data=st.data())
def test_a_published_item_is_read_back_unchanged(items, data):
    item = data.draw(items)
    assert parse_message(to_message(item)) == [item]


def test_a_message_from_a_later_version_asks_for_an_upgrade():
    assert "upgrade deadpan" in parse(deadpan={"version": 2, "kind": "post"}).error


def test_other_keys_stay_the_users_even_when_a_platform_has_them_too():
    extra = {"data": [{"a": 1}], "event": "delete", "author_id": "9", "key": "k", "deadpan": 1}
    post = parse(id=7, **extra)
    assert (post.id, post.key, post.platform, post.extra) == ("7", "7", None, extra)


@pytest.mark.parametrize(
    ("post_id", "key"),
    [(None, None), (" ", None), (0, "0"), (7.0, "7"), (10**25, str(10**25)), (1.5e18, None)],
)
def test_only_an_exact_id_makes_a_key(post_id, key):
    assert parse(id=post_id).key == key


@pytest.mark.parametrize(
    "written",
    [
        *("2026-03-02T08:05:00.5Z", "2026-03-02 09:05+01:00", "2026/03/02 08:05", "20260302080500"),
        *(1772438700, 1772438700_000, "1772438700.25", 1772438700_000_000_000),
        *("Mon, 02 Mar 2026 03:05:00 EST", "March 2nd, 2026 at 8:05 a.m.", "02-Mar-26 08:05AM"),
        *("Mon Mar 02 2026 09:05:00 GMT+0100 (CET)", "2026-03-02 08:05:00 UTC"),
    ],
)
def test_unambiguous_times_are_understood(written):
    assert parse(created_at=written).created_at == datetime(2026, 3, 2, 8, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ({"text": 5}, "text: expected a string, not 5"),
        ({"text": " "}, "neither text nor a picture"),
        ({"images": [7]}, "images: expected URLs"),
        ({"id": True}, "id: expected a string or a whole number, not true"),
        ({"author": ["ada"]}, "author: expected"),
        ({"lang": 1}, "lang: expected a string"),
        ({"created_at": "soon"}, "created_at: 'soon' is not a time"),
        ({"created_at": "2026-02-30"}, "is not a time"),
        ({"created_at": 1e300}, "is not a time"),
        ({"created_at": "03/04/2026"}, "could be day/month or month/day"),
    ],
)
def test_a_bad_field_is_named(message, error):
    assert error in parse(**message).error


def test_awkward_values_are_made_storable():
    deep = json.loads("[" * 400 + "]" * 400)
    nan = float("nan")
    post = parse(text="a\ud83d", author=nan, images="p.png", big=2**70, nan=nan, deep=deep)
    assert (post.text, post.author, post.images) == ("a\ufffd", None, ("p.png",))
    stored = orjson.loads(orjson.dumps(post.extra))
    assert (stored["big"], stored["nan"]) == (str(2**70), None)
    assert parse_message(to_message(post)) == [post]


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b'{"text": "a', "cut short"),
        (b"hello", "not valid JSON"),
        (b"12", "expected a JSON object"),
        (b"[" * 5000 + b"]" * 5000, "nested deeper"),
    ],
    ids=["cut", "prose", "number", "deep"],
)
def test_what_is_no_message_is_rejected_whole(data, error):
    [rejected] = parse_message(data)
    assert error in rejected.error
    assert rejected.raw == data


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16", "koi8_r"])
def test_a_message_that_is_not_utf8_is_rejected(encoding):
    data = '{"text": "Опять опоздал"}'.encode(encoding)
    [rejected] = parse_message(data)
    assert ("not UTF-8" in rejected.error, rejected.raw) == (True, data)
    assert parse_message(data.decode(encoding).encode("utf-8-sig"))[0].text == "Опять опоздал"


@pytest.mark.parametrize("details", [{}, {"deadpan": {"version": 1, "kind": "post"}}])
@pytest.mark.parametrize(
    "time", ["9999-12-31T23:59:59Z", "0001-01-01T00:00+09:00", "1776-07-04", -(10**10)]
)
def test_an_impossible_time_is_no_time_and_is_kept_in_extra(time, details):
    post = parse(created_at=time, **details)
    assert (post.created_at, post.extra) == (None, {"created_at": time})


def test_versions_that_bring_no_key_are_one_post():
    details = {"version": 1, "kind": "post", "edited_at": "2026-03-02T08:00:00Z"}
    edit = parse(id="7", platform="shop", deadpan=details)
    assert edit.key == parse(id="7", platform="shop").key == "shop:7"
    assert edit.edited_at == datetime(2026, 3, 2, 8, tzinfo=UTC)
    assert parse(id="1500000000000010000", platform="x", deadpan=details).key is None


def test_a_message_may_bring_its_parent_and_a_warning():
    post = parse(reply_to="6", reply_to_text="Delayed again", sensitive=True)
    assert (post.reply_to, post.reply_to_text, post.sensitive) == ("6", "Delayed again", True)
    assert "reply_to_text" not in post.extra


def test_what_the_last_release_published_is_read_and_published_alike(released):
    for line in (released / "published.jsonl").read_bytes().splitlines():
        [item], before = parse_message(line), json.loads(line)
        after = json.loads(to_message(item))
        assert after["deadpan"].items() >= before.pop("deadpan").items()
        assert after.items() >= before.items()


@pytest.mark.parametrize(
    ("text", "hashtags", "mentions"),
    [
        ("#Fun #fun #1 a#b https://a.example/?x=#top #हिन्दी", ("fun", "हिन्दी"), ()),
        ("so fun ! # monday , we are # 1", ("monday",), ()),
        ("Press the # key, please.", (), ()),
        (
            "@Ada, @bo.sky.example. @cy@toot.example me@mail.example",
            (),
            ("ada", "bo.sky.example", "cy@toot.example"),
        ),
    ],
)
def test_hashtags_and_mentions_come_from_the_text(text, hashtags, mentions):
    post = parse(text=text)
    assert (post.hashtags, post.mentions) == (hashtags, mentions)
