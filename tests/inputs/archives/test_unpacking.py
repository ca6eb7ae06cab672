import bz2
import gzip
import json
import lzma
import random

import pytest
import zstandard

from deadpan.errors import StreamError
from deadpan.inputs.archives import Archives, disk
from tests.inputs.archives.reading import Reading, lines, tarred, zipped

COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zstandard.compress]
PNG = b"\x89PNG\r\n\x1a\n\0\0"


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_streams_written_one_after_another_are_all_read(read, compress):
    long = "x" * 300_000
    padding = bytes(0 if compress is zstandard.compress else 512)
    reading = read(compress(lines("a", long)) + compress(lines("b")) + padding)
    assert (reading.texts, reading.errors) == (["a", long, "b"], [])


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        lambda data: bz2.compress(data, 1),
        lzma.compress,
        zstandard.compress,
        lambda data: tarred({"a": data}),
        lambda data: gzip.compress(tarred({"a": data})),
    ],
)
def test_a_truncated_file_gives_what_it_has_and_says_so_once(read, pack):
    noise = random.Random(0)
    texts = [noise.randbytes(500).hex() for _ in range(300)]
    data = pack(lines(*texts))
    reading = read(data[: len(data) * 3 // 4])
    assert len(reading.texts) > 90
    assert reading.texts == texts[: len(reading.texts)]
    assert sum("file cannot be read to its end" in error for error in reading.errors) == 1


def test_a_truncated_zip_is_an_error_that_names_the_cause(read):
    with pytest.raises(StreamError, match="zip whose index is missing"):
        read(zipped({"a": lines("a")})[:-30])


def test_nested_archives_name_their_members_and_count_their_bytes(read, tmp_path):
    inner = zipped({"b.txt": lines("b"), "a.csv": b"text\na\n", "__MACOSX/._a.csv": lines("no")})
    reading = read(lzma.compress(tarred({"./top/inner": inner, "c": bz2.compress(lines("c"))})))
    assert reading.texts == ["a", "b", "c"]
    assert reading.records[0].source == f"{tmp_path}/input!top/inner!a.csv"
    assert reading.archives.bytes_read == reading.archives.total_bytes > 0


def test_a_damaged_member_is_recorded_and_the_rest_is_read(read):
    reading = read(tarred({"1.gz": gzip.compress(lines("a"))[:11], "2": lines("b")}))
    assert reading.texts == ["b"]
    assert ["gzip data is cut short" in error for error in reading.errors] == [True]


def test_a_damaged_tar_header_is_recorded_and_joined_tars_are_read(read):
    data = bytearray(tarred({"1": lines("a"), "2": lines("lost")}) + tarred({"3": lines("b")}))
    data[1030] ^= 0xFF
    reading = read(bytes(data))
    assert (reading.texts, len(reading.errors)) == (["a", "b"], 1)


def test_documents_beside_the_posts_are_not_taken_for_tables(read):
    files = {"index.html": b"<body>\nHello\n", "README": b"Like so:\n" + lines("example")}
    reading = read(zipped(files | {"about": b"About\n\nContent\nPosts.\n", "posts": lines("a")}))
    assert (reading.texts, reading.errors) == (["a"], [])


def test_a_folder_passes_over_what_holds_no_posts(tmp_path):
    files = {"b/2": lines("b"), "a": lines("a"), "picture": PNG, "b/settings.json": b'{"a": 1}'}
    files |= {"out/_delta_log/0.json": lines("no"), "notes.txt": b"Hello.", "empty": b""}
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    reading = Reading(tmp_path)
    assert (reading.texts, reading.errors) == (["a", "b"], [])
    assert reading.archives.skipped == {"files without posts": 3}
    assert ["settings.json: passed over" in note for note in reading.archives.notes] == [True]
    assert reading.archives.bytes_read == reading.archives.total_bytes


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (PNG, "not text"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "Save it as xlsx"),
        (b"Dear diary", "Dear diary"),
        (zipped({"a.png": PNG}), "no files that could contain posts"),
        (zipped({"a.json": b'{"b": 1}'}), r'a\.json.*\{"b": 1\}'),
    ],
    ids=["picture", "xls", "prose", "zip of pictures", "zip of other JSON"],
)
def test_something_else_altogether_is_an_error(read, data, message):
    with pytest.raises(StreamError, match=message):
        read(data)


def test_a_missing_path_is_an_error_before_anything_is_read(tmp_path):
    with pytest.raises(StreamError, match="does not exist"):
        Archives([tmp_path, tmp_path / "typo"])


def test_too_many_layers_are_refused(read):
    data = lines("a")
    for _ in range(8):
        data = gzip.compress(data)
    assert read(data).texts == ["a"]
    with pytest.raises(StreamError, match="limit of 8 layers"):
        read(gzip.compress(data))


@pytest.mark.parametrize("pack", [*COMPRESSORS, lambda data: zipped({"a": data})])
def test_a_file_that_expands_too_far_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr(disk, "FREE_EXPANSION_BYTES", 1 << 20)
    with pytest.raises(StreamError, match="limit of 500 times"):
        read(pack(lines("a") + b" " * (2 << 20)))


def script(name, entries):
    return f"window.YTD.{name}.part0 = {json.dumps(entries, indent=2)}".encode()


@pytest.mark.parametrize("pack", [zipped, lambda files: gzip.compress(tarred(files))])
def test_a_repacked_x_archive_is_completed_and_its_private_messages_counted(read, pack):
    time = "Mon Mar 02 08:00:00 +0000 2026"
    media = {"media": [{"media_url_https": "https://pbs.example/p.png"}]}
    tweets = [
        {"id_str": "1", "created_at": time, "full_text": "@bo First of a thr…"},
        {"id_str": "2", "created_at": time, "full_text": "Second of a thr…", "entities": media},
    ]
    notes = [
        {"noteTweet": {"createdAt": "2026-03-02T08:00:00.000Z", "core": {"text": text}}}
        for text in ("Second of a thread", "First of a thread")
    ]
    conversation = {"dmConversation": {"messages": [{"messageCreate": {"text": "psst"}}] * 3}}
    files = {
        "me/data/tweets.js": script("tweets", [{"tweet": tweet} for tweet in tweets]),
        "me/data/note-tweet.js": script("note_tweet", notes),
        "me/data/account.js": script("account", [{"account": {"username": "ada"}}]),
        "me/data/direct-messages.js": script("direct_messages", [conversation]),
        "me/data/direct-message-headers.js": script("direct_message_headers", [conversation]),
        "me/data/tweets_media/2-p.png": PNG,
    }
    reading = read(pack(files))
    assert [(post.author, post.text, post.images) for post in reading.posts] == [
        ("ada", "@bo First of a thread", ()),
        ("ada", "Second of a thread", ("tweets_media/2-p.png",)),
    ]
    assert (reading.archives.skipped["private messages"], reading.errors) == (3, [])
