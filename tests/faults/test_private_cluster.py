"""The processes without which Ray would keep a command waiting."""

from contextlib import suppress

import psutil
import pytest

from deadpan.store.view import raw_rows
from deadpan.streaming.kafka.client import ensure_topic
from tests.faults.rig import with_hooks
from tests.processes import Running
from tests.support import DEADPAN, store

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("victim", "moment"),
    [("gcs_server", "Starting a"), ("raylet", "Loading the"), ("raylet", "Ctrl-C stops")],
)
def test_a_run_whose_cluster_dies_says_so_and_leaves_no_process(
    brokers, topic, tmp_path, victim, moment
):
    ensure_topic(brokers, topic, 1)
    out = tmp_path / "results"
    store(out, [{"key": "1", "text": "deleted"}, {"key": "1", "kind": "delete"}])
    command = [*DEADPAN, "run", "--brokers", brokers, "--topic", topic, "--out", out]
    environment = with_hooks(tmp_path / "switches") | {"DEADPAN_HTTP_PORT": "0"}
    with Running(command, tmp_path / "log", env=environment) as run:

        def kill():
            with suppress(psutil.Error):
                return [process.kill() for process in run.family() if process.name() == victim]

        run.prints(moment)
        run.until(kill)
        assert run.process.wait(120) == 1
        assert f"its {victim} ended by signal 9" in run.output
        assert "Traceback" not in run.output
        assert run.family() == []
    if moment == "Ctrl-C stops":
        assert raw_rows(out).collect()["text"].drop_nulls().is_empty()
