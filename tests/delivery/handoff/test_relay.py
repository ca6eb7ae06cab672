import base64
import hmac
import json
from contextlib import closing, nullcontext
from datetime import UTC, datetime, timedelta
from itertools import chain, cycle

import pytest
from kafka import KafkaConsumer

from deadpan.cli.forget import erasure, request
from deadpan.delivery.handoff import stored
from deadpan.delivery.handoff.choice import Choice
from deadpan.delivery.handoff.outlets import TopicOutlet, outlets
from deadpan.delivery.handoff.relay import Relay
from deadpan.delivery.handoff.settings import HandoffSettings
from deadpan.delivery.webhook import DeliveryError
from deadpan.errors import StreamError
from deadpan.store import log
from deadpan.store.erasing import erase_deleted
from deadpan.store.files import Busy
from deadpan.store.files.local import LocalFiles
from deadpan.store.pending import PendingExplanations
from deadpan.store.table import ResultTable
from deadpan.store.upkeep import keep_up
from deadpan.streaming.kafka.client import connect
from tests.delivery.receiver import SECRET, Receiver
from tests.support import store, wait_for


def post(number, sarcastic=True, **columns):
    identity = {"key": f"x:{number}", "platform": "x", "id": str(number)}
    return identity | {"text": "Great.", "sarcastic": sarcastic} | columns


def relay(results, hook, history=True, **given):
    settings = HandoffSettings(handoff_webhook=hook.url, **given)
    [outlet] = outlets(settings, None)
    return closing(Relay(results, outlet, Choice.of(settings), lambda _: None, history=history))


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


def test_upkeep_between_two_starts_has_no_post_sent_again(tmp_path, hook):
    for number in (0, 2):
        store(tmp_path, [post(number)])
        store(tmp_path, [post(number + 1)])
        keep_up(tmp_path, is_last=True)
        hand_off(tmp_path, hook)
    assert hook.keys == ["x:0", "x:1", "x:2", "x:3"]


@pytest.mark.parametrize(("history", "expected"), [(True, range(8)), (False, [7])])
def test_a_first_start_sends_stored_posts_only_if_asked(tmp_path, monkeypatch, history, expected):
    monkeypatch.setattr(stored, "PAGE", 3)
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
    monkeypatch.setattr(log, "datetime", Behind)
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
    with closing(
        Relay(tmp_path, TopicOutlet(brokers, topic), Choice(), print, history=True)
    ) as sender:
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


def explain(results, count):
    pending = PendingExplanations(results)
    pending.fill(pending.next(count), [{"explanation": "It is late.", "status": None}] * count)


def newest(hook):
    """What a receiver holds that keeps each key's message with the latest time."""
    return {
        key: max(
            (message for message in hook.accepted if message["key"] == key),
            key=lambda message: datetime.fromisoformat(message["processed_at"]),
        )
        for key in hook.keys
    }


def deletion(number):
    return {"kind": "delete", "key": f"x:{number}", "platform": "x", "id": str(number)}


def test_a_late_explanation_follows_as_a_newer_message(tmp_path, hook):
    store(tmp_path, [post(1, status="explanation_pending"), post(2)])
    with relay(tmp_path, hook) as sender:
        sender.finish()
        store(tmp_path, [post(3, status="explanation_pending")])
        explain(tmp_path, 1)
        sender.finish()
    explain(tmp_path, 1)
    hand_off(tmp_path, hook)
    hand_off(tmp_path, hook)
    assert sorted(hook.keys) == ["x:1", "x:1", "x:2", "x:3", "x:3"]
    assert [newest(hook)[key]["explanation"] for key in ("x:1", "x:3")] == ["It is late."] * 2


