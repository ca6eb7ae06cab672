import threading
from datetime import UTC, datetime

import pytest

from deadpan.delivery import follow
from deadpan.delivery.follow import following
from deadpan.errors import StreamError
from deadpan.settings import Settings
from deadpan.store.table import ResultTable
from deadpan.store.troubles import read_troubles
from tests.delivery.alerts.feeds import spike
from tests.delivery.receiver import SECRET, Receiver
from tests.support import store, wait_for


def beside(results, said, **settings):
    ResultTable.create(results)
    chosen = Settings.of(**settings)
    return following(results, chosen.alerts, chosen.handoff, brokers=None, say=said.append)


def commit(results, key):
    store(results, [{"key": key, "sarcastic": True, "created_at": datetime.now(UTC)}])


def test_posts_are_handed_off_during_the_run_and_at_its_end(tmp_path):
    commit(tmp_path, "before")
    said = []
    with Receiver() as hook, beside(tmp_path, said, handoff_webhook=hook.url):
        commit(tmp_path, "during")
        wait_for(lambda: hook.keys)
        commit(tmp_path, "last")
    assert hook.keys == ["during", "last"]
    assert said == []


def test_a_spike_is_said_with_no_webhook_set(tmp_path):
    said = []
    with beside(tmp_path, said):
        store(tmp_path, spike(datetime.now(UTC)))
    assert said[0].startswith("Sarcasm is spiking in air")


def test_failures_are_said_and_do_not_end_the_run(tmp_path):
    said = []
    ResultTable.create(tmp_path)
    (tmp_path / "_deadpan").mkdir(exist_ok=True)
    (tmp_path / "_deadpan/alerts.json").write_text("?")
    with Receiver(lambda _: 401) as hook, beside(tmp_path, said, handoff_webhook=hook.url):
        commit(tmp_path, "one")
        wait_for(lambda: "HTTP 401" in str(said) and "damaged" in str(said))
        wait_for(lambda: len(read_troubles(tmp_path)) == 2)
        causes = {trouble.name: trouble.cause for trouble in read_troubles(tmp_path)}
        assert causes["Hand-off to the webhook"] == "Got HTTP 401 from the webhook."
        hook.answer = lambda _: 200
    assert hook.keys == ["one"]
    assert read_troubles(tmp_path) == []
    assert SECRET not in str(said)


def test_a_receiver_that_hangs_does_not_hold_up_the_exit(tmp_path, monkeypatch):
    monkeypatch.setattr(follow, "LAST_ATTEMPT_SECONDS", 0.2)
    said, release = [], threading.Event()
    with Receiver(lambda _: release.wait(60) and 200) as hook:
        with beside(tmp_path, said, handoff_webhook=hook.url):
            commit(tmp_path, "one")
        assert hook.accepted == []
        assert "Hand-off to the webhook: not finished" in said[-1]
        release.set()
        wait_for(lambda: hook.accepted)


def test_a_topic_with_no_brokers_is_refused_before_the_run_starts(tmp_path):
    with pytest.raises(StreamError, match="--brokers"), beside(tmp_path, [], handoff_topic="out"):
        pass
