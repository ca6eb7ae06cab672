"""The reader is broken by the hooks of `tests/faults`, which its process loads as it starts."""

import json
import os
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from deadpan.errors import StreamError
from deadpan.store.table import ResultTable
from deadpan.store.view import raw_rows
from deadpan.streaming.chunks import CHUNK_ITEMS, Cutter
from deadpan.streaming.isolated_cutter import IsolatedCutter
from deadpan.streaming.replay import ReplaySource
from tests.faults.hooks import sitecustomize as hooks
from tests.streaming.pipelines import pipeline, selector

pytestmark = pytest.mark.slow

GOOD = [f"post {number}" for number in range(CHUNK_ITEMS + 10)]


@pytest.fixture(autouse=True)
def hooked(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(hooks.__file__).parent)
    monkeypatch.setenv("FAULT_SWITCHES", str(tmp_path))


def archive(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def replay(paths, out, after_one_chunk=lambda: None):
    table = ResultTable.create(out)
    with closing(IsolatedCutter(Cutter(paths, selector()))) as reader:
        source = ReplaySource(reader.chunks(), table)
        while not source.look_ahead():
            pass
        after_one_chunk()
        pipeline(source, table).run()
    return source, raw_rows(out).sort("kind", "offset").collect()


@pytest.mark.parametrize("hazard", [hooks.KILLS_PARSER, hooks.KILLS_READER, hooks.HANGS_READER])
def test_a_record_that_breaks_the_reader_is_rejected_by_name(tmp_path, hazard):
    file = archive(tmp_path / "a.jsonl", [*GOOD, hazard, "last"])
    source, rows = replay([file], tmp_path / "results")
    assert rows.filter(kind="post")["text"].to_list() == [*GOOD, "last"]
    [rejected] = rows.filter(kind="rejected").to_dicts()
    assert (rejected["source"], rejected["offset"]) == (str(file), len(GOOD) + 1)
    assert "broke its reader" in rejected["error"]
    assert hazard in rejected["raw"]
    assert (source.progress.records, source.stored_before) == (len(GOOD) + 2, 0)


def test_a_file_that_breaks_the_reader_between_records_costs_only_its_rest(tmp_path):
    first = archive(tmp_path / "a.jsonl", ["first", hooks.KILLS_SCANNER, "lost"])
    _, rows = replay([first, archive(tmp_path / "b.jsonl", ["next"])], tmp_path / "results")
    assert sorted(rows.filter(kind="post")["text"]) == ["first", "next"]
    assert "cannot be read to its end: it broke" in rows.filter(kind="rejected")["error"].item()


def test_a_reader_that_is_killed_blames_no_record(tmp_path):
    def kill():
        [worker] = set(psutil.Process().children()) - earlier
        worker.kill()

    earlier = set(psutil.Process().children())
    _, rows = replay([archive(tmp_path / "a.jsonl", GOOD)], tmp_path / "results", kill)
    assert rows["text"].to_list() == GOOD


def test_a_pipe_is_read_up_to_the_record_that_breaks_the_reader(tmp_path):
    content = archive(tmp_path / "a.jsonl", [*GOOD, hooks.KILLS_READER]).read_bytes()
    outlet, inlet = os.pipe()
    os.write(inlet, content)
    os.close(inlet)
    with pytest.raises(StreamError, match=f"at {len(GOOD) + 1}: it died. Replay a file"):
        replay([Path(f"/dev/fd/{outlet}")], tmp_path / "results")
    os.close(outlet)
    assert len(raw_rows(tmp_path / "results").collect()) == CHUNK_ITEMS
