"""What the command says when it cannot do as asked."""

import re
import signal
import subprocess
import sys

import pytest

from deadpan.cli import COMMANDS, main
from deadpan.streaming.hosts import free_port
from deadpan.terminal import log_as_json
from tests.support import deadpan


def complaint(*arguments):
    done = deadpan(*arguments)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return line


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "deadpan", "--help"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "replay" in done.stdout
    assert not re.search(r"\| +(torch|ray|polars|pyarrow|kafka|pydantic|rich)\n", done.stderr)


def test_every_command_has_help_that_needs_neither_ray_nor_torch():
    code = (
        "import sys; from deadpan.cli import COMMANDS, app\n"
        "for name in COMMANDS: app([name, '--help'], 'deadpan', standalone_mode=False)\n"
        "assert not {'ray', 'torch'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"Usage: deadpan (\w+)", done.stdout) == list(COMMANDS)


@pytest.mark.slow
def test_an_unreachable_broker_is_one_line_and_leaves_no_folder(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    line = complaint("run", "--brokers", address, "--topic", "posts", "--out", tmp_path / "out")
    assert f"No Kafka broker answers at {address}" in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--topic", "posts"], "No brokers given"),
        (["run", "--brokers", "kafka://a", "--topic", "t", "--out", "o"], "HOST:PORT"),
        (["replay", "missing.jsonl", "--out", "o"], "missing.jsonl"),
        (["analyze", "hello", "--model", "nowhere"], "not a model folder"),
        (["run", "--http-host", "0.0.0.0"], "needs a token"),
        (["run", "--log-format", "json"], '"level": "error", "message": "deadpan: No brokers'),
        (["analyze", "hello", "--ocr", "maybe"], "'auto', 'always' or 'never'"),
        (["train", "--data", "d", "--out", "o", "--preset", "big"], "default, quick, paper"),
        (["report", "nowhere"], "does not exist"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(arguments, words, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["deadpan", *arguments])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit, match="1"):
        main()
    log_as_json(False)
    [line] = capsys.readouterr().err.splitlines()
    assert words in line


@pytest.mark.slow
def test_check_goes_on_past_a_fault_and_says_what_to_fix(brokers, topic, tmp_path):
    done = deadpan("check", "--brokers", brokers, "--topic", topic, "--out", tmp_path / "out")
    lines = done.stdout.splitlines()
    assert (done.returncode, [line.split()[0] for line in lines[:4]]) == (1, ["FIX", *["ok"] * 3])
    assert "`deadpan publish`" in lines[0]
    assert not (tmp_path / "out").exists()
