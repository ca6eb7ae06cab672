"""Posts within whatever a pipeline or a database has put around them."""

import base64
import csv
import io
import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.inputs import InputSettings, MessageReader
from deadpan.records import Deletion, Post, Rejected
from tests.inputs.producers import TIME, UNIX, lines

POST = {"id": "7", "text": "Oh joy", "author": "ada", "created_at": TIME}
RENAMED = {"ID": 7, "body": "Oh joy", "user_name": "ada", "posted": UNIX}
TWEET = {"id_str": "7", "text": "Oh joy", "user": {"screen_name": "ada"}, "created_at": TIME}
OUTER = {"id": "event-1", "time": "2025-01-01T00:00:00Z"}


def encoded(value):
    return base64.b64encode(json.dumps(value).encode()).decode()


ENVELOPES = [
    json.dumps,
    repr,
    lambda inner: [inner],
    lambda inner: {"schema": {"type": "struct"}, "payload": inner},
    lambda inner: {"op": "u", "before": POST | {"text": "Old"}, "after": inner, "ts_ms": 1},
    lambda inner: OUTER | {"specversion": "1.0", "data_base64": encoded(inner)},
    lambda inner: OUTER | {"host": {"name": "web"}, "message": json.dumps(inner)},
    lambda inner: OUTER | {"whatever": inner},
    lambda inner: OUTER | {"raw_json": json.dumps(inner)},
    lambda inner: {"status": 200, "message": "OK", "data": inner},
    lambda inner: {"Records": [OUTER | {"kinesis": {"data": encoded(inner)}}]},
    lambda inner: {"hits": {"total": 1, "hits": [{"_id": "x", "_source": inner}]}},
    lambda inner: {"old_val": POST | {"text": "Old"}, "new_val": inner},
    lambda inner: {"event": "review.created", "payload": inner},
    lambda inner: {"event": "update", "data": [inner]} | OUTER,
    lambda inner: {"eventType": "INSERT", "new": inner, "old": {}, "errors": None},
    lambda inner: {"topic": "t", "key": "1", "timestamp": UNIX + 9, "value": inner},
]


def read_message(value, key=None, topic=""):
    data = None if value is None else json.dumps(value).encode()
    return MessageReader(InputSettings()).read(data, key, topic)


def assert_is_the_post(items):
    assert [(i.id, i.text, i.author, i.created_at) for i in items] == [
        ("7", "Oh joy", "ada", datetime.fromisoformat(TIME))
    ]


@pytest.mark.parametrize("post", [POST, RENAMED, TWEET])
def test_envelopes_come_off_in_any_nesting(post):
    for outer in ENVELOPES:
        for inner in ENVELOPES:
            items = read_message(message := outer(inner(post)))
            assert [type(item) for item in items] == [Post], (message, items)
            assert_is_the_post(items)


@pytest.mark.parametrize("key", ["data", "payload", "review"])
def test_an_envelopes_id_and_time_are_never_the_posts(key):
    [post] = read_message(OUTER | {key: {"text": "Oh joy", "author": "ada"}})
    assert (post.id, post.created_at) == (None, None)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda value: {"string": value},
        lambda value: {"S": value},
        lambda value: {"stringValue": value},
        lambda value: {"$date": {"$numberLong": f"{UNIX}000"}} if value == TIME else value,
    ],
)
def test_typed_values_are_unwrapped(wrap):
    typed = {key: wrap(value) for key, value in POST.items()}
    assert_is_the_post(read_message(typed))
    assert_is_the_post(read_message({"op": "c", "after": {"shop.posts.Value": typed}}))


