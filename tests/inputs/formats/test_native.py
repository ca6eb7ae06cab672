import json
from datetime import UTC, datetime

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.inputs.formats import parse_message, to_message
from deadpan.records import Deletion, Post, Rejected

NAMES = st.none() | st.text(max_size=8)
TIMES = st.none() | st.datetimes(timezones=st.just(UTC))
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
        ({"text": ["a"]}, "text: expected a string, not a list"),
        ({"text": " "}, "neither text nor a picture"),
        ({"images": [{"url": "a"}]}, "images: expected URLs"),
        ({"id": True}, "id: expected a string or a whole number, not true"),
        ({"author": {"name": "ada"}}, "author: expected"),
        ({"lang": 1}, "lang: expected a string"),
        ({"created_at": "soon"}, "created_at: 'soon' is not a time"),
        ({"created_at": "2026-02-30"}, "is not a time"),
        ({"created_at": "0001-01-01T00:00+09:00"}, "is not a time"),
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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_message_in_another_encoding_reads_the_same(encoding):
    assert parse_message('{"text": "café"}'.encode(encoding))[0].text == "café"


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
