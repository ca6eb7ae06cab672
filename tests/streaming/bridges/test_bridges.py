"""The real command and a real Kafka, against a platform played on loopback."""

import json
import logging
import os
import re
import signal
import threading
import time
from contextlib import closing, suppress

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.errors import PolicyViolationError
from typer.testing import CliRunner

from deadpan.cli import app
from deadpan.inputs.formats import parse_message
from deadpan.records import Deletion, Post, Rejected
from deadpan.streaming.bridges import bluesky, connection, retry
from deadpan.streaming.bridges.position import PositionFile
from deadpan.streaming.kafka import outbox
from deadpan.streaming.kafka.client import connect, describe_topic, ensure_topic
from tests.streaming.bridges.platforms import (
    DID,
    DROP,
    HANG,
    START_US,
    FakePlatform,
    jetstream,
    refusal,
    toot,
    tweet,
)
from tests.support import wait_for

TOKEN = "s3cret-t0ken"


@pytest.fixture
def platform():
    with FakePlatform().serving() as server:
        yield server


@pytest.fixture
def bridge(platform, brokers, topic, tmp_path, monkeypatch):
    """Runs the command until it fails, or until `until()` holds and it is sent SIGTERM."""
    monkeypatch.setattr(retry, "WAITS", dict.fromkeys(retry.WAITS, (0.01, 0.05)))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("DEADPAN_X_TOKEN", TOKEN)
    monkeypatch.setenv("DEADPAN_MASTODON_TOKEN", TOKEN)

    def run(name, *flags, until=lambda: False, path=""):
        ended = threading.Event()

        def stop():
            with suppress(AssertionError):
                wait_for(lambda: ended.is_set() or until())
            if not ended.is_set():
                os.kill(os.getpid(), signal.SIGTERM)

        stopper = threading.Thread(target=stop)
        stopper.start()
        place = ["--brokers", brokers, "--topic", topic, f"--{name}-url", platform.url + path]
        result = CliRunner().invoke(app, ["bridge", name, *place, *map(str, flags)])
        ended.set()
        stopper.join()
        assert TOKEN not in f"{result.output} {result.exception}"
        return result

    return run


@pytest.fixture
def cursor(tmp_path):
    """The saved cursor, wherever under the state folder it is."""
    return lambda: next((json.loads(f.read_text())["cursor"] for f in tmp_path.rglob("*.json")), 0)


@pytest.fixture
def stored(brokers, topic):
    """Each item in the topic, with its partition."""

    def read():
        lanes = [TopicPartition(topic, n) for n in range(describe_topic(brokers, topic).partitions)]
        with closing(connect(KafkaConsumer, brokers, auto_offset_reset="earliest")) as consumer:
            consumer.assign(lanes)
            records, total = [], sum(consumer.end_offsets(lanes).values())
            while len(records) < total:
                records += [r for batch in consumer.poll(1000).values() for r in batch]
        return [(item, r.partition) for r in records for item in parse_message(r.value)]

    return read


def texts(stored):
    return sorted(item.text for item, _ in stored if isinstance(item, Post))


