"""Avro and JSON Schema values, with a real registry and with a loopback server that can fail."""

import base64
import io
import json
import os
import socket
import subprocess
import tarfile
import threading
import time
from contextlib import closing, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import httpx
import platformdirs
import pytest
from typer.testing import CliRunner

from deadpan.cli import app
from deadpan.errors import StreamError
from deadpan.inputs import InputSettings, MessageReader, RegistryAway
from deadpan.inputs.archives import binary
from deadpan.store.view import scan
from deadpan.streaming.kafka import jars
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from tests import support
from tests.inputs.producers import TIME
from tests.processes import Running

APICURIO = "2.6.13.Final"
CODECS = ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"]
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
SURVEY = {
    "type": "record",
    "name": "Survey",
    "fields": [
        {"name": "nr", "type": "long"},
        {"name": "q", "type": {"type": "map", "values": "string"}},
        {"name": "filled", "type": "string"},
    ],
}
SURVEY_KEY = SURVEY | {"fields": SURVEY["fields"][:1]}
PARSED = fastavro.parse_schema([USER, REVIEW])
ANSWERS = {
    "/schemas/ids/10": {
        "schema": json.dumps(REVIEW),
        "references": [{"name": "shop.User", "subject": "users/v", "version": 1}],
    },
    "/subjects/users%2Fv/versions/1": {"schema": json.dumps(USER)},
    "/schemas/ids/11": {"schema": 'syntax = "proto3";', "schemaType": "PROTOBUF"},
    "/schemas/ids/12": {"schema": '"string"'},
    "/schemas/ids/13": {"schema": json.dumps(SURVEY)},
    "/schemas/ids/14": {"schema": json.dumps(SURVEY_KEY)},
}


def framed(schema_id, body):
    return b"\0" + schema_id.to_bytes(4) + body


def avro(schema_id=10):
    file = io.BytesIO()
    fastavro.schemaless_writer(file, PARSED, VALUE)
    return framed(schema_id, file.getvalue()[1:])  # Without the union's index.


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


@pytest.mark.parametrize("codec", CODECS)
def test_a_block_past_the_limit_is_refused_however_well_it_packs(read, monkeypatch, codec):
    monkeypatch.setattr(binary, "MAX_HELD_BYTES", 1 << 20)
    file = io.BytesIO()
    values = [VALUE, VALUE | {"body": "a" * (2 << 20)}]
    fastavro.writer(file, [USER, REVIEW], values, codec, sync_interval=1)
    reading = read(file.getvalue())
    [error] = reading.errors
    assert facts(reading.posts) == [POST]
    assert "a block is past the limit of 1 MiB" in error


@pytest.mark.parametrize("codec", CODECS)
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


@pytest.mark.slow
def test_a_run_waits_for_its_registry_and_reads_by_the_chosen_columns(
    registry, brokers, topic, tmp_path
):
    def encoded(schema_id, schema, value):
        file = io.BytesIO()
        fastavro.schemaless_writer(file, schema, value)
        return framed(schema_id, file.getvalue())

    ensure_topic(brokers, topic, 1)
    with closing(open_producer(brokers)) as producer:
        for number in (1, 2):
            answers = {"first": f"Answer {number}", "second": "ada"}
            survey = {"nr": number, "q": answers, "filled": "03/04/2024 10:00"}
            producer.send(topic, encoded(13, SURVEY, survey))
        producer.send(topic, None, encoded(14, SURVEY_KEY, {"nr": 2}))
    choices = ["id=nr", "text=q.first", "author=q.second", "created_at=filled"]
    command = [
        *(*support.DEADPAN, "run", "--brokers", brokers, "--topic", topic, "--until-caught-up"),
        *("--out", tmp_path / "out", "--http-port", 0, "--no-explain", "--no-images"),
        *("--schema-registry", registry.settings["schema_registry"]),
        *("--date-order", "dmy", "--timezone", "Europe/Berlin"),
        *(f"--column={choice}" for choice in choices),
    ]
    account = {
        f"DEADPAN_{name.upper()}": registry.settings[name] for name in [*registry.settings][1:]
    }
    registry.failure = 503
    with Running(command, tmp_path / "log", env=os.environ | account) as run:
        run.prints("Schema Registry at .* answers 503")
        registry.failure = None
        assert run.process.wait(300) == 0, run.output
    assert "secret" not in run.output
    assert "text=q.first" in run.output  # Although nothing could be read at the start.
    posts = scan(tmp_path / "out").select("id", "text", "author", "created_at").collect()
    assert posts.rows() == [("1", "Answer 1", "ada", datetime.fromisoformat("2024-04-03T08:00Z"))]


@pytest.fixture
def apicurio(tmp_path):
    """The address of a real registry's Confluent API, which keeps its schemas in memory."""
    cache, name = platformdirs.user_cache_path("deadpan"), f"apicurio-registry-app-{APICURIO}"
    if not (cache / f"{name}-all.tar.gz").exists():
        artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{APICURIO}:tar.gz:all"
        copy = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
        command = ["mvn", "-B", "-q", copy, artifact, f"-DoutputDirectory={cache}"]
        subprocess.run(command, cwd=tmp_path, check=True)
    with tarfile.open(cache / f"{name}-all.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}", "-Xmx400m"]
    command = [jars.java(), *options, "-XX:TieredStopAtLevel=1", "-jar", f"{name}-runner.jar"]
    url, deadline = f"http://127.0.0.1:{port}/apis/ccompat/v7", time.monotonic() + 240
    with subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            while server.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.HTTPError):
                    httpx.get(f"{url}/subjects", timeout=60).raise_for_status()
                    break
                time.sleep(1)
            yield url
        finally:
            server.kill()


@pytest.mark.slow
def test_avro_on_a_real_topic_is_read_with_a_real_registry(apicurio, brokers, topic):
    def register(subject, schema, **more):
        entry = {"schema": json.dumps(schema)} | more
        answer = httpx.post(f"{apicurio}/subjects/{subject}/versions", json=entry, timeout=60)
        return answer.raise_for_status().json()["id"]

    register("users", USER)
    references = [{"name": "shop.User", "subject": "users", "version": 1}]
    schema_id = register(f"{topic}-value", REVIEW, references=references)
    ensure_topic(brokers, topic, 1)
    with closing(open_producer(brokers)) as producer:
        producer.send(topic, avro(schema_id))
        producer.send(topic, avro(99))
    command = ["inspect", "--brokers", brokers, "--topic", topic, "--schema-registry", apicurio]
    output = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert "post (7, 2024-03-25 08:05:00 UTC, @ada): Oh joy" in output
    assert "does not know schemas/ids/99" in output