@pytest.mark.parametrize(
    "event",
    [
        {"op": "d", "before": {"id": 7, "text": None}, "after": None, "source": {"table": "t"}},
        {"schema": {}, "payload": {"op": "d", "before": json.dumps(POST), "after": None}},
        {"op_type": "D", "table": "T", "before": RENAMED},
        {"type": "DELETE", "data": [POST], "old": None, "id": 99},
        {"type": "DELETE", "record": None, "old_record": {"id": 7}},
        {"operationType": "delete", "_id": {"_data": "82"}, "documentKey": {"_id": {"$oid": "7"}}},
        {"eventName": "REMOVE", "eventID": "1", "dynamodb": {"Keys": {"id": {"S": "7"}}}},
        {"data": POST, "metadata": {"operation": "delete"}},
        {"after": None, "key": {"id": 7}, "op": "d"},
        OUTER | {"type": "com.example.comment.deleted", "data": {"id": 7}},
        {"event": "delete", "post": POST},
        POST | {"__op": "d"},
        {"mz_timestamp": UNIX, "mz_state": "delete", "id": 7, "text": None},
        POST | {"is_deleted": 1},
        POST | {"__deleted": {"string": "true"}},
        RENAMED | {"_ab_cdc_deleted_at": TIME},
        TWEET | {"deleted": True},
        {"after": None, "before": POST, "key": [7]},
        {"old_val": POST, "new_val": None},
        {"eventType": "DELETE", "new": {}, "old": {"id": 7}, "errors": None},
        {"event": "review.deleted", "data": {"id": 7}},
        POST | {"_hoodie_is_deleted": True},
        POST | {"__debezium_op": "d"},
        POST | {"deleted_on": "01/04/2024"},
        {"action": "D", "data": POST},
        {"event": "entry.delete", "entry": POST},
        {"current": {}, "previous": POST},
        {"operation": "delete", "key": {"id": 7}, "payload": {"before": None, "after": None}},
        {"op": "d", "before": {"Value": {"id": 7}}},
        {"event": "comment.deleted", "comment": RENAMED, "post": POST | {"id": 6}},
        POST | {"type": "DELETE"},
        RENAMED | {"action": "delete"},
        RENAMED | {"DEL_FLAG": "Y"},
        RENAMED | {"A_ENTTYP": "DL"},
        RENAMED | {"__$operation": 1},
        {"topic": "t", "offset": 2, "key": '{"id": 7}', "payload": None},
        OUTER | {"event": {"op": "DELETE", "data": {"old": POST, "new": None}}},
        {"mod_type": "DELETE", "mods": [{"keys": {"id": 7}, "old_values": {"body": "Oh joy"}}]},
        {"op": "d", "before": {"id": {"value": 7, "set": True}}},
        {"op": "d", "before": {"post_id": 3, "id": 7, "body": ""}},
        {"op": "d", "before": {"post_id": 3, "comment_id": 7}},
        {"op": "d", "before": {"REVIEW_NO": 7}},
    ],
)
def test_a_change_event_that_deletes_is_a_deletion(event):
    assert [(type(item), item.id) for item in read_message(event)] == [(Deletion, "7")]


@pytest.mark.parametrize(
    "event",
    [
        POST | {"deleted": False, "deleted_at": None, "op": "u"},
        POST | {"action": "delete", "type": "D"},
        {"type": "com.example.like.deleted", "data": {"id": 7}},
        {"old_val": POST, "new_val": POST},
        *(POST | {"deleted_at": never} for never in (0, "1970-01-01 00:00:00", "31/12/9999")),
        POST | {"parent_is_deleted": True, "user_deleted": True},
        POST | {"after": None, "before": {"id": 6}},
        {"op": "d", "before": {"row": 8, "quoted": POST}},
    ],
)
def test_other_events_delete_nothing(event):
    assert Deletion not in map(type, read_message(event))


@pytest.mark.parametrize(
    "event",
    [
        {"isDdl": True, "sql": "ALTER TABLE reviews ADD stars int", "data": None},
        {"type": "STATE", "value": {"bookmarks": {}}},
        {"op": "u", "after": POST | {"text": "__debezium_unavailable_value"}},
    ],
)
def test_what_a_database_says_of_itself_is_skipped(event):
    assert read_message(event) == []


@pytest.mark.parametrize(
    "message",
    [
        {"status": 200, "message": "OK", "reviews": [RENAMED]},
        {"meta": {"status": 200, "msg": "OK"}, "response": {"posts": [RENAMED]}},
        {"event": "update", "data": RENAMED},
        {"action": "C", "data": RENAMED},
        {"user": "loader", "message": "new post", "time": UNIX + 9, "payload": RENAMED},
        {"op": "c", "fields": [{"name": name, "value": value} for name, value in POST.items()]},
        {"type": "Question", "id": 7, "content": "Oh joy", "user": "ada", "time": UNIX},
    ],
)
def test_what_only_resembles_a_post_or_a_platforms_event_hides_nothing(message):
    assert_is_the_post(read_message(message))


@pytest.mark.parametrize(
    "event",
    [
        *(POST | {name: -1} for name in ("mz_diff", "_sign", "__weight", "_tp_delta")),
        POST | {"mz_diff": "-2"},
        TWEET | {"time": 4, "diff": -1.0},
        {"data": POST, "diff": -1},
        {"data": POST, "time": 4, "diff": -1},
        {"weight": -1, "data": POST},
        {"delete": POST},
    ],
)
def test_a_retracted_row_is_neither_a_post_nor_a_deletion(read, event):
    reading = read(lines(event, POST | {"text": "New", "diff": 1}))
    assert [item.text for item in reading.items] == ["New"]
    assert reading.archives.skipped["retracted rows"] == 1
    assert "send it as upserts" in reading.notes


@pytest.mark.parametrize(
    ("header", "old", "new"),
    [("time,diff", "4,-1", "4,1"), ("mz_diff", -1.0, 1.0), ("op", "UpdateDelete", "UpdateInsert")],
)
def test_a_table_of_changes_leaves_out_an_updates_old_row(read, header, old, new):
    reading = read(f"id,text,{header}\n1,new,{new}\n1,old,{old}\n")
    assert [item.text for item in reading.items] == ["new"]


