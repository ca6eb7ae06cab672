"""Avro and JSON Schema values, with a loopback server that follows the Schema Registry's API."""

import base64
import io
import json
import threading
from contextlib import closing
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import pytest
from typer.testing import CliRunner

from deadpan.cli import app
from deadpan.errors import StreamError
from deadpan.inputs import InputSettings, MessageReader, RegistryAway
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from tests.inputs.producers import TIME

USER = {"type": "record", "name": "shop.User", "fields": [{"name": "handle", "type": "string"}]}
REVIEW = {
    "type": "record",
    "name": "shop.Review",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "body", "type": ["null", "string"]},
        {"name": "posted", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "user", "type": "shop.User"},
    ],
}
VALUE = {
    "id": 7,
    "body": "Oh joy",
    "posted": datetime.fromisoformat(TIME),
    "user": {"handle": "ada"},
}
PARSED = fastavro.parse_schema([USER, REVIEW])
ANSWERS = {
    "/schemas/ids/10": {
        "schema": json.dumps(REVIEW),
        "references": [{"name": "shop.User", "subject": "users/v", "version": 1}],
    },
    "/subjects/users%2Fv/versions/1": {"schema": json.dumps(USER)},
    "/schemas/ids/11": {"schema": 'syntax = "proto3";', "schemaType": "PROTOBUF"},
    "/schemas/ids/12": {"schema": '"string"'},
}


def framed(schema_id, body):
    return b"\0" + schema_id.to_bytes(4) + body


def avro(value=VALUE):
    file = io.BytesIO()
    fastavro.schemaless_writer(file, PARSED, value)
    return framed(10, file.getvalue()[1:])  # Without the union's index.


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        unknown = {"error_code": 40403, "message": "Schema not found"}
        answer = ANSWERS.get(self.path.partition("?")[0], unknown)
        status = self.server.failure or (404 if answer is unknown else 200)
        if self.headers["Authorization"] != f"Basic {base64.b64encode(b'ada:secret').decode()}":
            status = 401
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.end_headers()
        self.wfile.write(b"Sorry" if self.server.failure else json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr("deadpan.inputs.registry._REST_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.failure = 0, None
        server.settings = {
            "schema_registry": f"http://127.0.0.1:{server.server_port}/",
            "schema_registry_username": "ada",
            "schema_registry_password": "secret",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def reader(registry, **changes):
    return MessageReader(InputSettings(**registry.settings | changes))


def facts(items):
    return [(post.id, post.text, post.author, post.created_at) for post in items]


POST = ("7", "Oh joy", "ada", VALUE["posted"])


def test_avro_is_read_and_its_schemas_are_asked_for_once(registry):
    messages = reader(registry)
    assert facts(messages.read(avro()) + messages.read(avro())) == [POST, POST]
    assert registry.requests == 2


def test_json_within_an_avro_string_is_unwrapped(registry):
    body = b'{"text": "Oh joy"}'
    assert reader(registry).read(framed(12, bytes([2 * len(body)]) + body))[0].text == "Oh joy"


@pytest.mark.parametrize("schema_id", [1, 10, 0x0A0D7B22])
def test_json_schema_needs_no_registry(read, schema_id):
    value = framed(schema_id, b'{"text": "Oh joy"}')
    assert MessageReader(InputSettings()).read(value)[0].text == "Oh joy"
    assert read(value + value + b"\n" + value).texts == ["Oh joy"] * 3


@pytest.mark.parametrize("status", [500, 429, 404, 200])
def test_a_registry_that_fails_means_waiting(registry, status):
    messages, registry.failure = reader(registry), status
    with pytest.raises(RegistryAway, match="The Schema Registry at http"):
        messages.read(avro())
    registry.failure = None
    assert facts(messages.read(avro())) == [POST]


def test_a_registry_that_is_gone_or_refuses_us_means_waiting(registry):
    with pytest.raises(RegistryAway, match=r"401.*schema_registry_username"):
        reader(registry, schema_registry_password="wrong").read(avro())
    registry.shutdown()
    registry.server_close()
    with pytest.raises(RegistryAway, match="cannot be reached"):
        reader(registry).read(avro())


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (framed(11, b"\0\x08\x07"), "schema 11 is Protobuf"),
        (framed(99, b"\x02a"), "does not know schemas/ids/99"),
        (avro()[:9], "does not fit Avro schema 10"),
    ],
)
def test_a_value_that_no_wait_would_mend_is_rejected(registry, value, error):
    [rejected] = reader(registry).read(value)
    assert (error in rejected.error, rejected.raw) == (True, value)


def test_without_a_registry_the_setting_is_named(read):
    advice = r"Avro.*schema id 10.*--schema-registry"
    with pytest.raises(StreamError, match=advice):
        read(avro())
    assert "--schema-registry" in MessageReader(InputSettings()).read(avro())[0].error


def test_saved_values_are_read_from_a_file(read, registry):
    assert facts(read(avro() + b"\n" + avro() + avro(), **registry.settings).items) == [POST] * 3


@pytest.mark.parametrize("codec", ["null", "deflate"])
def test_a_container_file_brings_its_own_schema(read, codec):
    file = io.BytesIO()
    fastavro.writer(file, [USER, REVIEW], [VALUE] * 3, codec, sync_interval=1)
    assert facts(read(file.getvalue()).items) == [POST] * 3
    cut = read(file.getvalue()[:-20])
    assert (len(cut.posts), ["damaged Avro" in error for error in cut.errors]) == (2, [True])


def test_a_password_never_travels_in_the_clear():
    with pytest.raises(ValueError, match="https://"):
        InputSettings(
            schema_registry="http://registry.example",
            schema_registry_username="ada",
            schema_registry_password="secret",
        )


def test_avro_on_a_real_topic_is_inspected(registry, brokers, topic, monkeypatch):
    ensure_topic(brokers, topic, 1)
    with closing(open_producer(brokers)) as producer:
        producer.send(topic, avro())
    for name, value in registry.settings.items():
        monkeypatch.setenv(f"DEADPAN_{name.upper()}", value)
    result = CliRunner().invoke(app, ["inspect", "--brokers", brokers, "--topic", topic])
    assert "post (7, 2024-03-25 08:05:00 UTC, @ada): Oh joy" in result.stdout