@pytest.mark.parametrize(("version", "path"), [(1, "/subscribe"), (2, "")])
def test_bluesky_resumes_after_a_drop_and_after_a_restart(
    bridge, platform, stored, cursor, version, path
):
    def at(second):
        return second if version == 2 else START_US + second * 1_000_000

    first, unwatched = jetstream(version, 1, "a", "acme one"), jetstream(version, 2, "b", "other")
    deletions = [jetstream(version, 4, "a"), jetstream(version, 5)]
    platform.scripts = [
        [first, unwatched, DROP],
        refusal(503),
        [unwatched, jetstream(version, 3, "c", "acme two"), "{broken", *deletions],
        [jetstream(version, 6, "d", "acme three")],
    ]
    result = bridge("bluesky", "--watch", "air=acme", path=path, until=lambda: cursor() == at(5))
    assert "Sent 2 posts, 2 deletions, 1 unreadable record" in result.output
    result = bridge("bluesky", "--watch", "air=acme", path=path, until=lambda: cursor() == at(6))
    assert result.exit_code == 0
    assert "Gap" not in result.output

    queries = [request.query for request in platform.requests]
    assert [int(query.get("cursor", 0)) for query in queries] == [0, at(2), at(2), at(5)]
    assert ("wantedCollections" in queries[0]) == (version == 1) != ("collections" in queries[0])
    items = stored()
    assert texts(items) == ["acme one", "acme three", "acme two"]
    assert {item.watches for item, _ in items if isinstance(item, Post)} == {("air",)}
    assert Deletion in {type(i) for i, _ in items if getattr(i, "author", None) == DID}
    assert [item.raw for item, _ in items if isinstance(item, Rejected)] == [b"{broken"]
    uri = f"at://{DID}/app.bsky.feed.post/a"
    post_lane, deletion_lane = (lane for item, lane in items if getattr(item, "id", None) == uri)
    assert post_lane == deletion_lane


@pytest.mark.slow
def test_bluesky_survives_errors_a_stall_and_a_cursor_that_is_too_old(
    bridge, platform, stored, cursor, monkeypatch
):
    monkeypatch.setattr(bluesky, "SILENCE_SECONDS", 1)
    platform.scripts = [
        [jetstream(2, 1, "a", "one"), '{"$type":"error","error":"ConsumerTooSlow"}'],
        [jetstream(2, 1, "a", "one")],
        refusal(400, '{"error":"CursorTooOld"}'),
        [jetstream(2, 9000, "b", "two")],
    ]
    output = bridge("bluesky", until=lambda: cursor() == 9000).output
    assert "ConsumerTooSlow" in output
    assert "nothing came for 1 s" in output
    assert "(8,999 s) may be missing" in output
    assert int(platform.requests[3].query["cursor"]) == START_US - 4_000_000
    assert texts(stored()) == ["one", "two"]


def test_the_cursor_never_passes_a_message_that_kafka_refused(
    bridge, platform, brokers, topic, cursor, monkeypatch
):
    monkeypatch.setattr(outbox, "_MAX_WAITING", 1)
    refuses_keyless = {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}}
    with closing(connect(KafkaAdminClient, brokers)) as admin:
        admin.create_topics({topic: refuses_keyless}, wait_for_metadata=True)
    platform.scripts = [[jetstream(2, 1, "a", "one"), "{keyless", jetstream(2, 3, "b", "two")]]
    assert "did not take a message" in str(bridge("bluesky").exception)
    assert cursor() == 1


def test_a_post_over_a_megabyte_passes_where_the_topic_has_room(bridge, platform, cursor, stored):
    platform.scripts = [[jetstream(2, 1, "a", "long " * 250_000)]]
    assert "too large" not in bridge("bluesky", until=lambda: cursor() == 1).output
    assert len(stored()) == 1


def test_a_post_too_large_for_the_topic_becomes_a_rejected_record(
    bridge, platform, brokers, topic, cursor, stored
):
    small = {"num_partitions": 1, "configs": {"max.message.bytes": "10000"}}
    with closing(connect(KafkaAdminClient, brokers)) as admin:
        admin.create_topics({topic: small}, wait_for_metadata=True)
    platform.scripts = [[jetstream(2, 1, "a", "long " * 2_500), jetstream(2, 2, "b", "short")]]
    assert "1 unreadable record" in bridge("bluesky", until=lambda: cursor() == 2).output
    [(rejected, _), (post, _)] = stored()
    assert "a post from Bluesky is too large for the topic" in rejected.error
    assert (rejected.raw.decode(), post.text) == (f"at://{DID}/app.bsky.feed.post/a", "short")


