"""What the command says when it cannot do as asked, and how settings are found."""

import re
import subprocess
import sys

import pytest

from deadpan import settings
from deadpan.errors import SettingsError
from deadpan.streaming.kafka.broker import free_port
from tests.support import ROOT, deadpan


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
        (["report", "nowhere"], "holds no results"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(arguments, words):
    assert words in complaint(*arguments)


@pytest.mark.slow
def test_check_goes_on_past_a_fault_and_says_what_to_fix(brokers, topic, tmp_path):
    done = deadpan("check", "--brokers", brokers, "--topic", topic, "--out", tmp_path / "out")
    lines = done.stdout.splitlines()
    assert (done.returncode, [line.split()[0] for line in lines[:4]]) == (1, ["FIX", *["ok"] * 3])
    assert "`deadpan publish`" in lines[0]
    assert not (tmp_path / "out").exists()


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    (tmp_path / "c.yaml").write_text("topic: file\nbrokers: file\nout: file\n")
    monkeypatch.setenv("DEADPAN_TOPIC", "variable")
    monkeypatch.setenv("DEADPAN_BROKERS", "variable")
    chosen = settings.load(tmp_path / "c.yaml", topic="flag", brokers=None)
    assert (chosen["topic"], chosen["brokers"], str(chosen["out"])) == ("flag", "variable", "file")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tpoic: posts", "unknown setting: tpoic. Did you mean topic"),
        ("threshold: 7", "threshold in .*c.yaml"),
        ("format_version: 2", "format_version"),
        ("topic: [", "not valid YAML"),
        ("just words", "name: value"),
    ],
)
def test_a_bad_config_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "c.yaml").write_text(content)
    with pytest.raises(SettingsError, match=message):
        settings.load(tmp_path / "c.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_file_saved_by_notepad_reads_the_same(tmp_path, encoding):
    (tmp_path / "c.yaml").write_bytes("topic: posts\r\n".encode(encoding))
    assert settings.load(tmp_path / "c.yaml").stream.topic == "posts"


def test_the_serve_config_is_a_config_file_too():
    assert settings.load(ROOT / "ray_config.yaml").stream.topic == "posts"


def test_every_setting_is_documented():
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    names = settings.PART_OF
    assert [
        n for n in names if f"`{n}`" not in manual and f"--{n.replace('_', '-')}" not in manual
    ] == []
