"""Tables that 0.1.0 wrote."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from deadpan.store.files import Busy, files_at
from deadpan.store.log import Entry
from deadpan.store.parquet import write_file
from deadpan.store.pending import PendingExplanations
from deadpan.store.schema import FILE_SCHEMA, FORMAT_PROPERTY, SCHEMA
from deadpan.store.table import ResultTable
from deadpan.store.upkeep import HourlyUpkeep, keep_up
from deadpan.store.view import scan
from tests.support import store

NEW = {"sentiment": "negative", "target": "@air", "reply_to_text": "Sorry!", "sensitive": True}


@pytest.fixture
def results(released):
    return released / "results"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_reads_whole_without_being_written_to(released, results):
    before = contents(results)
    posts = scan(results).collect().sort("key")
    then = map(json.loads, (released / "current_posts.jsonl").read_text().splitlines())
    old_columns = posts.drop(SCHEMA.names[SCHEMA.names.index("day") + 1 :])
    now = map(json.loads, old_columns.write_ndjson().splitlines())
    assert list(now) == sorted(then, key=lambda post: post["key"])
    assert posts.columns == SCHEMA.names
    assert posts.select(NEW.keys()).count().row(0) == (0, 0, 0, 0)
    assert contents(results) == before


def test_it_gains_the_new_columns_and_keeps_them_through_every_rewrite(results):
    before = scan(results).collect().sort("key")
    store(results, [{"key": "new"} | NEW])
    pending = PendingExplanations(results)
    pending.fill(pending.next(5), [{"explanation": "Late."}])
    keep_up(results, at_once=True)
    posts = scan(results).collect().sort("key")
    assert posts.select(NEW.keys()).row(0, named=True) == NEW
    assert posts[1:].drop("explanation", "status").equals(before.drop("explanation", "status"))
    assert ResultTable(results).delta.metadata().configuration[FORMAT_PROPERTY] == "1"


def test_a_live_run_keeps_an_old_one_from_storing_late_explanations(results):
    live_run = HourlyUpkeep(results)
    live_run.step()
    with pytest.raises(Busy), files_at(results).lock("_deadpan/rewriting.lock"):  # As 0.1 does.
        pass
    pending = PendingExplanations(results)
    pending.fill(pending.next(5), [{"explanation": "Late."}])
    assert pending.count() == 0


def test_upkeep_puts_back_what_an_old_runs_late_explanation_dropped(results):
    table = store(results, [{"key": "new"} | NEW])
    [file] = table.data_files("post")[-1:]
    old_schema = pa.schema(list(FILE_SCHEMA)[: FILE_SCHEMA.get_field_index("sentiment")])
    rows = pq.ParquetFile(results / file.name).read(old_schema.names)
    added = write_file(table.files, "post", file.day, [rows], old_schema)
    table.try_commit(Entry("UPDATE", added, [file.path], engine="deadpan"))
    assert scan(results).filter(key="new").collect()["sentiment"].item() is None
    keep_up(results, at_once=True)
    assert scan(results).filter(key="new").select(NEW.keys()).collect().row(0, named=True) == NEW


def test_upkeep_erases_the_columns_that_an_old_run_did_not_know_of(results):
    erased = {"key": "gone", "status": "erased"} | NEW
    table = store(results, [erased, {"kind": "delete", "key": "gone"}])
    keep_up(results)
    table.refresh()
    assert table.rows().select("target", "reply_to_text").count().collect().row(0) == (0, 0)
