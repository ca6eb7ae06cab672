"""Tables that 0.1.0 wrote."""

import json

import pytest

from deadpan.store.pending import PendingExplanations
from deadpan.store.schema import FORMAT_PROPERTY, SCHEMA
from deadpan.store.table import ResultTable
from deadpan.store.upkeep import keep_up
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
