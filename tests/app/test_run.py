"""One real `deadpan run`, from Kafka through Ray Serve to the table. The tests go in order."""

import base64
import io
import json
import os
import uuid
from contextlib import closing
from types import SimpleNamespace

import httpx
import polars as pl
import pytest
from fastapi.testclient import TestClient

import deadpan
from deadpan.analytics.dashboard.routes import create_app
from deadpan.demo.pictures import PICTURES
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.streaming.results.view import raw_rows
from tests import support
from tests.app.processes import Running

SARCASTIC = "I just love waiting 3 hours for a train that never comes. Thanks a lot @acme"
PLAIN = "The library opens at nine on Saturday"


def picture():
    file = io.BytesIO()
    PICTURES["rain"]().save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


@pytest.fixture(scope="module")
def live(brokers, tmp_path_factory):
    folder, topic = tmp_path_factory.mktemp("run"), f"run-{uuid.uuid4().hex}"
    ensure_topic(brokers, topic, 2)
    flags = ["--brokers", brokers, "--topic", topic, "--out", folder / "results"]
    command = [
        *support.DEADPAN,
        "run",
        *flags,
        "--http-port",
        0,
        "--handoff-topic",
        f"{topic}-flagged",
    ]
    for_replays = os.environ | {"DEADPAN_SAMPLE": "0.0001"}  # A live run must not heed it.
    with (
        Running(command, folder / "log", env=for_replays) as run,
        closing(open_producer(brokers)) as producer,
    ):
        url = run.prints(r"http://\S+/v1/analyze")[0]

        def rows():
            return raw_rows(folder / "results").collect()

        def store(*messages):
            expected = len(rows()) + len(messages)
            for message in messages:
                value = message if isinstance(message, bytes) else json.dumps(message).encode()
                producer.send(topic, value).get(60)
            run.until(lambda: len(rows()) >= expected)
            return {row["id"]: row for row in rows().to_dicts()}

        yield SimpleNamespace(run=run, url=url, store=store, flags=flags, out=folder / "results")


def post(live, **options):
    return httpx.post(live.url, timeout=120, trust_env=False, **options)


def test_every_message_becomes_a_row_and_only_flagged_posts_are_explained(live):
    rows = live.store(
        {"id": "sarcastic", "text": SARCASTIC},
        b"\xff not a message",
        {"id": "plain", "text": PLAIN, "images": [picture()]},
        {"id": "broken", "text": PLAIN, "images": ["data:image/png;base64,AAAA"]},
        {"id": "path", "text": PLAIN, "images": [__file__]},
        {"id": "wordless", "images": [picture(), picture()]},
        {"id": "german", "text": "Guten Morgen", "lang": "de"},
    )
    assert (rows["sarcastic"]["sarcastic"], rows["plain"]["sarcastic"]) == (True, False)
    assert all(bool(row["explanation"]) == bool(row["sarcastic"]) for row in rows.values())
    assert rows[None]["kind"] == "rejected"
    statuses = [rows[name]["image_status"] for name in ("plain", "broken", "path", "wordless")]
    assert statuses == [None, "unreadable", "blocked", None]
    assert rows["broken"]["score"] == pytest.approx(rows["path"]["score"], abs=1e-4)
    assert rows["wordless"]["score"] is not None
    assert (rows["german"]["score"], rows["german"]["status"]) == (None, "unsupported_language")


def test_the_api_answers_as_the_feed_does(live):
    stored = live.store({"id": "twin", "text": SARCASTIC, "images": [picture()]})["twin"]
    answer = post(live, json={"text": SARCASTIC, "images": [picture()]}).json()
    assert answer["score"] == pytest.approx(stored["score"], abs=1e-4)
    assert (answer["explanation"], answer["model"]) == (stored["explanation"], stored["model"])


@pytest.mark.parametrize(
    ("body", "status", "detail"),
    [
        (b"{", 422, "Invalid JSON"),
        (b"{}", 422, 'needs "text" or "images"'),
        (b'{"text": 5}', 422, "text: Input should be a valid string"),
        (b'{"text": "a", "image": "b"}', 422, '"images"'),
        (b" " * (33 << 20), 413, "32 MiB"),
    ],
    ids=["not JSON", "empty", "wrong type", "image for images", "too large"],
)
def test_the_api_names_what_is_wrong_with_a_request(live, body, status, detail):
    response = post(live, content=body)
    assert response.status_code == status
    assert detail in response.json()["detail"]


def test_the_dashboard_tries_a_post_on_this_run(live):
    with TestClient(create_app(live.out, PictureSettings()), "http://127.0.0.1") as page:
        own = {"Origin": "http://127.0.0.1"}
        assert page.post("/analyze", json={"text": SARCASTIC}, headers=own).json()["explanation"]


def test_nothing_listens_beyond_loopback(live):
    assert live.run.addresses_beyond_loopback() == []


def test_a_killed_detector_delays_posts_and_rejects_none(live):
    [detector] = [p for p in live.run.family() if ":Detector" in " ".join(p.cmdline())]
    detector.kill()
    assert live.store({"id": "after", "text": PLAIN})["after"]["sarcastic"] is False
    assert "A replica of the Detector stopped" in live.run.output


def test_ctrl_c_ends_in_order_and_leaves_no_process(live):
    stored = len(deadpan.scan(live.out).collect())
    assert live.run.interrupt() == 0
    assert live.run.family() == []
    assert f"{stored} posts" in live.run.output.splitlines()[-1]
    assert not any(noise in live.run.output for noise in ("Traceback", "INFO", "WARNING", "pid="))


def test_the_next_run_finds_nothing_to_repeat(live):
    done = support.deadpan("run", *live.flags, "--until-caught-up")
    assert (done.returncode, "already holds all" in done.stderr) == (0, True)
    places = raw_rows(live.out).select(pl.struct("partition", "offset")).collect().to_series()
    assert places.is_unique().all()
