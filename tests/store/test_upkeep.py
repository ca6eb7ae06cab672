import threading
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from deadpan.errors import StreamError
from deadpan.store import upkeep
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable, Span
from deadpan.store.upkeep import HourlyUpkeep, keep_up
from deadpan.store.view import raw_rows, scan
from tests.support import store


def post(name, **columns):
    return {"key": name, "id": name, "text": f"words of {name}", "hashtags": [name]} | columns


def deletion(name, **columns):
    return {"kind": "delete", "key": name, "id": name} | columns


def on_disk(folder):
    files = [pq.ParquetFile(path).read().to_pylist() for path in folder.rglob("*.parquet")]
    return f"{files} {[path.read_text() for path in folder.glob('_delta_log/*.json')]}"


def current(folder):
    return sorted(scan(folder).collect()["key"])


@pytest.fixture
def later(monkeypatch):
    def by(**period):
        class Later(datetime):
            @classmethod
            def now(cls, zone):
                return datetime.now(UTC) + timedelta(**period)

        monkeypatch.setattr(upkeep, "datetime", Later)

    return by


def test_erasing_now_takes_deleted_posts_reposts_and_raw_records_off_the_disk(tmp_path):
    store(tmp_path, [post("gone"), post("kept"), post("it's", repost_of="gone")])
    store(tmp_path, [deletion("gone"), {"kind": "rejected", "key": "r", "raw": "words of junk"}])
    assert keep_up(tmp_path, at_once=True).posts_erased == 2
    assert on_disk(tmp_path).count("words of") == on_disk(tmp_path).count("words of kept") == 1
    assert current(tmp_path) == ["kept"]
    assert keep_up(tmp_path, at_once=True).posts_erased == 0


def test_a_replys_copy_of_a_deleted_post_is_hidden_at_once_and_gone_after_a_last_upkeep(tmp_path):
    replies = [
        post("reply", reply_to="gone", reply_to_text="words of gone"),
        post("quote", quote_of="never stored", reply_to_text="words of gone"),
        post("to an account", reply_to="7", mentions=["wren"], reply_to_text="words of gone"),
        post("spared", reply_to="kept", reply_to_text="words of kept"),
    ]
    store(tmp_path, [post("gone", target="words of gone"), *replies])
    account = deletion("account", id=None, author="Wren")
    store(tmp_path, [deletion("gone"), deletion("never stored"), account])
    assert set(scan(tmp_path).collect()["reply_to_text"]) == {None, "words of kept"}
    keep_up(tmp_path, is_last=True)
    assert "words of gone" not in on_disk(tmp_path)
    assert "words of kept" in on_disk(tmp_path)
    assert len(current(tmp_path)) == 4


def test_cleaning_removes_what_deadpan_left_and_none_of_the_users_files(tmp_path):
    store(tmp_path, [post("a")])
    [first] = tmp_path.rglob("*.parquet")
    store(tmp_path, [post("b")]).delta.optimize.compact()  # As release 0.1 does.
    [merged] = tmp_path.rglob("part-*.parquet")
    store(tmp_path, [post("c")])
    crashed = [first.with_stem(str(uuid.uuid4())), Path(f"{first}.{uuid.uuid4().hex}.tmp")]
    users = [tmp_path / name for name in ("my-labels.csv", "notes/a b.ipynb", "export.parquet")]
    users += [first.with_stem("mine"), tmp_path / "backup" / first.relative_to(tmp_path)]
    for path in crashed + users:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(first.read_bytes())
    keep_up(tmp_path, at_once=True)
    assert [path for path in [first, merged, *crashed, *users] if path.exists()] == users
    assert current(tmp_path) == ["a", "b", "c"]


def test_erasing_does_not_turn_a_deletion_on_another_servers_post(tmp_path):
    store(tmp_path, [post(server, id="1", source=server) for server in ("a", "b")])
    store(tmp_path, [deletion("origin", id="1", source="a")])
    for _ in range(2):
        keep_up(tmp_path, at_once=True)
    assert scan(tmp_path).collect()["text"].to_list() == ["words of b"]


def test_a_deleted_post_is_erased_by_the_next_upkeep_and_raw_after_a_week(tmp_path, later):
    store(tmp_path, [post("a"), deletion("a"), {"kind": "rejected", "key": "r", "raw": "junk"}])
    kept = []
    for days in (0, 1, 7):
        later(days=days)
        keep_up(tmp_path)
        kept.append(raw_rows(tmp_path).select("text", "raw").count().collect().row(0))
    assert kept == [(0, 1), (0, 1), (0, 0)]


def test_upkeep_beside_a_writer_loses_no_row_and_no_position(tmp_path, later):
    writer = store(tmp_path, [post("gone"), deletion("gone")])

    def write():
        for n in range(30):
            assert not writer.commit({"a": Span(n or None, n + 1, [post(str(n), kind="post")])})

    later(days=1)
    thread = threading.Thread(target=write)
    thread.start()
    while thread.is_alive():
        keep_up(tmp_path, erase=False)
    assert keep_up(tmp_path).files_after == 2
    assert (len(current(tmp_path)), ResultTable(tmp_path).position("a")) == (30, 30)


def test_erasing_now_is_refused_while_a_run_is_up(tmp_path):
    store(tmp_path, [post("a")])
    Heartbeat(api_url=None, lag=0).write(tmp_path)
    with pytest.raises(StreamError, match="A run is writing"):
        keep_up(tmp_path, at_once=True)


def test_a_run_does_its_upkeep_when_it_is_due(tmp_path, later):
    for name in "abc":
        store(tmp_path, [post(name)])
    job, files = HourlyUpkeep(tmp_path), []
    for minutes in (0, 11):
        later(minutes=minutes)
        job.step()
        files.append(len(ResultTable(tmp_path).delta.file_uris()))
    assert files == [3, 1]


def test_a_failed_upkeep_is_known_until_one_succeeds(tmp_path, later):
    job = HourlyUpkeep(tmp_path)
    later(minutes=11)
    with pytest.raises(StreamError):
        job.step()
    assert "holds no results" in job.failure
    store(tmp_path, [post("a")])
    later(minutes=72)
    job.step()
    assert job.failure is None
