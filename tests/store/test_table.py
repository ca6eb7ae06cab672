import errno
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from deltalake import DeltaTable, write_deltalake

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.store import reader
from deadpan.store import table as table_module
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.log import entry_name
from deadpan.store.schema import FORMAT_PROPERTY, SCHEMA
from deadpan.store.table import ResultTable, Span
from deadpan.store.view import raw_rows


def span(start, end):
    rows = [
        {"kind": "post", "key": str(n), "text": "private words"} for n in range(start or 0, end)
    ]
    return Span(start, end, rows)


def keys(folder):
    return sorted(map(int, raw_rows(folder).select("key").collect()["key"]))


def test_rows_and_positions_arrive_in_one_version(tmp_path):
    table = ResultTable.create(tmp_path)
    assert table.commit({"a": span(None, 2), "b": Span(None, 7, [])}) == set()
    again = ResultTable(tmp_path)
    assert (again.delta.version(), again.position("a"), again.position("b")) == (1, 2, 7)
    assert keys(tmp_path) == [0, 1]


def test_a_zombies_lane_is_refused_and_its_other_lanes_are_stored(tmp_path):
    zombie, successor = ResultTable.create(tmp_path), ResultTable(tmp_path)
    successor.commit({"a": span(None, 2)})
    other = Span(None, 1, [{"kind": "rejected", "key": "9"}])
    assert zombie.commit({"a": span(None, 3), "b": other}) == {"a"}
    assert keys(tmp_path) == [0, 1, 9]


def test_a_rival_between_the_check_and_the_commit_wins_alone(tmp_path, monkeypatch):
    slow, rival = ResultTable.create(tmp_path), ResultTable(tmp_path)
    write = slow._write

    def overtaken(*arguments):
        rival.commit({"a": span(None, 2)})
        return write(*arguments)

    monkeypatch.setattr(slow, "_write", overtaken)
    assert slow.commit({"a": span(None, 3)}) == {"a"}
    assert keys(tmp_path) == [0, 1]


def test_writers_racing_on_one_lane_store_each_record_once(tmp_path):
    def race(table):
        while (position := table.position("a")) != 10:
            table.commit({"a": span(position, (position or 0) + 1)})

    with ThreadPoolExecutor() as pool:
        list(pool.map(race, [ResultTable.create(tmp_path) for _ in range(3)]))
    assert keys(tmp_path) == list(range(10))


