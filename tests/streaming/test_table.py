from concurrent.futures import ThreadPoolExecutor

import pytest
from deltalake import DeltaTable, write_deltalake

from deadpan.streaming.errors import StreamError
from deadpan.streaming.results.schema import FORMAT_PROPERTY, SCHEMA
from deadpan.streaming.results.table import ResultTable, Span
from deadpan.streaming.results.view import raw_rows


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
        {FORMAT_PROPERTY: "2"}, raise_if_not_exists=False
    )
    with pytest.raises(StreamError, match="Upgrade deadpan"):
        ResultTable(tmp_path)
