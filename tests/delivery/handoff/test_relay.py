import json
from contextlib import closing, nullcontext
from datetime import UTC, datetime, timedelta
from itertools import chain, cycle

import pytest
from kafka import KafkaConsumer
from pydantic import SecretStr

from deadpan.delivery.handoff import flagged
from deadpan.delivery.handoff.outlets import TopicOutlet, WebhookOutlet
from deadpan.delivery.handoff.relay import Relay
from deadpan.delivery.handoff.webhook import DeliveryError
from deadpan.errors import StreamError
from deadpan.store import table as table_module
from deadpan.store.files import Busy
from deadpan.store.files.local import LocalFiles
from deadpan.store.pending import PendingExplanations
from deadpan.store.table import ResultTable
from deadpan.streaming.kafka.client import connect
from tests.delivery.receiver import SECRET, Receiver
from tests.support import store, wait_for


def post(number, sarcastic=True, **columns):
    identity = {"key": f"x:{number}", "platform": "x", "id": str(number)}
    return identity | {"text": "Great.", "sarcastic": sarcastic} | columns


def relay(results, hook, history=True):
    outlet = WebhookOutlet(SecretStr(hook.url))
    return closing(Relay(results, outlet, lambda _: None, history=history))


def hand_off(results, hook, **options):
    with relay(results, hook, **options) as sender:
        sender.finish()


@pytest.fixture
def hook(tmp_path):
    """A receiver that is up to date with an empty table."""
    ResultTable.create(tmp_path)
    with Receiver() as receiver:
        hand_off(tmp_path, receiver)
        yield receiver


def test_each_flagged_post_is_sent_once_across_restarts(tmp_path, hook):
    store(tmp_path, [post(1), post(2, False), post(3, None), {"kind": "rejected", "key": "r"}])
    hand_off(tmp_path, hook)
    store(tmp_path, [post(4)])
    hand_off(tmp_path, hook)
    hand_off(tmp_path, hook)
    assert hook.keys == ["x:1", "x:4"]


@pytest.mark.parametrize(("history", "expected"), [(True, range(8)), (False, [7])])
def test_a_first_start_sends_stored_posts_only_if_asked(tmp_path, monkeypatch, history, expected):
    monkeypatch.setattr(flagged, "PAGE", 3)
    store(tmp_path, map(post, range(7)))
    with Receiver() as hook:
        hand_off(tmp_path, hook, history=history)
        store(tmp_path, [post(7)])
        hand_off(tmp_path, hook, history=history)
    assert hook.keys == [f"x:{number}" for number in expected]


def test_a_commit_that_lands_after_a_newer_one_is_not_missed(tmp_path, hook, monkeypatch):
    class Behind(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) - timedelta(hours=2)

    store(tmp_path, [post(1)])
    hand_off(tmp_path, hook)
    monkeypatch.setattr(table_module, "datetime", Behind)
    store(tmp_path, [post(2)])
    hand_off(tmp_path, hook)
    assert hook.keys == ["x:1", "x:2"]


def test_compaction_and_erasure_send_nothing_again(tmp_path, hook):
    store(tmp_path, [post(1), post(2)])
    table = store(tmp_path, [post(3)])
    hand_off(tmp_path, hook)
    table.delta.optimize.compact()
    table.delta.delete("id = '2'")
    hand_off(tmp_path, hook)
    assert hook.keys == ["x:1", "x:2", "x:3"]


@pytest.mark.parametrize("lost", ["files", "log"])
def test_a_cursor_older_than_the_history_still_gets_every_post(tmp_path, hook, lost):
    for number in range(3):
        table = store(tmp_path, [post(number)])
    table.delta.optimize.compact()
    if lost == "files":
        table.delta.vacuum(0, dry_run=False, enforce_retention_duration=False)
    else:
        table.delta.create_checkpoint()
        for entry in sorted(tmp_path.glob("_delta_log/0*.json"))[:-1]:
            entry.unlink()
    hand_off(tmp_path, hook)
    store(tmp_path, [post(3)])
    hand_off(tmp_path, hook)
    assert hook.keys == ["x:0", "x:1", "x:2", "x:3"]


@pytest.mark.parametrize(
    ("deletion", "left"),
    [
        ({"key": "x:1", "id": "1"}, ["x:3"]),
        ({"key": "elsewhere", "id": "1"}, ["x:3"]),
        ({"key": "account", "author": "ANN"}, ["x:3"]),
        ({"key": "x:2", "id": "2"}, ["x:1", "x:3"]),
        ({"key": "mastodon:1", "id": "1", "platform": "mastodon"}, ["x:1", "x:2", "x:3"]),
    ],
)
def test_a_deleted_post_and_its_reposts_are_not_sent(tmp_path, hook, deletion, left):
    store(tmp_path, [post(1, author="ann"), post(2, repost_of="1"), post(3)])
    store(tmp_path, [{"kind": "delete", "platform": "x"} | deletion])
    hand_off(tmp_path, hook)
    assert hook.keys == left