@pytest.mark.parametrize(("cap", "limit"), [(8 << 20, 8 << 20), (2 << 20, None)])
def test_a_topic_is_made_within_the_brokers_cap_on_messages(
    brokers, topic, monkeypatch, cap, limit
):
    create, made = KafkaAdminClient.create_topics, []

    def with_policy(admin, topics, **options):
        asked = topics[topic]["configs"].get("max.message.bytes")
        if int(asked or 0) > cap:
            raise PolicyViolationError(f"'max.message.bytes' exceeded max limit of {cap}")
        made.append(asked and int(asked))
        return create(admin, topics, **options)

    monkeypatch.setattr(KafkaAdminClient, "create_topics", with_policy)
    ensure_topic(brokers, topic, 1)
    assert (made, describe_topic(brokers, topic).partitions) == ([limit], 1)


def test_an_accounts_history_is_not_taken_for_new_posts(bridge, platform, cursor, stored):
    key_of_2024, key_of_today, long_ago = "3l3qo2vuowo2b", "3mfo7xxxxxx2b", "2024-09-09T19:46:02Z"
    platform.scripts = [
        [
            jetstream(2, 1, key_of_2024, "history", createdAt=long_ago),
            jetstream(2, 2, "named", "history", createdAt=long_ago),
            jetstream(2, 3, key_of_today, "from a wrong clock", createdAt=long_ago),
            jetstream(2, 4, "a", "new"),
            jetstream(2, 5, key_of_2024),
            jetstream(2, 6, "b", "history", createdAt=long_ago),
        ]
    ]
    output = bridge("bluesky", until=lambda: cursor() == 6).output
    assert output.count(f"old posts of {DID}") == 1
    assert "2 posts, 1 deletion" in output
    assert texts(stored()) == ["from a wrong clock", "new"]


def test_a_filtered_stream_may_be_quiet(bridge, platform, cursor, monkeypatch):
    monkeypatch.setattr(bluesky, "SILENCE_SECONDS", 0.1)
    platform.scripts = [[jetstream(2, 1, "a", "one"), DROP], [0.5, jetstream(2, 9000, "b", "two")]]
    output = bridge("bluesky", path=f"?dids={DID}", until=lambda: cursor() == 9000).output
    assert [request.query["dids"] for request in platform.requests] == [DID, DID]
    assert "Gap" not in output


def test_mastodon_names_its_server_on_posts_and_deletions(bridge, platform, stored):
    platform.scripts = [[toot("1", "one"), toot("2"), DROP]]
    bridge("mastodon", until=lambda: len(platform.requests) == 2)
    assert [item.server for item, _ in stored()] == [platform.url.removeprefix("http://")] * 2


def test_mastodon_says_which_streams_the_server_has_disabled(bridge, platform):
    access = {
        "live_feeds": {"local": "authenticated", "remote": "disabled"},
        "hashtag_feeds": {"local": "disabled", "remote": "disabled"},
    }
    platform.instance = {"configuration": {"timelines_access": access}}
    streams = [f"--mastodon-stream={name}" for name in ("public", "public:local", "#a", "user")]
    output = bridge("mastodon", *streams, until=lambda: platform.heard).output
    assert re.findall(r"has disabled (.*) posts in the stream (\S+)\.", output) == [
        ("remote", "public"),
        ("local and remote", "#a"),
    ]


def test_the_last_releases_cursor_file_is_resumed_from(bridge, platform, released):
    file = released / "bridge_cursor.json"
    file.write_text(file.read_text().replace("wss://jetstream.example", f"ws{platform.url[4:]}"))
    bridge("bluesky", "--cursor-file", file, path="/subscribe", until=lambda: platform.requests)
    assert platform.requests[0].query["cursor"] == "1772452800000000"


def test_a_cursor_file_that_is_damaged_or_in_use_is_refused(bridge, tmp_path):
    path = tmp_path / "cursor"
    with PositionFile.claim(path):
        assert "Another bridge" in str(bridge("bluesky", "--cursor-file", path).exception)
    path.write_text("my notes")
    assert "not a cursor file" in str(bridge("bluesky", "--cursor-file", path).exception)
    assert path.read_text() == "my notes"


