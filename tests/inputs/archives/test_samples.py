"""The format samples beside this checkout, as they are and as people repack them."""

import gzip
import json
import zipfile

import pytest
from typer.testing import CliRunner

from deadpan.cli import app
from deadpan.inputs import InputSettings, MessageReader
from deadpan.inputs.archives import Archives
from deadpan.inputs.formats import parse_message, to_message
from deadpan.records import Deletion, Post, Rejected

EXPECTED = {"samples": "expected", "collectors": "collectors", "envelopes": "envelopes"}


@pytest.fixture(params=EXPECTED)
def samples(shared, request):
    results = json.loads((shared / f"formats/{EXPECTED[request.param]}.json").read_bytes())
    return [(shared / "formats" / request.param / name, result) for name, result in results.items()]


def assert_reads(items, expected, name):
    fields = expected["posts"][0].keys()
    posts = [
        {field: getattr(post, field) for field in fields}
        | {"images": len(post.images)}
        | {"created_at": post.created_at and f"{post.created_at:%Y-%m-%dT%H:%M:%SZ}"}
        for post in items
        if isinstance(post, Post)
    ]
    assert sorted(posts, key=str) == sorted(expected["posts"], key=str), name
    assert [i.id for i in items if isinstance(i, Deletion) and i.id] == expected["deletes"], name
    assert sum(isinstance(item, Rejected) for item in items) == expected["dead_letters"], name


def items_in(path):
    return [item for record in Archives([path]) for item in record.parse()]


def test_every_sample_gives_its_expected_result(samples):
    for path, expected in samples:
        assert_reads(items_in(path), expected, path.name)


def test_a_sample_of_lines_gives_the_same_as_messages(samples):
    for path, expected in samples:
        if path.suffix in (".jsonl", ".ndjson", ".txt"):
            reader, lines = MessageReader(InputSettings()), path.read_bytes().splitlines()
            assert_reads(
                [item for line in lines for item in reader.read(line)], expected, path.name
            )


def test_samples_compressed_and_piped_give_the_same(samples):
    for path, expected in samples[::4]:
        if path.is_file():
            piped = gzip.compress(path.read_bytes())
            lines = CliRunner().invoke(app, ["inspect", "-", "--json"], piped).stdout.splitlines()
            texts = {row["text"] for row in map(json.loads, lines) if row["kind"] == "post"}
            assert texts == {post["text"] for post in expected["posts"]}, path.name


def test_samples_zipped_on_a_mac_without_extensions_give_the_same(samples, tmp_path):
    for path, expected in samples:
        if path.is_file():
            with zipfile.ZipFile(tmp_path / "repacked", "w") as archive:
                archive.write(path, "My export/posts")
                archive.writestr("__MACOSX/My export/._posts", b"\0\5\x16\7")
                archive.writestr("My export/read me", "Collected in spring.")
            assert_reads(items_in(tmp_path / "repacked"), expected, path.name)


def test_text_samples_saved_by_windows_give_the_same(samples, tmp_path):
    for path, expected in samples:
        if path.suffix in (".json", ".jsonl", ".ndjson", ".sse", ".csv", ".txt"):
            text = path.read_text("utf-8-sig")
            for encoding in ("utf-16", "utf-16-be", "utf-8-sig"):
                (tmp_path / "saved").write_text(text, encoding, newline="\r\n")
                assert_reads(items_in(tmp_path / "saved"), expected, (path.name, encoding))


def test_every_sample_survives_publishing(samples):
    for path, _ in samples:
        for item in items_in(path):
            assert parse_message(to_message(item)) == [item]