@pytest.mark.parametrize(
    "event",
    [POST | {"_sign": -1, "is_deleted": 1}, {"diff": -1, "op": "d", "before": POST}],
)
def test_a_retraction_that_says_it_is_a_deletion_deletes(read, event):
    [deletion] = read(lines(event)).items
    assert (type(deletion), deletion.id) == (Deletion, "7")


@pytest.mark.parametrize("name", ["sign", "weight", "delta", "diff", "Diff"])
@pytest.mark.parametrize("number", [-1, -0.5])
def test_a_posts_own_negative_number_retracts_nothing(read, name, number):
    assert_is_the_post(read_message(POST | {name: number}))
    reading = read(f"id,text,time,{name}\n1,Oh joy,2024-05-01 10:00,{number}\n")
    assert [item.text for item in reading.items] == ["Oh joy"]


@pytest.mark.parametrize("rounded", [1.2e18, "1.2e+18"])
def test_no_platforms_post_is_named_by_an_id_that_has_lost_digits(read, rounded):
    v1 = TWEET | {"id_str": rounded, "in_reply_to_status_id": rounded}
    v2 = {"id": rounded, "text": "Oh joy", "author_id": "3"}
    deletions = [{"delete": {"status": {"id": rounded}}}, v1 | {"deleted": True}]
    reading = read(lines(v1, v2, *deletions, {"data": {"delete": {"tweet": {"id": rounded}}}}))
    assert [(post.platform, post.id, post.key, post.reply_to) for post in reading.posts] == [
        ("x", "1.2e+18", None, None)
    ] * 2
    assert ["lost digits" in error for error in reading.errors] == [True] * 3
    assert "lost digits" in reading.notes


def test_a_tombstone_deletes_only_if_its_key_names_an_id():
    assert read_message(None, b'{"schema": {}, "payload": {"id": 7}}') == [
        Deletion(id="7", key="7")
    ]
    assert (
        read_message(None, b"7") == read_message(None, b'{"user": 7}') == read_message(None) == []
    )


@pytest.mark.parametrize("key", ["text", "body", "message"])
def test_json_that_an_author_wrote_stays_text(key):
    text = json.dumps({"op": "d", "before": {"id": 1}})
    assert [post.text for post in read_message({"id": 7, "user": "eve", key: text})] == [text]


def test_topics_that_each_count_from_one_stay_apart():
    [a], [b] = (read_message(POST, topic=name) for name in "ab")
    [gone] = read_message({"op": "d", "before": {"id": 7}}, topic="a")
    assert gone.key == a.key != b.key


def test_a_table_may_hold_its_posts_as_json_in_a_cell(read):
    text = io.StringIO()
    csv.writer(text).writerows([["offset", "timestamp", "value"], [1, UNIX + 9, json.dumps(TWEET)]])
    assert_is_the_post(read(text.getvalue()).items)


@pytest.mark.parametrize("header", ["Op,id,text\n", ""])
def test_a_table_of_changes_has_deletions(read, header):
    items = read(f"{header}I,1,a\nD,1,a\n", columns=[] if header else ["id=2", "text=3"]).items
    assert [(type(item), item.key) for item in items] == [
        (Post, items[0].key),
        (Deletion, items[0].key),
    ]


def test_naming_the_wrapping_as_the_text_still_unwraps_it(read):
    assert_is_the_post(read(lines({"message": json.dumps(POST)}), columns=["text=message"]).items)


@pytest.mark.parametrize(
    "table",
    [
        {key: {"0": value} for key, value in POST.items()},
        {"columns": [*POST], "index": [0], "data": [[*POST.values()]]},
    ],
)
def test_a_table_that_pandas_wrote_as_one_object_is_read(table):
    assert_is_the_post(read_message(table))


def test_a_table_of_lists_is_not_one_post():
    assert [post.text for post in read_message({"n": [1, 2], "text": ["a", "b"]})] == ["a", "b"]


def test_a_deleted_row_with_no_id_is_no_post(read):
    reading = read("text,is_deleted\na,0\nb,1\n")
    assert (reading.texts, reading.archives.skipped["deleted rows"]) == (["a"], 1)


def test_wrapping_past_the_limit_is_rejected():
    message = POST
    for _ in range(25):
        message = {"payload": message}
    assert "limit of 24 layers" in read_message(message)[0].error
    assert_is_the_post(read_message(message["payload"]))


KEYS = st.sampled_from(
    [*POST, *RENAMED, "data", "op", "messages", "images", "title", "url", "type"]
)
LEAVES = st.sampled_from(
    [None, True, 0, 7.5, "", "d", "a b c", TIME, '{"text": 1}', "{'a'", "eyJ9"]
)


@given(
    st.recursive(LEAVES, lambda v: st.lists(v, max_size=2) | st.dictionaries(KEYS, v, max_size=4))
)
def test_no_shape_is_unforeseen(message):
    errors = [item.error for item in read_message(message) if isinstance(item, Rejected)]
    assert not [error for error in errors if "unexpected content" in error]