@pytest.mark.slow
def test_mastodon_finds_its_streaming_host_and_logs_each_gap(
    bridge, platform, stored, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG, "websockets")
    monkeypatch.setattr(connection, "PING_SECONDS", 1)
    platform.instance = {"urls": {"streaming_api": platform.url.replace("http", "ws") + "/live"}}
    platform.scripts = [
        [toot("1", "one"), toot("2", "private", visibility="direct"), HANG],
        [toot("3", "two"), toot("1"), DROP],
    ]
    streams = ["--mastodon-stream", "public:local", "--mastodon-stream", "#acme"]
    output = bridge("mastodon", *streams, until=lambda: platform.heard).output
    assert output.count("Gap:") == 2
    assert "keepalive" in output
    assert platform.requests[0].path_qs == "/live/api/v1/streaming?stream=public%3Alocal"
    assert platform.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert platform.heard[0] == {"type": "subscribe", "stream": "hashtag", "tag": "acme"}
    assert TOKEN not in caplog.text
    items = stored()
    assert texts(items) == ["one", "two"]
    post_lane, deletion_lane = (lane for item, lane in items if item.id == "1")
    assert post_lane == deletion_lane

    platform.heard.clear()
    assert "Gap:" in bridge("mastodon", *streams, until=lambda: platform.heard).output


@pytest.mark.parametrize(
    ("name", "script", "message"),
    [
        ("mastodon", lambda: refusal(401, f"bad token {TOKEN}"), "DEADPAN_MASTODON_TOKEN"),
        ("mastodon", lambda: ['{"error":"Unknown stream type","status":401}'], "Unknown stream"),
        ("x", lambda: refusal(403, f"{TOKEN} has no access"), "[token] has no access"),
        ("bluesky", lambda: refusal(404), "HTTP 404"),
    ],
)
def test_a_refusal_that_waiting_cannot_cure_ends_the_bridge(
    bridge, platform, name, script, message
):
    platform.scripts = [script()]
    assert message in str(bridge(name, "--watch", "air=acme").exception)
    assert len(platform.requests) == 1


@pytest.mark.slow
def test_x_sets_its_rules_and_outlasts_a_cut_line_silence_and_a_rate_limit(
    bridge, platform, stored, monkeypatch
):
    monkeypatch.setattr(connection, "READ_SECONDS", 1.5)
    theirs = {"id": "1", "value": "cats", "tag": "someone else's"}
    platform.rules = [theirs, {"id": "2", "value": "old", "tag": "deadpan:old"}]
    one, goodbye = tweet("1", "@acme one\u2028line"), '{"errors":[{"title":"maintenance"}]}\r\n'
    platform.scripts = [
        [one[:20], one[20:], "\r\n", tweet("2", "cats"), tweet("3", "@acme cut")[:30], DROP],
        [tweet("4", "@acme two"), goodbye],
        refusal(429, **{"Retry-After": "1"}),
    ]
    output = bridge("x", "--watch", "air=@acme", until=lambda: len(platform.requests) == 4).output
    assert [rule["value"] for rule in platform.rules] == ["cats", "(@acme OR from:acme)"]
    for expected in ("Gap:", "X says: maintenance", "nothing came for 1.5 s", "in 1.0 s: HTTP 429"):
        assert expected in output
    assert [type(item) for item, _ in stored()] == [Post, Post]
    assert texts(stored()) == ["@acme one\u2028line", "@acme two"]


def test_x_says_when_it_has_no_rules_or_refuses_one(bridge, platform):
    assert "no stream rules" in str(bridge("x").exception)
    assert "RuleLengthExceeded" in str(bridge("x", "--watch", "air=" + "a" * 150).exception)
    assert platform.requests == []


def test_a_stop_during_a_long_wait_is_prompt(bridge, platform):
    platform.scripts = [refusal(429, **{"x-rate-limit-reset": str(int(time.time()) + 86_000)})]
    result = bridge("x", "--watch", "air=acme", until=lambda: platform.requests)
    assert (result.exit_code, len(platform.requests)) == (0, 1)
