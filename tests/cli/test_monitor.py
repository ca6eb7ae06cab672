"""`deadpan monitor`, with all of its real parts, against a Jetstream on loopback."""

import json
import os
import signal
import socket

import httpx
import psutil
import pytest
from typer.testing import CliRunner

from deadpan import scan
from deadpan.cli import app
from tests.processes import Running
from tests.streaming.bridges.platforms import FakePlatform, jetstream, refusal
from tests.support import DEADPAN, wait_for


@pytest.fixture
def platform():
    with FakePlatform().serving() as server:
        yield server


@pytest.fixture
def monitor(platform, tmp_path):
    def start(*flags):
        command = [*DEADPAN, "monitor", "--watch", "acme=@acme", "--bluesky-url", platform.url]
        command += ["--no-images", "--no-explain", "--port", "0", *flags]
        variables = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")}
        return Running(command, tmp_path / "log", cwd=tmp_path, env=variables)

    return start


def texts(tmp_path):
    return sorted(scan(tmp_path / "results").select("text").collect()["text"])


@pytest.mark.slow
def test_it_keeps_unread_posts_over_a_restart_and_leaves_nothing_behind(
    monitor, platform, tmp_path, kafka_jars
):
    first, second = "@acme.bsky.social lost my bag", "Thanks for nothing, @acme"
    platform.scripts = [
        [jetstream(2, 1, "a", first), jetstream(2, 2, "b", "other"), jetstream(2, 3, "c", "@acme")],
        [jetstream(2, 4, "c"), jetstream(2, 5, "d", second)],
    ]
    with monitor() as run:  # It stops before the models have loaded.
        cursors = (tmp_path / "state/deadpan/bridges").glob
        run.until(lambda: [json.loads(f.read_text())["cursor"] for f in cursors("*.json")] == [3])
        run.family()
        run.process.terminate()
        assert (run.process.wait(120), run.family(), texts(tmp_path)) == (0, [], [])

    with monitor() as run:
        address = run.prints(r"The dashboard is at (\S+)")[1]
        run.until(lambda: texts(tmp_path) == [first, second])
        assert "acme" in httpx.get(address, timeout=60).text
        assert run.addresses_beyond_loopback() == []
        assert (run.interrupt(), run.family()) == (0, [])
    assert platform.requests[1].query["cursor"] == "3"
    assert run.output.count("http://") == 1
    assert "Traceback" not in run.output


@pytest.mark.slow
def test_a_part_that_fails_is_named_and_the_others_stop(monitor, platform, brokers, topic):
    platform.scripts = [refusal(404)]
    with monitor("--brokers", brokers, "--topic", topic) as run:
        wait_for(lambda: run.family() == [], 120)
        assert run.process.wait() == 1
    assert "deadpan: Bridge failed." in run.output
    assert "HTTP 404" in run.output
    assert "Starting Kafka" not in run.output


@pytest.mark.slow
def test_the_parts_stop_when_the_command_is_killed(monitor, platform, brokers, topic):
    with monitor("--brokers", brokers, "--topic", topic) as run:
        run.prints("Connected to Bluesky")
        assert len(run.family()) >= 3
        run.process.kill()
        wait_for(lambda: run.family() == [], 120)


@pytest.mark.slow
def test_a_part_that_is_killed_takes_its_own_processes_along(monitor, kafka_jars):
    with monitor() as run:
        [java] = run.until(lambda: [p for p in run.family() if is_broker(p)])
        java.parent().send_signal(signal.SIGKILL)
        assert (run.process.wait(120), run.family()) == (1, [])
    assert "Kafka failed. It ended by signal 9." in run.output


def is_broker(process):
    try:
        return "kafka.Kafka" in process.cmdline()
    except psutil.Error:
        return False


@pytest.mark.slow
def test_a_taken_port_is_named_before_anything_else_starts(monitor):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        monitor("--port", taken.getsockname()[1]) as run,
    ):
        assert run.process.wait(120) == 1
    assert "Dashboard failed. Cannot listen" in run.output
    assert "Starting Kafka" not in run.output


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "Say what to monitor"),
        ({"DEADPAN_WATCH": "a=b", "DEADPAN_TOPIC_PATTERN": ".*"}, "no topic_pattern"),
        ({"DEADPAN_WATCH": "a=b", "DEADPAN_KAFKA_TLS": "true"}, "Give --brokers"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(platform, tmp_path, variables, message):
    flags = ["--out", str(tmp_path / "results"), "--bluesky-url", platform.url]
    assert message in str(CliRunner().invoke(app, ["monitor", *flags], env=variables).exception)
    assert not (tmp_path / "results").exists()
