import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta

import polars as pl
import pytest
from deltalake import Field

from deadpan.errors import StoreUnavailable
from deadpan.store import log, rewriting
from deadpan.store.pending import PendingExplanations
from deadpan.store.table import ResultTable, Span
from deadpan.store.upkeep import keep_up
from deadpan.store.view import raw_rows
from tests.support import store


def post(key, status="explanation_pending"):
    return {"kind": "post", "key": str(key), "text": f"words {key}", "status": status}


def explain(pending, rows):
    pending.fill(rows, [{"explanation": f"about {row['key']}", "status": None} for row in rows])


def stored(folder):
    return raw_rows(folder).filter(pl.col("kind") == "post").collect().sort("processed_at")


def test_the_oldest_come_first_and_only_their_two_columns_change(tmp_path):
    store(tmp_path, [post("a") | {"image_text": "sign", "hashtags": ["x"]}, post("b", None)])
    table = store(tmp_path, [post("c"), post("d")])
    before, pending = stored(tmp_path), PendingExplanations(tmp_path)
    rows = pending.next(2)
    assert rows[0].items() <= before.row(0, named=True).items()
    assert (rows[0]["text"], rows[0]["image_text"]) == ("words a", "sign")
    assert ([row["key"] for row in rows], pending.count()) == (["a", "c"], 3)

    awkward = "'); DROP TABLE results; -- \\ \x00 🙃"
    pending.fill(rows, [{"explanation": awkward}, {"status": "explanation_failed"}])
    after = stored(tmp_path)
    assert after["explanation"].to_list() == [awkward, None, None, None]
    assert after["status"].to_list() == [None, None, "explanation_failed", "explanation_pending"]
    assert after.drop("explanation", "status").equals(before.drop("explanation", "status"))
    assert ([row["key"] for row in pending.next(2)], pending.count()) == (["d"], 1)
    last_append = table.last_commit_at
    table.refresh()
    assert table.last_commit_at == last_append


def test_a_later_releases_column_outlasts_a_late_explanation_and_upkeep(tmp_path):
    table = store(tmp_path, [post("a")])
    pending = PendingExplanations(tmp_path)
    table.delta.alter.add_columns(Field("mood", "string"))
    table.refresh()
    rewriting.replace_files(
        table, table.data_files, lambda rows: rows.with_columns(mood=pl.lit("grim"))
    )
    store(tmp_path, [post("b")])
    explain(pending, pending.next(5))
    keep_up(tmp_path, at_once=True)
    rows = pl.read_delta(tmp_path).sort("key").select("explanation", "mood").rows()
    assert rows == [("about a", "grim"), ("about b", None)]


def test_counting_opens_no_data_file_while_nothing_is_committed(tmp_path, monkeypatch):
    store(tmp_path, [post("a")])
    pending = PendingExplanations(tmp_path)
    assert pending.count() == 1
    monkeypatch.delattr(pl, "scan_parquet")
    assert pending.count() == 1


def test_a_merged_file_is_rewritten_once_however_many_fills_follow(tmp_path, monkeypatch):
    monkeypatch.setattr(rewriting, "_SMALL_FILE_ROWS", 3)
    for start in (0, 10):
        table = store(
            tmp_path, [post(n, None) if n % 2 else post(n) for n in range(start, start + 10)]
        )
    keep_up(tmp_path)
    pending, order = PendingExplanations(tmp_path), []
    explain(pending, pending.next(1))
    table.refresh()
    large = max(table.data_files(), key=lambda file: len(table.files.scan([file.name]).collect()))
    while rows := pending.next(2):
        order += [int(row["key"]) for row in rows]
        explain(pending, rows)
    table.refresh()
    assert large in table.data_files()
    assert order == list(range(2, 20, 2))
    assert stored(tmp_path)["key"].to_list() == list(map(str, range(20)))


def test_a_filler_that_fell_behind_the_log_starts_over(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "MOST_FOLLOWED", 1)
    store(tmp_path, [post("a")])
    pending = PendingExplanations(tmp_path)
    rows = pending.next(5)
    store(tmp_path, [post("b")])
    keep_up(tmp_path)
    explain(pending, rows)
    assert [row["key"] for row in pending.next(5)] == ["b"]


def test_a_fill_gives_way_to_upkeep(tmp_path, monkeypatch):
    monkeypatch.setattr(rewriting, "_TURN_SECONDS", 0)
    table = store(tmp_path, [post("a")])
    pending = PendingExplanations(tmp_path)
    with (
        rewriting.turn_to_rewrite(table, insist=True),
        pytest.raises(StoreUnavailable, match="Upkeep is rewriting"),
    ):
        explain(pending, pending.next(1))


def test_upkeep_erases_and_merges_beside_live_writers_and_fillers(tmp_path, monkeypatch):
    class Yesterday(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) - timedelta(days=1)

    with monkeypatch.context() as patch:
        patch.setattr("deadpan.store.log.datetime", Yesterday)
        store(tmp_path, [post("gone"), post("gone") | {"kind": "delete"}])
    done = threading.Event()

    def write(lane):
        table, count = ResultTable(tmp_path), 0
        while not done.wait(0.2) or not count:
            assert not table.commit(
                {lane: Span(count or None, count + 1, [post(f"{lane}{count}")])}
            )
            count += 1
        return [f"{lane}{n}" for n in range(count)]

    def fill():
        pending = PendingExplanations(tmp_path)
        while not done.wait(0.2):
            with suppress(StoreUnavailable):
                explain(pending, pending.next(4))

    with ThreadPoolExecutor() as pool:
        writers, fillers = (
            [pool.submit(write, lane) for lane in "ab"],
            [pool.submit(fill) for _ in "ab"],
        )
        try:
            erased = [keep_up(tmp_path).posts_erased for _ in range(3)]
        finally:
            done.set()
    assert [filler.result() for filler in fillers] == [None, None]
    pending = PendingExplanations(tmp_path)
    explain(pending, pending.next(10_000))
    expected = [(key, f"about {key}") for writer in writers for key in writer.result()]
    assert erased == [1, 0, 0]
    assert sorted(stored(tmp_path).select("key", "explanation").rows()) == sorted(
        [*expected, ("gone", None)]
    )
