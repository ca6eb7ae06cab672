"""Posts that a real Kafka Connect worker has put on a real topic."""

import json
import subprocess
import time
from contextlib import closing

import pytest

from deadpan.errors import SettingsError
from deadpan.inputs import InputSettings, MessageReader
from deadpan.streaming.kafka import jars
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from deadpan.streaming.kafka.latest import latest_items, preview
from deadpan.streaming.kafka.topics import Subscription
from tests.inputs.producers import TIME, UNIX, lines

CONNECT_VERSION = "4.3.1"
"""The latest for which Maven has the file connector."""
TWEET = {"id_str": "1", "text": "Fine &amp; dandy", "user": {"screen_name": "ada"}}
ROW = {"id": 2, "body": "Très bien", "user_name": "bo", "posted": UNIX}
RECORDS = [
    TWEET | {"created_at": TIME},
    {"op": "c", "after": ROW},
    {"op": "d", "before": {"id": 3}},
]
TRANSFORMS = "org.apache.kafka.connect.transforms"
CONNECTORS = {
    "string": {},
    "struct": {
        "transforms": "hoist,stamp",
        "transforms.hoist.type": f"{TRANSFORMS}.HoistField$Value",
        "transforms.hoist.field": "line",
        "transforms.stamp.type": f"{TRANSFORMS}.InsertField$Value",
        "transforms.stamp.static.field": "id",
        "transforms.stamp.static.value": "the-connectors-own",
    },
}


def properties(path, values):
    path.write_text("".join(f"{name}={value}\n" for name, value in values.items()))
    return path


@pytest.mark.slow
def test_posts_come_through_kafka_connect(brokers, topic, tmp_path):
    parts = dict.fromkeys(("connect-runtime", "connect-file"), CONNECT_VERSION)
    libs = jars.fetch("connect", parts, print)
    (tmp_path / "posts").write_text(lines(*RECORDS))
    worker = {
        "bootstrap.servers": brokers,
        "listeners": "http://127.0.0.1:0",
        "key.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "offset.storage.file.filename": tmp_path / "offsets",
        "plugin.discovery": "service_load",
    }
    files = [properties(tmp_path / "worker.properties", worker)]
    for name, transforms in CONNECTORS.items():
        ensure_topic(brokers, f"{topic}-{name}", 1)
        connector = {"name": name, "topic": f"{topic}-{name}", "file": tmp_path / "posts"}
        connector |= {"connector.class": "FileStreamSource"} | transforms
        files.append(properties(tmp_path / f"{name}.properties", connector))
    subscription = Subscription(brokers, tuple(f"{topic}-{name}" for name in CONNECTORS))
    command = [jars.java(), "-Xmx256m", "-XX:TieredStopAtLevel=1", "-cp", f"{libs}/*"]
    command += ["org.apache.kafka.connect.cli.ConnectStandalone", *files]
    with subprocess.Popen(command) as connect:
        try:
            items, deadline = [], time.monotonic() + 240
            while len(items) < 6 and connect.poll() is None and time.monotonic() < deadline:
                time.sleep(2)
                items = [i for _, i in latest_items(subscription, MessageReader(InputSettings()))]
        finally:
            connect.kill()
    expected = [("1", "ada", "Fine & dandy"), ("2", "bo", "Très bien"), ("3", None, None)]
    assert [(item.id, item.author, getattr(item, "text", None)) for item in items] == expected * 2


def test_a_run_is_told_how_its_topic_is_read_and_a_new_one_is_refused_a_wrong_choice(
    brokers, topic
):
    ensure_topic(brokers, topic, 2)
    with closing(open_producer(brokers)) as producer:
        producer.send(topic, json.dumps(ROW).encode())
    subscription, wrong = Subscription(brokers, (topic,)), InputSettings(column=["author=who"])
    notes = preview(subscription, wrong, is_new=False)
    assert notes[0].startswith(f"{topic}: columns text=body, id=id, created_at=posted.")
    with pytest.raises(SettingsError, match="--column author=who names nothing"):
        preview(subscription, wrong, is_new=True)
