"""600 real posts that no model trained on, from a real broker to the report."""

import re

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from deadpan.records import PICTURES_FINE
from deadpan.store.view import raw_rows
from tests.support import deadpan

pytestmark = pytest.mark.slow


def test_the_feed_is_stored_once_ranked_well_and_explained(shared, brokers, topic, tmp_path):
    kafka = ["--brokers", brokers, "--topic", topic]
    assert deadpan("publish", shared / "data/feed/posts.jsonl", *kafka).returncode == 0
    done = deadpan("run", *kafka, "--out", tmp_path, "--until-caught-up", timeout=1500)
    assert done.returncode == 0, done.stderr

    rows = raw_rows(tmp_path).collect()
    assert (len(rows), rows["key"].n_unique()) == (600, 600)
    assert set(rows.drop_nulls("score")["image_status"]) == set(PICTURES_FINE)
    labels = rows["extra"].str.json_path_match("$.label").cast(pl.Int8)
    assert roc_auc_score(labels, rows["score"].fill_null(0)) >= 0.80
    assert (rows["explanation"].is_not_null() == rows["sarcastic"].fill_null(False)).all()
    assert re.search(r"(?m)^Posts +600\b", deadpan("report", tmp_path).stdout)