def test_a_flaky_receiver_gets_everything_with_no_repeats(tmp_path, hook):
    store(tmp_path, map(post, range(5)))
    statuses = cycle([200, 200, (429, {"Retry-After": "7"})])
    hook.answer = lambda _: next(statuses)
    with relay(tmp_path, hook) as sender:
        for _ in range(2):
            with pytest.raises(DeliveryError, match="HTTP 429") as failure:
                sender.finish()
            assert failure.value.retry_after == 7
        sender.finish()
    assert hook.keys == [f"x:{number}" for number in range(5)]


def test_a_refused_post_holds_up_no_other_and_is_not_lost(tmp_path, hook):
    store(tmp_path, map(post, range(3)))
    hook.answer = lambda message: 403 if message["id"] == "1" else 200
    with pytest.raises(StreamError, match="refused: 1"):
        hand_off(tmp_path, hook)
    assert hook.keys == ["x:0", "x:2"]
    hook.answer = lambda _: 200
    hand_off(tmp_path, hook)
    hand_off(tmp_path, hook)
    assert hook.keys == ["x:0", "x:2", "x:1"]


def test_a_redirect_or_a_dead_receiver_loses_nothing_and_keeps_the_url_secret(tmp_path, hook):
    store(tmp_path, [post(1)])
    with Receiver(lambda _: (307, {"Location": hook.url})) as moved:
        with pytest.raises(DeliveryError, match="HTTP 307"):
            hand_off(tmp_path, moved)
        assert hook.attempts == []
    with pytest.raises(DeliveryError, match="Cannot reach") as failure:
        hand_off(tmp_path, moved)
    assert SECRET not in str(failure.value)
    hand_off(tmp_path, hook)
    assert hook.keys == ["x:1"]


def test_a_second_sender_is_kept_out_until_the_first_ends(tmp_path, hook):
    with relay(tmp_path, hook) as second:
        with relay(tmp_path, hook) as first:
            store(tmp_path, [post(1)])
            first.finish()
            with pytest.raises(Busy):
                second.step()
        store(tmp_path, [post(2)])
        second.finish()
    assert hook.keys == ["x:1", "x:2"]


def test_rewinding_sends_what_was_stored_since_again(tmp_path, hook):
    store(tmp_path, [post(1)])
    between = datetime.now(UTC)
    store(tmp_path, [post(2)])
    with relay(tmp_path, hook) as sender:
        sender.finish()
        sender.rewind(between)
        sender.finish()
    assert hook.keys == ["x:1", "x:2", "x:2"]


def test_kafka_gets_keyed_messages_that_fit_however_large_the_post(tmp_path, brokers, topic):
    images = ["data:image/png;base64," + "A" * 2_000_000, "https://pictures.example/1.png"]
    store(tmp_path, [post(1, images=images), post(2, text="\x01" * 2_000_000), post(3, False)])
    with closing(Relay(tmp_path, TopicOutlet(brokers, topic), print, history=True)) as sender:
        sender.finish()
    records = []
    with closing(connect(KafkaConsumer, brokers, auto_offset_reset="earliest")) as consumer:
        consumer.subscribe([topic])
        wait_for(lambda: records.extend(chain(*consumer.poll(200).values())) or len(records) >= 2)
    messages = {record.key: json.loads(record.value) for record in records}
    assert set(messages) == {b"x:1", b"x:2"}
    assert messages[b"x:1"]["images"] == images[1:]
    assert [messages[key]["truncated"] for key in (b"x:1", b"x:2")] == [False, True]
    assert max(len(record.value) for record in records) < 1_000_000


def test_an_explanation_that_comes_later_does_not_send_its_post_again(tmp_path, hook):
    store(tmp_path, [post(1, status="explanation_pending"), post(2)])
    hand_off(tmp_path, hook)
    store(tmp_path, [post(3, status="explanation_pending")])
    pending = PendingExplanations(tmp_path)
    pending.fill(pending.next(2), [{"explanation": "It is late.", "status": None}] * 2)
    hand_off(tmp_path, hook)
    assert hook.keys == ["x:1", "x:2", "x:3"]


def test_a_sender_that_lost_its_lock_goes_on_from_its_successors_place(tmp_path, hook, monkeypatch):
    answers = []  # As on S3, where a lock runs out.
    monkeypatch.setattr(
        LocalFiles, "lock", lambda *_: nullcontext(lambda: not answers or answers.pop())
    )
    with relay(tmp_path, hook) as frozen:
        frozen.open()
        store(tmp_path, [post(1)])
        hand_off(tmp_path, hook)
        store(tmp_path, [post(2)])
        answers.append(False)
        frozen.finish()
    assert hook.keys == ["x:1", "x:2"]
