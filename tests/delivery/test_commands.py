import json
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from typer.testing import CliRunner

from deadpan.cli import app
from deadpan.errors import SettingsError, StreamError
from deadpan.inputs.archives import Archives
from deadpan.store.view import scan
from tests.delivery.alerts.feeds import calm, spike
from tests.delivery.receiver import SECRET, Receiver
from tests.support import DEADPAN, store, wait_for

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_a_backtest_lists_spikes_and_silences_and_sends_nothing(tmp_path):
    store(tmp_path, spike(NOON) + calm(NOON + timedelta(hours=2)))
    with Receiver() as hook:
        result = run("alerts", tmp_path, "--backtest", "--json", "--alert-webhook", hook.url)
    assert [json.loads(line)["kind"] for line in result.stdout.splitlines()] == ["spike", "silence"]
    assert hook.attempts == []
    assert not (tmp_path / "_deadpan/alerts.json").exists()
    assert "0 alerts" in run("alerts", tmp_path, "--backtest", "--until", "2026-03-02T11:50").stderr


def test_one_check_fails_until_its_alert_is_delivered(tmp_path):
    store(tmp_path, spike(datetime.now(UTC)))
    with Receiver(lambda _: 500) as slack:
        with pytest.raises(StreamError, match="HTTP 500 from Slack"):
            run("alerts", tmp_path, "--once", "--alert-slack", slack.url)
        slack.answer = lambda _: 200
        run("alerts", tmp_path, "--once", "--alert-slack", slack.url)
    [message] = slack.accepted
    assert "Driven by: lost baggage" in str(message)
    assert "|Open the post>" in str(message)


@pytest.mark.slow
def test_the_hand_off_catches_up_and_then_follows_until_terminated(tmp_path):
    store(tmp_path, [{"key": "old", "sarcastic": True}])
    with Receiver() as hook:
        command = ["handoff", str(tmp_path), "--handoff-webhook", hook.url]
        assert "sent 1 post." in run(*command, "--until-caught-up").stderr
        with subprocess.Popen([*DEADPAN, *command]) as process:
            try:
                store(tmp_path, [{"key": "new", "sarcastic": True}])
                wait_for(lambda: "new" in hook.keys, 120)
            finally:
                process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert hook.keys == ["old", "new"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_forget_reads_what_export_wrote(tmp_path, suffix):
    results, listed = tmp_path / "results", tmp_path / f"posts.{suffix}"
    ids = {"1371370001234567891": "#lost bag,\n\nagain", "1371370001234567892": "fine"}
    store(results, [{"key": id, "id": id, "text": text} for id, text in ids.items()])
    run("export", results, "--to", listed, "--contains", "bag")
    assert "Would erase 1 post" in run("forget", results, "--ids", listed, "--dry-run").stderr
    assert len(scan(results).collect()) == 2
    assert "Erased 1 post" in run("forget", results, "--ids", listed).stderr
    assert scan(results).collect()["text"].to_list() == ["fine"]


def test_an_export_spares_the_archive_that_was_replayed(tmp_path):
    results, archive = tmp_path / "results", tmp_path / "posts.csv"
    archive.write_text("text\nHello\n")
    [record] = Archives([archive])
    store(results, [{"key": "1", "source": record.source}])
    with pytest.raises(StreamError, match="were read from"):
        run("export", results, "--to", archive)
    assert archive.read_text() == "text\nHello\n"


def test_compact_leaves_no_deleted_post_on_the_disk(tmp_path):
    store(tmp_path, [{"key": "1", "text": "Gone."}, {"kind": "delete", "key": "1"}])
    assert "Erased 1 deleted post" in run("compact", tmp_path).output
    assert pl.read_parquet(tmp_path / "kind=post/*/*.parquet")["text"].to_list() == [None]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["alerts", "--alert-slack", f"hooks.example/{SECRET}"], "--alert-slack: a webhook"),
        (["alerts", "--alert-webhook", f"http://127.0.0.1:{SECRET}"], "--alert-webhook: a webhook"),
        (["alerts", "--since", "1d"], "--backtest"),
        (["alerts", "--backtest"], "no dated posts"),
        (["handoff", "--handoff-watch", "ari"], "watch 'ari'"),
        (["handoff", "--handoff-sentiment", "angry"], "--handoff-sentiment: .*negative"),
        (["handoff"], "where to send"),
        (["handoff", "--handoff-topic", "../x"], "topic's name"),
        (["handoff", "--handoff-topic", "posts"], "would loop"),
        (["forget"], "what to forget"),
        (["forget", "--author", " "], "cannot be empty"),
    ],
)
def test_a_mistake_is_named_without_showing_a_webhook(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.setenv("DEADPAN_TOPIC", "posts")
    store(tmp_path, [{"key": "1"}])
    with pytest.raises((SettingsError, StreamError), match=cause) as failure:
        run(*arguments, tmp_path)
    assert "hunter2" not in str(failure.value)
