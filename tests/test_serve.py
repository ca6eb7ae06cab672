"""The Serve config's builder, up to where it hands over to Ray."""

import pytest

from deadpan import serve
from deadpan.errors import SettingsError, StoreUnavailable, StreamError
from deadpan.store.table import ResultTable
from deadpan.streaming.kafka.client import ensure_topic


@pytest.fixture
def args(brokers, topic, tmp_path):
    return {"brokers": brokers, "topic": topic, "out": str(tmp_path / "results")}


def test_it_waits_for_the_topic_and_for_the_store(args, monkeypatch):
    waited, create = [], ResultTable.create

    def away(_):
        raise StoreUnavailable("S3 does not answer.")

    def wait(cause):
        waited.append(cause)
        ensure_topic(args["brokers"], args["topic"], 1)
        monkeypatch.setattr(ResultTable, "create", create if "S3" in cause else away)

    monkeypatch.setattr(serve, "say_waiting", wait)
    monkeypatch.setattr(serve.Backoff, "failed", lambda _: 0)
    serve.build(args)

    assert ("has no topic" in waited[0], waited[-1]) == (True, "S3 does not answer.")
    assert ResultTable.exists(args["out"])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"handoff_webhook": "https://example.com/"}, "handoff_webhook has no effect"),
        ({"alert_slack": "https://example.com/"}, "`deadpan alerts`"),
        ({"http_port": 9000}, "http_options"),
        ({"since": "24h"}, "since is for `deadpan replay`"),
        ({"topic": "no topic"}, "no topic"),
    ],
)
def test_it_does_not_wait_for_what_can_never_work(args, wrong, message):
    ensure_topic(args["brokers"], args["topic"], 1)
    with pytest.raises((SettingsError, StreamError), match=message):
        serve.build(args | wrong)
