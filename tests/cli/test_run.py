"""One real `deadpan run`, from Kafka through Ray Serve to the table."""

import base64
import io
import json
import uuid
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx
import polars as pl
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from deadpan.cli.demo.pictures import PICTURES
from deadpan.dashboard.routes import create_app
from deadpan.store.view import raw_rows
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from deadpan.streaming.pictures.settings import PictureSettings
from tests import support
from tests.drawing import screenshot
from tests.faults.rig import with_hooks
from tests.processes import Running

SARCASTIC = "I just love waiting 3 hours for a train that never comes. Thanks a lot @acme"
KINDS = ("post", "rejected")
PLAIN = "The library opens at nine on Saturday"


def picture():
    file = io.BytesIO()
    PICTURES["rain"]().save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


@contextmanager
def live_run(brokers, folder):
    topic = f"run-{uuid.uuid4().hex}"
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
    with (
        Running(command, folder / "log") as run,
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
            newest = rows().sort("processed_at").tail(len(messages))
            return {row["id"]: row for row in newest.to_dicts()}

        yield SimpleNamespace(run=run, url=url, store=store, flags=flags, out=folder / "results")


@pytest.fixture(scope="module")
def live(brokers, tmp_path_factory):
    with live_run(brokers, tmp_path_factory.mktemp("run")) as started:
        yield started


def post(live, route="", **options):
    return httpx.post(live.url + route, timeout=120, trust_env=False, **options)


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


def test_the_api_takes_batches_and_uploads_and_reads_the_words_in_a_picture(live):
    posts = [{"text": SARCASTIC}, {"text": PLAIN}]
    results = post(live, "/batch", json={"posts": posts}).json()["results"]
    assert [result["sarcastic"] for result in results] == [True, False]
    meme = post(
        live, "/upload", files={"image": screenshot("I just love being stuck", "in traffic")}
    )
    assert (meme.json()["image_text"], meme.json()["sarcastic"]) == (
        "I just love being stuck in traffic",
        True,
    )
    assert post(live, content=b" " * (33 << 20)).status_code == 413


def test_metrics_and_status_tell_how_the_run_stands(live):
    def metrics():
        text = httpx.get(live.url.replace("v1/analyze", "metrics"), trust_env=False).text
        return [one for family in text_string_to_metric_families(text) for one in family.samples]

    def total(name, **labels):
        return sum(
            s.value for s in metrics() if s.name == name and labels.items() <= s.labels.items()
        )

    live.store({"text": PLAIN, "images": ["data:image/png;base64,AAAA"]}, b"not a message")
    rows = raw_rows(live.out).collect()
    expected = [len(rows.filter(kind=kind)) for kind in KINDS]
    live.run.until(lambda: [total("deadpan_records_total", kind=k) for k in KINDS] == expected, 60)
    failed = rows.filter(pl.col("image_status") != "skipped")
    assert total("deadpan_picture_failures_total") == len(failed) > 0
    assert total("deadpan_stage_seconds_count", stage="commit") > 0
    names = support.metric_names()
    assert all(any(sample.name.startswith(name) for sample in metrics()) for name in names)
    status = json.loads(support.deadpan("status", live.out, "--json").stdout)
    assert (status["running"], status["replicas"]["Detector"]) == (True, 1)


def test_the_dashboard_tries_a_post_on_this_run(live):
    with TestClient(create_app(live.out, PictureSettings()), "http://127.0.0.1") as page:
        own = {"Origin": "http://127.0.0.1"}
        assert page.post("/analyze", json={"text": SARCASTIC}, headers=own).json()["explanation"]


def test_nothing_listens_beyond_loopback(live):
    assert live.run.addresses_beyond_loopback() == []


@pytest.mark.slow
def test_ctrl_c_leaves_no_process_no_deleted_post_and_nothing_to_repeat(brokers, tmp_path):
    with live_run(brokers, tmp_path) as live:
        live.store({"id": "gone", "text": SARCASTIC}, {"text": PLAIN})
        live.store({"id": "gone", "is_deleted": True})
        assert live.run.interrupt() == 0
        assert live.run.family() == []
    assert set(pl.read_parquet(live.out / "kind=post/*/*.parquet")["text"]) == {PLAIN, None}
    assert "2 posts" in live.run.output.splitlines()[-1]
    assert not any(noise in live.run.output for noise in ("Traceback", "INFO", "WARNING", "pid="))

    done = support.deadpan("run", *live.flags, "--until-caught-up")
    assert (done.returncode, "already holds all" in done.stderr) == (0, True)
    assert support.deadpan("status", live.out).returncode == 1
    places = raw_rows(live.out).select(pl.struct("partition", "offset")).collect().to_series()
    assert places.is_unique().all()


def test_a_run_with_nothing_to_read_still_erases_deleted_posts(brokers, topic, tmp_path):
    ensure_topic(brokers, topic, 1)
    support.store(tmp_path, [{"key": "1", "text": PLAIN}, {"kind": "delete", "key": "1"}])
    flags = ["--brokers", brokers, "--topic", topic, "--out", tmp_path, "--http-port", 0]
    assert "Erased 1 deleted post" in support.deadpan("run", *flags, "--until-caught-up").stderr
    assert pl.read_parquet(tmp_path / "kind=post/*/*.parquet")["text"].to_list() == [None]


@pytest.mark.slow
def test_sigterm_while_the_models_load_ends_quietly(brokers, topic, tmp_path):
    ensure_topic(brokers, topic, 1)
    environment = with_hooks(tmp_path / "switches")
    (tmp_path / "switches/no_detector").touch()
    flags = ["--brokers", brokers, "--topic", topic, "--out", tmp_path / "out", "--http-port", 0]
    with Running([*support.DEADPAN, "run", *flags], tmp_path / "log", env=environment) as run:
        run.until(lambda: run.replicas("Detector"))
        run.process.terminate()
        run.process.wait(120)
        assert run.family() == []
    assert run.output.split("Loading the models")[1].strip() == ""
