import json
import random
import time

import polars as pl
import pytest

from deadpan.store.table import ResultTable
from deadpan.store.view import raw_rows
from tests.faults.rig import TEXTS, with_hooks
from tests.processes import Running
from tests.support import DEADPAN

pytestmark = pytest.mark.slow

POSTS = 6_000


def test_a_replay_stores_each_record_once_whatever_is_killed(tmp_path):
    chance, out, switches = random.Random(0), tmp_path / "results", tmp_path / "switches"
    lines = [
        json.dumps({"id": str(n), "text": f"{n} {chance.choice(TEXTS)}"}) for n in range(POSTS)
    ]
    (tmp_path / "posts.jsonl").write_text("\n".join(lines))
    command = [*DEADPAN, "replay", tmp_path / "posts.jsonl", "--out", out]
    # One chunk at a time and a commit for each, so that there is time to break things.
    slowly = {"DEADPAN_MAX_POSTS_IN_FLIGHT": "64", "DEADPAN_COMMIT_SECONDS": "0.001"}
    environment = with_hooks(switches) | slowly

    with Running(command, tmp_path / "first", env=environment) as replay:
        replay.prints("Ctrl-C stops")
        table = ResultTable(out)

        def another_commit():
            table.refresh()
            version = table.version
            replay.until(lambda: table.refresh() or table.version > version + 1)

        for deployment in ("Detector", "Explainer", "Consumer"):
            another_commit()
            time.sleep(chance.uniform(0, 0.1))
            replay.replicas(deployment)[0].kill()
        another_commit()
        (switches / "die_before_commit").touch()
        assert replay.process.wait(300) == -9, replay.output
    assert 0 < raw_rows(out).select(pl.len()).collect().item() < POSTS

    with Running(command, tmp_path / "second", env=with_hooks(switches)) as replay:
        assert replay.process.wait(600) == 0, replay.output
    rows = raw_rows(out).collect()
    assert sorted(map(int, rows["id"])) == list(range(POSTS))
    assert (rows["explanation"].is_not_null() == rows["sarcastic"].fill_null(False)).all()
