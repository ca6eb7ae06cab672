"""The API's own rules. tests/cli/test_run.py calls it on Ray Serve, with the real models."""

import asyncio

import httpx
import pytest
from fastapi import HTTPException
from fastapi.testclient import TestClient

from deadpan.actors.admission import RateLimit
from deadpan.actors.api import MOST_AT_ONCE, create_api
from deadpan.actors.settings import ApiSettings
from deadpan.actors.status import RunStatus
from deadpan.errors import StreamError
from deadpan.records import Result

TOKEN = "0123456789abcdef"


class Echo:
    async def score(self, posts):
        return [
            Result(
                explanation=one.post.text,
                target=one.post.reply_to_text,
                image_text=b"+".join(one.attached.values()).decode(),
            )
            for one in posts
        ]


def client(status=None, **settings):
    api = create_api(ApiSettings(**settings), Echo(), lambda: status or RunStatus())
    return TestClient(api, "http://127.0.0.1")


def batch(count):
    return {"posts": [{"text": str(number)} for number in range(count)]}


def test_a_batch_is_answered_in_order():
    results = client().post("/v1/analyze/batch", json=batch(3)).json()["results"]
    assert [result["explanation"] for result in results] == ["0", "1", "2"]


def test_an_upload_brings_its_pictures():
    files = [("image", ("a.png", b"one")), ("image", ("../a.png", b"two"))]
    result = client().post("/v1/analyze/upload", data={"text": "é"}, files=files).json()
    assert (result["explanation"], result["image_text"]) == ("é", "one+two")


@pytest.mark.parametrize(
    ("route", "request_", "status", "detail"),
    [
        ("", {"content": b"{"}, 422, "Invalid JSON"),
        ("", {"json": {}}, 422, 'needs "text" or "images"'),
        ("", {"json": {"text": 5}}, 422, "text: Input should be a valid string"),
        ("", {"json": {"text": "a", "image": "b"}}, 422, '"images"'),
        ("", {"content": iter([b" " * (33 << 20)])}, 413, "32 MiB"),
        ("", {"json": {"text": "a"}, "headers": {"Origin": "https://a.example"}}, 403, "loopback"),
        ("", {"json": {"text": "a"}, "headers": {"Host": "a.example"}}, 403, "loopback"),
        ("/batch", {"json": batch(257)}, 413, "256 posts"),
        ("/batch", {"json": {"posts": [{"text": "a"}, {}]}}, 422, "posts.1"),
        ("/upload", {"json": {"text": "a"}}, 415, "multipart"),
        ("/upload", {"files": {"photo": b"a"}}, 422, "`image` is a file"),
        ("/upload", {"files": {"image": bytes(33 << 20)}}, 413, "32 MiB"),
    ],
)
def test_a_refusal_names_its_cause(route, request_, status, detail):
    response = client().post(f"/v1/analyze{route}", **request_)
    assert response.status_code == status
    assert detail in response.json()["detail"]


def test_beyond_the_rate_callers_are_told_when_to_return():
    api = client(api_rate=0.01)
    assert api.post("/v1/analyze/batch", json=batch(256)).status_code == 200
    refused = api.post("/v1/analyze", json={"text": "a"})
    assert (refused.status_code, int(refused.headers["Retry-After"]) > 0) == (429, True)
    assert 'deadpan_http_requests_total{code="429"} 1.0' in api.get("/metrics").text


def test_the_allowance_returns_with_time():
    limit = RateLimit(10, iter([0, 0, 1, 2]).__next__)
    limit.take(256)
    with pytest.raises(HTTPException):
        limit.take(20)
    limit.take(20)


def test_with_a_token_only_the_probes_are_open(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    api = client(RunStatus(replicas={"Detector": 1}), api_token_file=tmp_path / "token")

    def statuses(**headers):
        scored = api.post("/v1/analyze", json={"text": "a"}, headers=headers)
        others = [api.get(path, headers=headers) for path in ("/metrics", "/v1/status")]
        return {response.status_code for response in (scored, *others)}

    assert statuses() == statuses(Authorization="Bearer wrong") == {401}
    assert statuses(Authorization=f"Bearer {TOKEN}") == {200}
    assert [api.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    (tmp_path / "token").write_text(TOKEN[::-1])
    assert statuses(Authorization=f"Bearer {TOKEN}") == {401}


def test_the_parents_text_is_passed_on():
    reply = {"text": "Sure", "reply_to_text": "Sorry"}
    sent = client().post("/v1/analyze", json=reply)
    uploaded = client().post("/v1/analyze/upload", data=reply, files={"image": b"a"})
    assert sent.json()["target"] == uploaded.json()["target"] == "Sorry"


@pytest.mark.parametrize("pause", [600, 0.05], ids=["half a body", "a trickle"])
def test_bodies_that_never_end_do_not_lock_others_out(monkeypatch, pause):
    monkeypatch.setattr("deadpan.actors.requests._SILENCE_SECONDS", 0.3)

    async def endless():
        while True:
            yield b" "
            await asyncio.sleep(pause)

    async def story():
        transport = httpx.ASGITransport(create_api(ApiSettings(), Echo(), RunStatus))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as api:
            slow = [api.post("/v1/analyze", content=endless()) for _ in range(MOST_AT_ONCE)]
            assert {answer.status_code for answer in await asyncio.gather(*slow)} == {408}
            monkeypatch.undo()
            return await api.post("/v1/analyze", json={"text": "a"})

    assert asyncio.run(story()).status_code == 200


@pytest.mark.parametrize("cause", ["kafka", "store", "registry", "feed"])
def test_a_stalled_feed_shows_in_readiness_status_and_metrics(cause):
    api = client(RunStatus(replicas={"Detector": 1}, waiting={cause: "10.1.2.3 is away."}))
    ready = api.get("/readyz")
    assert (ready.status_code, cause in ready.text, "10.1" in ready.text) == (503, True, False)
    assert api.get("/v1/status").json()["waiting"] == {cause: "10.1.2.3 is away."}
    assert f'deadpan_waiting{{on="{cause}"}} 1.0' in api.get("/metrics").text


def test_a_failing_hand_off_shows_in_status_and_metrics():
    api = client(RunStatus(delivery_failures={"Hand-off": "It answered 401."}))
    assert api.get("/v1/status").json()["delivery_failures"] == {"Hand-off": "It answered 401."}
    assert "deadpan_delivery_failures 1.0" in api.get("/metrics").text


def test_it_is_not_ready_without_a_detector():
    assert client().get("/readyz").status_code == 503


@pytest.mark.parametrize(
    ("settings", "message"), [({}, "needs a token"), ({"api_token": "a"}, "16")]
)
def test_listening_beyond_loopback_needs_a_real_token(settings, message):
    with pytest.raises(StreamError, match=message):
        ApiSettings(**settings).check_exposure("0.0.0.0")