@pytest.mark.parametrize("meanwhile", ["nothing", "erased", "log cleaned", "forgotten"])
def test_a_deletion_follows_as_a_newer_and_empty_message(tmp_path, hook, meanwhile):
    store(tmp_path, [post(1, author="ann"), post(2, repost_of="1"), post(3), post(4, False)])
    hand_off(tmp_path, hook)
    if meanwhile == "forgotten":
        erasure.forget(tmp_path, request.plan(tmp_path, [], [request.Request("ann")]))
    else:
        store(tmp_path, [deletion(1), deletion(4), deletion(99)])
    table = store(tmp_path, [post(5, False)])
    if meanwhile == "erased":
        erase_deleted(table)
    if meanwhile == "log cleaned":
        table.delta.create_checkpoint()
        for entry in sorted(tmp_path.glob("_delta_log/0*.json"))[:-1]:
            entry.unlink()
    hand_off(tmp_path, hook)
    hand_off(tmp_path, hook)
    erased = [message for message in hook.accepted if message["status"] == "erased"]
    assert sorted(message["key"] for message in erased) == ["x:1", "x:2"]
    assert {key: m["text"] for key, m in newest(hook).items()} == {
        "x:1": "",
        "x:2": "",
        "x:3": "Great.",
    }
    assert erased[0].keys() == hook.accepted[0].keys()
    assert "ann" not in str(erased)


NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)


def edit(number, sarcastic, minute=0, **columns):
    edited_at = NOON + timedelta(minutes=minute)
    return post(number, sarcastic, edited_at=edited_at, text=f"Edit {minute}.") | columns


def told(hook):
    return [(m["key"], m["text"], m["sarcastic"], m["withdrawn"]) for m in hook.accepted]


def test_each_later_version_of_a_sent_post_follows_whatever_its_verdict(tmp_path, hook):
    versions = [post(1), post(1, False), edit(1, None, 1), edit(1, True, 2), edit(1, False, 3)]
    for row in [*versions, deletion(1)]:
        store(tmp_path, [row, post(2, False)])
        hand_off(tmp_path, hook)
        assert newest(hook) == {"x:1": hook.accepted[-1]}
    hand_off(tmp_path, hook)
    assert told(hook) == [
        ("x:1", "Great.", True, False),
        ("x:1", "Great.", False, True),
        ("x:1", "Edit 1.", None, True),
        ("x:1", "Edit 2.", True, False),
        ("x:1", "Edit 3.", False, True),
        ("x:1", "", None, True),
    ]


@pytest.mark.parametrize("is_first_start", [False, True])
def test_a_post_that_was_never_sent_is_not_withdrawn(tmp_path, is_first_start):
    ResultTable.create(tmp_path)
    with Receiver() as hook:
        if not is_first_start:
            hand_off(tmp_path, hook)
        store(tmp_path, [post(1), post(2), edit(2, False), post(3)])
        for _ in range(2):
            hand_off(tmp_path, hook)
    assert hook.keys == ["x:1", "x:3"]


def test_a_withdrawal_outlasts_a_refusal_and_new_limits_withdraw_nothing(tmp_path, hook):
    store(tmp_path, [post(1, score=0.9), post(2, score=0.6)])
    hand_off(tmp_path, hook)
    store(tmp_path, [edit(2, True, score=0.6)])
    hand_off(tmp_path, hook)
    store(tmp_path, [edit(1, True, score=0.7)])
    hook.accepted.clear()
    hook.answer = lambda _: 400
    with pytest.raises(StreamError, match="refused: 1"):
        hand_off(tmp_path, hook, handoff_min_score=0.8)
    hook.answer = lambda _: 200
    for _ in range(2):
        hand_off(tmp_path, hook, handoff_min_score=0.8)
    assert told(hook) == [("x:1", "Edit 0.", True, True)]


def test_a_post_that_is_edited_out_of_every_watch_is_erased_and_can_come_back(tmp_path, hook):
    out_of_watches = {"kind": "delete", "key": "x:1", "edited_at": NOON}
    for row in [post(1), out_of_watches, edit(1, True, 1), deletion(1)]:
        store(tmp_path, [row])
        hand_off(tmp_path, hook)
    assert [message["text"] for message in hook.accepted] == ["Great.", "", "Edit 1.", ""]
    times = [message["processed_at"] for message in hook.accepted]
    assert times == sorted(set(times))


def test_a_repost_is_erased_when_its_original_turns_out_to_be_a_deleted_accounts(tmp_path, hook):
    store(tmp_path, [post(2, repost_of="1"), deletion(0) | {"id": None, "author": "ann"}])
    hand_off(tmp_path, hook)
    store(tmp_path, [post(1, False, author="ann")])
    hand_off(tmp_path, hook)
    assert [(m["key"], m["status"]) for m in hook.accepted] == [("x:2", None), ("x:2", "erased")]


