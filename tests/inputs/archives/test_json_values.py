import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.errors import StreamError
from deadpan.inputs.archives.json_values import JsonScanner
from deadpan.inputs.archives.streams import Stream
from deadpan.inputs.formats import Context
from deadpan.inputs.formats.limits import MAX_RECORD_BYTES
from tests.inputs.archives.reading import lines

TRICKY_TEXT = st.text('{}[]",:\\\n aé🙃')
OBJECTS = st.dictionaries(
    TRICKY_TEXT,
    st.recursive(
        TRICKY_TEXT | st.integers(),
        lambda v: st.lists(v) | st.dictionaries(TRICKY_TEXT, v),
        max_leaves=4,
    ),
    max_size=3,
)
LAYOUTS = [
    lambda values: "\r\n".join(map(json.dumps, values)),
    lambda values: "".join(map(json.dumps, values)),
    lambda values: "\n".join(json.dumps(value, indent=2) for value in values),
    lambda values: json.dumps(values, ensure_ascii=False),
    lambda values: json.dumps(values, indent=0),
    lambda values: json.dumps([values[:1], values[1:]], indent="\t"),
]


def json_records(text):
    file = io.StringIO(text) if isinstance(text, str) else text
    return JsonScanner(file, Context(), lambda damage: None).records()


@given(st.lists(OBJECTS, max_size=4))
def test_any_layout_gives_the_same_records(values):
    for layout in LAYOUTS:
        assert [json.loads(record.raw) for record in json_records(layout(values))] == values


def test_a_value_may_end_anywhere_in_what_was_read():
    values = [{"text": "é" * size, "n": [-1.5e-7, True, None]} for size in range(16_320, 16_385)]
    for layout in LAYOUTS:
        assert [json.loads(record.raw) for record in json_records(layout(values))] == values


@given(st.text('{}[]",:\\\n a1', max_size=60))
def test_noise_is_finished_and_numbered_in_order(noise):
    offsets = [record.offset for record in json_records(noise)]
    assert offsets == sorted(offsets)


def test_a_line_cut_anywhere_costs_only_itself():
    whole = b'{"id": 1, "tags": [{"a": "\\"}"}, 2], "text": "x"}'
    for end in range(1, len(whole)):
        data = lines("before") + whole[:end] + b"\n" + lines("after", "last")
        found = [(record.offset, record.raw) for record in json_records(data.decode())]
        assert found[1:3] == [
            (2, whole[:end].rstrip().removesuffix(b",")),
            (3, b'{"text": "after"}'),
        ]
        assert len(found) == 4


def test_a_broken_element_of_a_pretty_array_costs_only_itself(read):
    text = json.dumps([{"text": word, "more": [{"a": 1}]} for word in "abc"], indent=2)
    reading = read(text.replace('"b"', '"b'))
    assert (reading.texts, len(reading.errors)) == (["a", "c"], 1)


def test_json_edited_by_hand_reads_like_a_clean_file(read):
    reading = read('// mine\n```json\n[\n {\n  "text": "a, ]",\n },\n]\n```\n')
    assert (reading.texts, reading.errors) == (["a, ]"], [])


def test_offsets_are_line_numbers_and_leading_junk_is_rejected(read):
    reading = read(b"[INFO] connected\nretrying\n\n" + lines("a") + b"\n" + lines("b"))
    assert [record.offset for record in reading.records] == [1, 2, 4, 6]
    assert (reading.texts, len(reading.errors)) == (["a", "b"], 2)


@pytest.mark.parametrize("key", ["posts", "data", "orderedItems"])
def test_a_large_wrapper_is_streamed(key):
    consumed = 0

    def chunks():
        nonlocal consumed
        yield b'{"meta": {"n": [1]}, "%s": [' % key.encode()
        while True:
            consumed += 1
            yield b'{"text": "fine"},' * 4000

    endless = chunks()
    text = io.TextIOWrapper(Stream(lambda size: next(endless)))
    assert next(json_records(text)).raw == b'{"text": "fine"}'
    assert consumed < 20


def test_reading_goes_on_after_a_large_wrapper(read):
    wrapper = {"response": {"results": [{"text": "x" * 1000}] * 400, "users": ["u"] * 2000}}
    reading = read(json.dumps(wrapper).encode() + b"\n" + lines("after"))
    assert (len(reading.texts), reading.texts[-1], reading.errors) == (401, "after", [])
    assert "not its other keys" in reading.notes


def test_a_large_page_of_tweets_keeps_its_includes(read):
    tweets = [{"id": str(n), "author_id": "7", "text": "x" * 1000} for n in range(400)]
    page = {"data": tweets, "includes": {"users": [{"id": "7", "username": "ada"}]}}
    assert [post.author for post in read(json.dumps(page)).posts] == ["ada"] * 400


@pytest.mark.parametrize("start", ["[", '{"posts": ['])
@pytest.mark.parametrize("end", [",", ', {"te'])
def test_a_list_that_is_cut_short_keeps_its_whole_posts_and_says_so(read, start, end):
    reading = read(start + '{"text": "a"}, {"text": "b"}' + end)
    assert reading.texts == ["a", "b"]
    assert ["cut short" in error for error in reading.errors] == [True]


@pytest.mark.parametrize(
    ("start", "filling", "times", "end", "cause"),
    [
        (b'{"text": "', b"x", MAX_RECORD_BYTES + 1, b'"}', "limit of 32 MiB"),
        (b"", b"x", MAX_RECORD_BYTES + (1 << 20), b"", "limit of 32 MiB"),
        (b'{"text": "a", "x": ', b"[", 20_000, b"]" * 20_000 + b"}", "nested deeper"),
        (b'{"text": "a", "x": ', b"[", 20_000, b"", "nested deeper"),
        (b"", b"[", 20_000, b"]" * 20_000, "nested deeper"),
    ],
    ids=["large", "large junk", "deep", "deep and unclosed", "deep lists"],
)
def test_a_record_past_a_limit_is_refused_alone(read, start, filling, times, end, cause):
    reading = read(lines("before") + start + filling * times + end + b"\n" + lines("after"))
    assert reading.texts == ["before", "after"]
    assert [cause in error for error in reading.errors] == [True]
    assert [record.offset for record in reading.records] == [1, 2, 3]


def test_a_file_with_nothing_understood_shows_its_first_record(read):
    with pytest.raises(StreamError, match=r'Nothing in .* is understood.*\{"sensor": 1\}'):
        read('{"sensor": 1}\n{"sensor": 2}\n')


def test_a_column_choice_also_names_a_json_key(read):
    reading = read('{"Body": "hello", "n": 1}', columns=["text=Body"])
    assert (reading.texts, reading.posts[0].extra) == (["hello"], {"n": 1})


def test_server_sent_events_need_no_blank_lines(read):
    status = json.dumps({"id": "1", "uri": "https://a.example/1", "content": "<p>hi</p>"})
    reading = read(f":)\nevent: update\ndata: {status}\n:thump\nevent: delete\ndata: 12")
    assert [item.id for item in reading.items] == ["1", "12"]
    assert [record.offset for record in reading.records] == [2, 5]


def test_posts_are_read_after_another_large_list(read):
    export = {"posts": [{"text": "x" * 1000}] * 300, "users": [{"bio": "x" * 1000}] * 300}
    reading = read(json.dumps(export | {"comments": [{"text": "y" * 1000}] * 300}))
    assert (len(reading.texts), reading.errors) == (600, [])
    assert "not its other keys" in reading.notes
