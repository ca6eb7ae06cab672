"""The Kafka source and the publisher, on a real broker."""

import base64
import json
import os
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition

from deadpan.errors import StreamError
from deadpan.inputs.archives import Archives
from deadpan.store.table import ResultTable
from deadpan.streaming.kafka.client import describe_topic, ensure_topic
from deadpan.streaming.kafka.lag import LagMeter
from deadpan.streaming.kafka.publish import Publisher
from deadpan.streaming.kafka.source import KafkaSource
from deadpan.streaming.kafka.topics import Subscription
from tests.streaming.pipelines import pipeline, reader, stored
from tests.support import wait_for


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def consume(brokers, topic, out):
    def until_caught_up(*watches):
        table, wanted = ResultTable.create(out), Subscription(brokers, (topic,))
        with ExitStack() as stack:
            source = KafkaSource(wanted, reader(*watches), table)
            loop = pipeline(stack.enter_context(closing(source)), table)
            lag = stack.enter_context(closing(LagMeter(wanted, ResultTable(out))))
            wait_for(lambda: loop.step() or not lag.measure().total, 120)

    return until_caught_up


@pytest.fixture
def send(brokers, topic):
    def messages(values, partitions=1, **options):
        ensure_topic(brokers, topic, partitions)
        with closing(KafkaProducer(bootstrap_servers=brokers, **options)) as producer:
            sent = [
                producer.send(topic, value, b"key", partition=number % partitions)
                for number, value in enumerate(values)
            ]
            for confirmation in sent:
                confirmation.get(60)

    return messages


def posts(numbers):
    return [
        json.dumps({"id": str(number), "text": f"post {number}"}).encode() for number in numbers
    ]


def ids(out):
    return sorted(int(one) for one in stored(out) if one)


def test_a_second_run_goes_on_from_the_table(send, consume, out):
    send(posts(range(50)), partitions=3)
    consume()
    send(posts(range(50, 80)), partitions=3)
    consume()
    assert ids(out) == list(range(80))


def test_a_join_that_ends_between_two_polls_is_not_forgotten(send, brokers, topic, out):
    send(posts(range(3)))
    table = ResultTable.create(out)
    with closing(KafkaSource(Subscription(brokers, (topic,)), reader(), table)) as source:
        # With no room, a poll returns before the broker can answer.
        wait_for(lambda: source.poll(False) or source._consumer.assignment(), 30)
        assert len(wait_for(lambda: source.poll(True))[0].entries) == 3


def test_garbage_is_rejected_and_tombstones_are_passed(send, consume, out):
    send([b"\xff not json", *posts([1]), None])
    consume()
    assert sorted(stored(out, "kind")) == ["post", "rejected"]


def test_posts_outside_the_watches_move_the_position_and_leave_no_row(send, consume, out):
    send(posts(range(40)))
    consume("three=3")
    assert ids(out) == [3]


def test_every_compression_codec_is_read(send, consume, out):
    for number, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        send(posts([number]), compression_type=codec)
    consume()
    assert ids(out) == [0, 1, 2, 3]


def test_aborted_transactions_are_not_stored_and_do_not_stall(brokers, topic, consume, out):
    ensure_topic(brokers, topic, 1)
    with closing(KafkaProducer(bootstrap_servers=brokers, transactional_id=topic)) as producer:
        producer.init_transactions()
        for post, end in zip(posts([1, 2]), ("commit", "abort"), strict=True):
            producer.begin_transaction()
            producer.send(topic, post).get(60)
            getattr(producer, f"{end}_transaction")()
    consume()
    assert ids(out) == [1]


def test_offsets_lost_to_retention_are_reported(brokers, topic, send, consume, out):
    send(posts(range(3)))
    consume()
    send(posts(range(3, 10)))
    with closing(KafkaAdminClient(bootstrap_servers=brokers)) as admin:
        admin.delete_records({TopicPartition(topic, 0): 8})
    consume()
    assert ids(out) == [0, 1, 2, 8, 9]
    assert "Kafka no longer holds offset 3; reading went on from 8" in stored(out, "error")


@pytest.mark.parametrize("count", [2, 5, 9], ids=["shorter", "as long", "longer"])
def test_a_topic_made_anew_is_read_from_its_start(brokers, topic, send, out, count):
    send(posts(range(5)))
    table = ResultTable.create(out)
    with closing(KafkaSource(Subscription(brokers, (topic,)), reader(), table)) as source:
        loop = pipeline(source, table)
        wait_for(lambda: loop.step() or loop.tally["post"] == 5)
        with closing(KafkaAdminClient(bootstrap_servers=brokers)) as admin:
            admin.delete_topics([topic])
            wait_for(lambda: topic not in admin.list_topics())
        send(posts(range(5, 5 + count)))
        wait_for(lambda: loop.step() or loop.tally["post"] >= 5 + count)
    assert ids(out) == list(range(5 + count))