def test_launchers_that_race_make_one_table(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        for folder in (tmp_path / str(attempt) for attempt in range(10)):
            ids = {table.id for table in pool.map(ResultTable.create, [folder] * 4)}
            assert (ids, DeltaTable(folder).version()) == ({ResultTable(folder).id}, 0)


def test_a_row_that_arrow_refuses_is_stored_as_rejected_beside_the_others(tmp_path):
    bad = [{"key": "8", "likes": 1 << 70}, {"key": "9", "text": "\ud800"}]
    rows = [*span(None, 1).rows, *({"kind": "post"} | row for row in bad)]
    ResultTable.create(tmp_path).commit({"a": Span(None, 3, rows)})
    stored = raw_rows(tmp_path).select("key", "kind").collect()
    assert dict(stored.rows()) == {"0": "post", "8": "rejected", "9": "rejected"}


def test_a_mistyped_folder_is_said_not_to_exist(tmp_path):
    with pytest.raises(StreamError, match="does not exist"):
        ResultTable(tmp_path / "reslts")


def test_a_folder_that_cannot_be_written_is_refused_when_it_is_opened(tmp_path, monkeypatch):
    def refuse(_descriptor):  # Permissions would not stop root.
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    ResultTable.create(tmp_path)
    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(StoreUnavailable, match="Read-only"):
        ResultTable.create(tmp_path)


def test_no_post_text_reaches_the_log(tmp_path):
    ResultTable.create(tmp_path).commit({"a": span(None, 2)})
    log = "".join(entry.read_text() for entry in tmp_path.glob("_delta_log/*.json"))
    assert "numRecords" in log
    assert "private words" not in log


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(StreamError, match="holds other files"):
        ResultTable.create(tmp_path)


def test_someone_elses_delta_table_is_not_written_to(tmp_path):
    write_deltalake(tmp_path, SCHEMA.empty_table())
    with pytest.raises(StreamError, match="not one of deadpan's"):
        ResultTable.create(tmp_path)


def test_a_table_from_a_later_release_asks_for_an_upgrade(tmp_path):
    ResultTable.create(tmp_path)
    DeltaTable(tmp_path).alter.set_table_properties(
        {FORMAT_PROPERTY: "99"}, raise_if_not_exists=False
    )
    with pytest.raises(StreamError, match="Upgrade deadpan"):
        ResultTable(tmp_path)


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("writes_that_fit", [0, 1, 2])
def test_a_full_disk_is_named_and_gains_no_file(tmp_path, monkeypatch, writes_that_fit):
    table = ResultTable.create(tmp_path)
    before, fsync, room = files_in(tmp_path), os.fsync, iter(range(writes_that_fit))
    spans = {"a": span(None, 2), "b": Span(None, 1, [{"kind": "rejected", "key": "9"}])}

    def full(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode) and next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(StoreUnavailable, match="No space left"):
            table.commit(spans)
        with pytest.raises(StoreUnavailable, match="No space left"):
            ResultTable.probe_location(tmp_path)
    assert files_in(tmp_path) == before
    assert table.commit(spans) == set()
    assert keys(tmp_path) == [0, 1, 9]


def test_a_vanished_mount_is_waited_for_and_not_written_under(tmp_path):
    folder = tmp_path / "results"
    table = ResultTable.create(folder)
    folder.rename(tmp_path / "away")
    with pytest.raises(StoreUnavailable, match="Is the disk mounted"):
        table.commit({"a": span(None, 2)})
    Heartbeat(api_url=None, lag=0).write(folder)
    assert not folder.exists()
    (tmp_path / "away").rename(folder)
    assert table.commit({"a": span(None, 2)}) == set()
    assert keys(folder) == [0, 1]


def test_a_table_made_anew_is_not_written_to_by_an_old_handle(tmp_path):
    old = ResultTable.create(tmp_path)
    shutil.rmtree(tmp_path)
    ResultTable.create(tmp_path)
    with pytest.raises(StreamError, match="another table"):
        old.commit({"a": span(None, 2)})


def test_a_writer_that_slept_through_the_logs_cleaning_loses_nothing(tmp_path, monkeypatch):
    sleeper, other = ResultTable.create(tmp_path), ResultTable(tmp_path)
    write = sleeper._write

    def sleep(*arguments):
        write(*arguments)
        for n in range(3):
            other.commit({"b": Span(n or None, n + 1, [])})
        other.delta.create_checkpoint()
        for version in range(3):
            (tmp_path / entry_name(version)).unlink()

    with monkeypatch.context() as patch:
        patch.setattr(sleeper, "_write", sleep)
        with pytest.raises(StoreUnavailable, match="moved during a commit"):
            sleeper.commit({"a": span(None, 2)})
    assert sleeper.commit({"a": span(None, 2)}) == set()
    assert (keys(tmp_path), ResultTable(tmp_path).position("b")) == ([0, 1], 3)


def test_losing_every_race_is_a_reason_to_wait(tmp_path, monkeypatch):
    table = ResultTable.create(tmp_path)
    monkeypatch.setattr(table_module, "_MOST_RACES", 3)
    monkeypatch.setattr(table.files, "create", lambda name, content: False)
    with pytest.raises(StoreUnavailable, match="won 3 commits in a row"):
        table.commit({"a": span(None, 2)})
    assert not list(tmp_path.rglob("*.parquet"))


def test_commits_leave_checkpoints_that_keep_the_positions(tmp_path, monkeypatch):
    monkeypatch.setattr(table_module, "CHECKPOINT_EVERY", 2)
    table = ResultTable.create(tmp_path)
    table.commit({"a": span(None, 2)})
    table.commit({"b": span(None, 0)})
    for version in range(2):
        (tmp_path / entry_name(version)).unlink()
    assert (ResultTable.create(tmp_path).position("a"), keys(tmp_path)) == (2, [0, 1])


@pytest.mark.parametrize("look_back", [0, 20])
def test_the_last_commit_is_the_last_append(tmp_path, monkeypatch, look_back):
    monkeypatch.setattr(reader, "_LOOK_BACK", look_back)
    table = ResultTable.create(tmp_path)
    assert table.last_commit_at is None
    table.commit({"a": span(None, 1)})
    table.commit({"a": span(1, 2)})
    table.delta.optimize.compact()
    assert abs(ResultTable(tmp_path).last_commit_at - table.last_commit_at) <= timedelta(
        milliseconds=1
    )


def test_probing_a_new_folder_leaves_nothing(tmp_path):
    ResultTable.probe_location(tmp_path / "new" / "results")
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(StreamError, match="Not a directory"):
        ResultTable.probe_location(tmp_path / "file" / "results")