def test_a_first_start_tells_nothing_of_posts_that_are_deleted_already(tmp_path):
    store(tmp_path, [post(1), post(2), post(3), deletion(2)])
    with Receiver() as hook:
        for _ in range(2):
            hand_off(tmp_path, hook)
    assert hook.keys == ["x:1", "x:3"]


def test_a_forgotten_post_is_erased_under_the_key_that_release_0_1_sent(tmp_path, hook):
    store(tmp_path, [post(1, key="1", platform=None, partition=1 << 40)])
    hand_off(tmp_path, hook)
    erasure.forget(tmp_path, request.plan(tmp_path, [request.Request("1")], []))
    hand_off(tmp_path, hook)
    assert newest(hook)["1"]["status"] == "erased"


def test_a_deletion_outlasts_a_refusal_a_skip_and_narrower_limits(tmp_path, hook):
    store(tmp_path, [post(1, watches=["air"])])
    hand_off(tmp_path, hook)
    store(tmp_path, [deletion(1)])
    hook.answer = lambda _: 400
    with relay(tmp_path, hook, handoff_watch="rail") as sender:
        sender.rewind(datetime.now(UTC))
        with pytest.raises(StreamError, match="refused: 1"):
            sender.finish()
    hook.answer = lambda _: 200
    hand_off(tmp_path, hook)
    assert [message["status"] for message in hook.accepted] == [None, "erased"]


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, "123"),
        ({"handoff_watch": "AIR"}, "12"),
        ({"handoff_min_score": 0.8}, "13"),
        ({"handoff_sentiment": ["negative"]}, "13"),
        ({"handoff_complaints": True}, "1234"),
        ({"handoff_complaints": True, "handoff_watch": "air", "handoff_min_score": 0.8}, "14"),
    ],
    ids=str,
)
def test_limits_choose_the_posts_and_their_deletions(tmp_path, hook, limits, expected):
    air = {"watches": ["air"], "sentiment": "negative", "score": 0.1}
    rows = [
        post(1, **air | {"score": 0.9, "target": "@air"}),
        post(2, **air | {"score": 0.6, "sentiment": "positive"}),
        post(3, **air | {"score": 0.9, "watches": None}),
        post(4, False, **air),
        post(5, False, **air | {"sentiment": "neutral"}),
        post(6, False, **air, repost_of="4"),
    ]
    store(tmp_path, rows)
    hand_off(tmp_path, hook, **limits)
    store(tmp_path, map(deletion, range(1, 7)))
    hand_off(tmp_path, hook, **limits)
    assert "".join(sorted(message["id"] for message in hook.accepted)) == "".join(
        sorted(expected * 2)
    )
    assert (hook.accepted[0]["sentiment"], hook.accepted[0]["target"]) == ("negative", "@air")


@pytest.mark.parametrize(
    ("auth", "name", "value"),
    [("Bearer a:b", "Authorization", "Bearer a:b"), ("X-Api-Key: k", "X-Api-Key", "k")],
)
def test_a_request_has_the_auth_header_and_a_signature(tmp_path, hook, auth, name, value):
    key = b"0123456789abcdef0123456789abcdef"
    store(tmp_path, [post(1)])
    secret = "whsec_" + base64.b64encode(key).decode()
    hand_off(tmp_path, hook, handoff_auth=auth, handoff_secret=secret)
    [(headers, body)] = hook.requests
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    assert (headers[name], headers["webhook-signature"]) == (value, f"v1,{digest}")


def test_the_last_releases_hand_off_goes_on_where_it_stopped(released):
    results = released / "results"
    before = list(map(json.loads, (released / "handed_off.jsonl").read_text().splitlines()))
    with Receiver() as hook:
        hand_off(results, hook)
        explain(results, 1)
        hand_off(results, hook)
    times = {message["processed_at"] for message in before}
    assert not any(message["processed_at"] in times for message in hook.accepted)
    assert all(message.keys() >= before[0].keys() for message in hook.accepted)
    assert newest(hook)["x:5"]["status"] == "erased"
    assert newest(hook)["x:9"]["explanation"] == "It is late."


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