def test_a_pattern_takes_in_later_topics_but_never_the_hand_off(brokers, topic, out):
    def send_to(suffix, number):
        ensure_topic(brokers, topic + suffix, 1)
        with closing(KafkaProducer(bootstrap_servers=brokers)) as producer:
            producer.send(topic + suffix, *posts([number])).get(60)

    for number, suffix in enumerate(["-flagged", "-a-b", "-a"]):
        send_to(suffix, number)
    wanted = Subscription(brokers, pattern=f"{topic}-[a-z]+", never=f"{topic}-flagged")
    with closing(KafkaSource(wanted, reader(), table := ResultTable.create(out))) as source:
        loop = pipeline(source, table)
        wait_for(lambda: loop.step() or loop.tally["post"])
        send_to("-b", 3)
        wait_for(lambda: loop.step() or loop.tally["post"] > 1)
    assert (ids(out), stored(out, "source")) == ([2, 3], [f"{topic}-a", f"{topic}-b"])


def test_a_member_joining_midway_doubles_and_loses_nothing(brokers, topic, send, out):
    send(posts(range(200)), partitions=4)
    wanted = Subscription(brokers, (topic,))
    with ExitStack() as stack:

        def member():
            table = ResultTable.create(out)
            source = KafkaSource(wanted, reader(), table)
            return pipeline(stack.enter_context(closing(source)), table)

        first = member()
        wait_for(lambda: first.step() or first.tally["post"])
        second, sent = member(), 200
        lag = stack.enter_context(closing(LagMeter(wanted, ResultTable(out))))

        def both_have_worked():
            nonlocal sent
            send(posts(range(sent, sent := sent + 4)), partitions=4)
            return first.step() or second.step() or second.tally["post"]

        wait_for(both_have_worked, 120)
        wait_for(lambda: first.step() or second.step() or not lag.measure().total, 120)
    assert ids(out) == list(range(sent))


def test_publishing_inlines_pictures_and_passes_bad_lines_on(
    brokers, topic, consume, out, tmp_path
):
    picture = os.urandom(2 << 20)  # Past Kafka's usual limit.
    (tmp_path / "big.png").write_bytes(picture)
    (tmp_path / "a.jsonl").write_text('{"id": "1", "images": ["big.png"], "label": 1}\n{oops\n')
    Publisher(brokers, topic).publish(Archives([tmp_path / "a.jsonl"]))
    consume()
    assert sorted(stored(out, "kind")) == ["post", "rejected"]
    assert [f"data:image/png;base64,{base64.b64encode(picture).decode()}"] in stored(out, "images")
    assert '{"label":1}' in stored(out, "extra")


def test_a_picture_too_large_for_the_topic_is_left_out(brokers, topic, consume, out, tmp_path):
    with closing(KafkaAdminClient(bootstrap_servers=brokers)) as admin:
        admin.create_topics(
            {topic: {"configs": {"max.message.bytes": "50000"}}}, wait_for_metadata=True
        )
    (tmp_path / "big.png").write_bytes(os.urandom(100_000))
    (tmp_path / "a.jsonl").write_text('{"id": "1", "text": "look", "images": ["big.png"]}')
    publisher = Publisher(brokers, topic)
    publisher.publish(Archives([tmp_path / "a.jsonl"]))
    consume()
    assert (stored(out, "text"), publisher.pictures_left_out) == (["look"], 1)


def test_speed_keeps_the_posts_own_pace(brokers, topic, tmp_path, monkeypatch):
    lines = [json.dumps({"text": "a", "created_at": f"2026-03-02T0{n}:00:00Z"}) for n in (1, 2, 0)]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    waits = []
    clock = SimpleNamespace(monotonic=lambda: sum(waits), sleep=waits.append)
    monkeypatch.setattr("deadpan.streaming.kafka.publish.time", clock)
    Publisher(brokers, topic).publish(Archives([tmp_path / "a.jsonl"]), speed=60)
    assert waits == [0, 60, 0]


def test_a_missing_topic_is_named_and_not_created(brokers, topic):
    for _ in range(2):
        with pytest.raises(StreamError, match=f"has no topic {topic}"):
            describe_topic(brokers, topic)
