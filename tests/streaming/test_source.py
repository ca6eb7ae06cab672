"""What hostile records do to the Kafka source, on a real broker."""

import json
import tracemalloc
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaProducer

from deadpan.inputs.settings import InputSettings
from deadpan.store.repair import repair
from deadpan.store.table import ResultTable
from deadpan.store.view import raw_rows
from deadpan.streaming import workers
from deadpan.streaming.kafka import bounded, reading, source
from deadpan.streaming.kafka.client import ensure_topic
from deadpan.streaming.kafka.topics import Subscription
from deadpan.streaming.selection.selector import Selector
from deadpan.streaming.selection.settings import SelectionSettings
from tests.streaming import hazards
from tests.streaming.pipelines import pipeline, stored
from tests.support import wait_for

MIB = 1 << 20
HEADERS = [("from", b"a test")]


@pytest.fixture(scope="module")
def reader():
    selector = Selector(SelectionSettings(watch=["english=lang:en,-padding"]), hazards.obey)
    with closing(reading.Reader(InputSettings(), selector)) as started:
        yield started


@pytest.fixture
def member(brokers, topic, tmp_path, reader):
    ensure_topic(brokers, topic, 2)
    with ExitStack() as stack:

        def join(**options):
            table = ResultTable.create(tmp_path)
            joined = source.KafkaSource(Subscription(brokers, (topic,)), reader, table, **options)
            return stack.enter_context(closing(joined)), table

        yield join


@pytest.fixture
def send(brokers, topic):
    def texts(values, partition=0, **options):
        with closing(KafkaProducer(bootstrap_servers=brokers, **options)) as producer:
            sent = [
                producer.send(
                    topic, json.dumps({"text": text}).encode(), b"key", HEADERS, partition
                )
                for text in values
            ]
            producer.flush()
            assert all(confirmation.get(60) for confirmation in sent)

    return texts


def slow(case):
    return pytest.param(case, marks=pytest.mark.slow)


def in_one_batch(codec):
    sizes = {"batch_size": 64 * MIB, "max_request_size": 64 * MIB}
    return {"compression_type": codec, "linger_ms": 20_000} | sizes


@pytest.mark.parametrize("text", ["die", slow("raise")])
def test_a_record_that_breaks_its_reader_is_rejected_by_name(member, send, topic, tmp_path, text):
    loop = pipeline(*member())
    send(["before", text, "after"])

    wait_for(lambda: loop.step() or loop.tally["post"] == 2)

    [row] = raw_rows(tmp_path).filter(kind="rejected").collect().to_dicts()
    assert (row["source"], row["partition"], row["offset"]) == (topic, 0, 1)
    assert (json.loads(row["raw"]), "broke its reader" in row["error"]) == ({"text": text}, True)


@pytest.mark.slow
def test_a_record_that_hangs_its_reader_holds_up_only_its_own_partition(
    member, send, tmp_path, monkeypatch
):
    monkeypatch.setattr(workers, "_READING_SECONDS", 1.5)
    joined, table = member()
    loop = pipeline(joined, table)
    send(["hang"])
    wait_for(lambda: loop.step() or joined._fetched)
    send(["behind it"])
    send(["beside it"], partition=1)

    wait_for(lambda: loop.step() or loop.tally["post"] == 2, 120)

    assert stored(tmp_path, "text") == ["beside it", None, "behind it"]
    assert stored(tmp_path, "error")[1].endswith("it hung")


@pytest.mark.parametrize("codec", ["gzip", slow("lz4"), slow("snappy"), slow("zstd")])
def test_well_compressed_records_are_inflated_a_few_at_a_time(
    member, send, tmp_path, monkeypatch, codec
):
    monkeypatch.setattr(bounded, "BYTES_PER_POLL", MIB // 2)
    loop = pipeline(*member())
    send(["padding " + "a" * (MIB // 4)] * 60 + ["last"], **in_one_batch(codec))

    tracemalloc.start()
    try:
        wait_for(lambda: loop.step() or loop.tally["post"])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert (stored(tmp_path, "offset"), peak < 8 * MIB) == ([60], True), peak


@pytest.mark.slow
def test_of_a_record_that_is_too_large_only_the_start_is_kept(member, send, tmp_path):
    loop = pipeline(*member())
    send(["a" * 40 * MIB, "after"], **in_one_batch("zstd"))

    wait_for(lambda: loop.step() or loop.tally["post"])

    assert "larger than the limit" in stored(tmp_path, "error")[0]
    assert stored(tmp_path, "offset") == [0, 1]


@pytest.mark.slow
def test_a_member_that_cannot_score_leaves_its_partitions_to_another(member, send, tmp_path):
    can_score = [True]
    leaving, _ = member(stay=lambda: can_score[0])
    send(["first"])
    wait_for(lambda: any(batch.entries for batch in leaving.poll(True)))

    can_score[0] = False
    assert (leaving.poll(True), leaving.exhausted) == ([], True)

    loop = pipeline(*member())
    send(["second"], partition=1)
    wait_for(lambda: loop.step() or loop.tally["post"] == 2)
    assert sorted(stored(tmp_path, "text")) == ["first", "second"]


@pytest.mark.slow
def test_a_quiet_member_reads_again_what_a_repair_found_lost(member, send, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_REPAIR_CHECK_SECONDS", 0.2)
    loop = pipeline(*member())
    send(["one", "two"])
    wait_for(lambda: loop.step() or loop.tally["post"] == 2)

    next(tmp_path.glob("kind=post/*/*.parquet")).write_bytes(b"")
    repair(tmp_path)

    wait_for(lambda: loop.step() or len(stored(tmp_path)) == 2)
    assert sorted(stored(tmp_path, "text")) == ["one", "two"]
