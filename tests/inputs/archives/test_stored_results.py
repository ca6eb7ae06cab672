from dataclasses import replace
from datetime import UTC, datetime

from deadpan.errors import PictureUnavailable
from deadpan.inputs.archives import Archives
from deadpan.records import Deletion, Post, Rejected
from deadpan.store.schema import Origin, to_row
from deadpan.store.table import ResultTable
from tests.inputs.archives.reading import Reading, lines, zipped
from tests.support import store


def rows(*items):
    return [to_row(item, Origin("topic", 0, n, 0, f"topic:{n}")) for n, item in enumerate(items)]


def test_current_posts_and_deletions_come_back_with_their_keys(tmp_path):
    time = datetime(2026, 3, 2, tzinfo=UTC)
    first = Post(text="first", key="x:1", created_at=time, hashtags=("a",), extra={"label": 1})
    edited, deletion = replace(first, text="edited", edited_at=time), Deletion(id="2", key="x:2")
    store(tmp_path, rows(first, Post(text="no id"), Post(text="regret", id="2", key="x:2")))
    store(tmp_path, rows(edited, deletion, Rejected(error="bad", raw=b"?")))
    reading = Reading(tmp_path)
    assert reading.items == [Post(text="no id", key="topic:1"), edited, deletion]
    assert [r.raw for r in Reading(tmp_path).records] == [r.raw for r in reading.records]
    assert reading.archives.bytes_read == reading.archives.total_bytes > 0


def test_an_empty_table_has_no_records(tmp_path):
    ResultTable.create(tmp_path)
    assert Reading(tmp_path).items == []


def test_pictures_are_sought_beside_the_source_unless_they_failed_before(tmp_path):
    (tmp_path / "posts").write_bytes(lines("a"))
    (tmp_path / "p.png").write_bytes(b"on disk")
    (tmp_path / "a!.zip").write_bytes(zipped({"d/posts": lines("a"), "d/p.png": b"zipped"}))
    cases = [
        (f"{tmp_path}/posts", None, b"on disk"),
        (f"{tmp_path}/a!.zip!d/posts", "skipped", b"zipped"),
        (f"{tmp_path}/posts", "blocked", "blocked"),
        (f"{tmp_path}/removed", None, "gone"),
        (f"{tmp_path}/a!.zip!d/removed", None, "gone"),
        ("topic", None, "blocked"),
    ]
    stored = [
        {"key": str(n), "images": ["p.png"], "source": source, "image_status": status}
        for n, (source, status, _) in enumerate(cases)
    ]
    store(tmp_path / "results", stored)
    outcomes = []
    for record in Archives([tmp_path / "results"]):
        try:
            outcomes.append(record.load_picture("p.png"))
        except PictureUnavailable as error:
            outcomes.append(error.status)
    assert outcomes == [expected for _, _, expected in cases]
