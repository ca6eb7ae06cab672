import html
import re
import shutil
import socket
from datetime import UTC, datetime, timedelta

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from deadpan.analytics import feedback
from deadpan.cli import app
from deadpan.dashboard import trial
from deadpan.dashboard.access import MAX_BODY_BYTES
from deadpan.dashboard.routes import create_app
from deadpan.errors import StreamError
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.pending import PendingExplanations
from deadpan.streaming.pictures.settings import PictureSettings
from tests.analytics.airline import START, data_uri, picture, post
from tests.dashboard.serving import VERDICT, answering
from tests.support import store

TOKEN = "a-long-enough-token"
ANSWER = {"key": "x:1", "label": True}


def connect(results, token=None):
    return TestClient(create_app(results, PictureSettings(), token), base_url="http://127.0.0.1")


def words(response):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", response.text)).split())


def keys(response):
    return re.findall('data-key="x:(.*?)"', response.text)


@pytest.fixture
def results(tmp_path):
    rows = [
        post(1, True, score=0.9, watches=["bags"], images=[data_uri(picture())]),
        post(2, True, score=0.7, platform="mastodon", author="ann"),
        post(3, False),
        post(4, True, score=0.5, created_at=START - timedelta(days=2)),
        post(5, True, repost_of="4", created_at=START - timedelta(days=2)),
    ]
    return store(tmp_path / "results", rows).folder.path


@pytest.fixture
def client(results):
    with connect(results) as client:
        yield client


def test_each_filter_and_order_lists_its_posts(client):
    for query, expected in {
        "": "124",
        "range=24h": "12",
        "watch=bags": "1",
        "platform=mastodon": "2",
        "author=ann": "2",
        "text=POST+4": "4",
        "until=2024-03-03": "4",
        "show=all&order=newest": "3214",
        "order=reposted": "412",
        "order=oldest&page=9": "412",
        "watch=BAGS": "1",
        "text=(.*": "",
    }.items():
        assert keys(client.get(f"/?{query}")) == list(expected), query


def test_a_live_run_opens_on_the_latest_day_whatever_a_wrong_clock_says(results):
    store(results, [post(6, created_at=datetime(2999, 1, 1, tzinfo=UTC))])
    Heartbeat(api_url=None, lag=1234).write(results)
    store(results, [{"kind": "rejected", "key": "r", "error": "line 7 is not JSON"}])
    page = connect(results).get("/")
    assert keys(page) == ["1", "2"]
    assert "Lag 1,234 records Rate, last 5 minutes 1.2 posts/min" in words(page)
    assert "Rejected in all 1 Last rejection: line 7 is not JSON" in words(page)


@pytest.mark.parametrize("view", ["/?range=24h", "/?range=all"])
def test_new_posts_edits_and_deletions_show_in_the_next_view(client, results, view):
    client.get(view)
    store(results, [post(7, True, watches=["new"]), post(2, True, text="edited", edited_at=START)])
    store(results, [{"kind": "delete", "key": "x:1", "id": "1", "platform": "x"}])
    page = client.get(view)
    assert keys(page)[:2] == ["7", "2"]
    assert "edited" in page.text
    assert '<option value="new"' in page.text


def test_bad_addresses_and_a_vanished_table_are_explained(client, results):
    def complaint(address):
        response = client.get(address, headers={"Accept": "text/html"})
        return f"{response.status_code} {words(response)}"

    assert re.match("400 .*'soon' is not a time", complaint("/?since=soon"))
    assert re.match("422 .*“show” cannot be “x”. Choose 'complaints'", complaint("/?show=x"))
    assert re.match("400 .*the year 24", complaint("/?since=0024-03-01"))
    assert re.match("200 ", complaint("/?since=2024-03-01&until=9000-01-01"))
    assert re.match("400 .*not a time zone", complaint("/?tz=../x"))
    assert re.match("400 .*The table has: bags", complaint("/?watch=bugs"))
    assert re.match("405 .*cannot be opened", complaint("/feedback"))
    assert re.match("404 .*Go to the overview", complaint("/static/..%2Froutes.py"))
    shutil.rmtree(results)
    assert re.match("503 .*results", complaint("/"))


def test_only_a_picture_that_a_page_showed_is_served(client):
    [address] = re.findall('src="(/pictures/.*?)"', client.get("/").text)
    assert client.get(address).content.startswith(b"\xff\xd8")
    assert client.get("/pictures/x:1").status_code == 404


def test_a_damaged_picture_becomes_a_placeholder(client, results):
    store(results, [post(8, True, images=[data_uri(picture()[:200])])])
    [address] = re.findall('src="(/pictures/.*?)"', client.get("/?text=post+8").text)
    assert "Picture unavailable" in client.get(address).text


def test_a_time_range_says_that_it_leaves_out_undated_posts(client, results):
    assert "have no date" not in client.get("/?range=24h").text
    store(results, [post(8, True, created_at=None)])
    assert "have no date" in client.get("/?range=24h").text


@pytest.mark.parametrize("view", ["/?range=24h", "/?range=all", "/review", "/report.html"])
def test_a_deleted_parents_words_leave_its_replies(client, results, view):
    parent = post(10, text="the parent", created_at=START - timedelta(days=40))
    store(results, [parent, post(11, True, reply_to="10", reply_to_text="the parent")])
    assert "In reply to: the parent" in words(client.get(view))
    store(results, [{"kind": "delete", "key": "x:10", "id": "10", "platform": "x"}])
    assert "the parent" not in client.get(view).text


def test_a_foreign_host_name_is_refused(client):
    names = ["localhost:8050", "[::1]:8050", "other.example", "127.0.0.1.other.example", "["]
    found = [client.get("/static/page.css", headers={"Host": name}).status_code for name in names]
    assert found == [200, 200, 403, 403, 403]


def test_cross_site_and_oversized_writes_are_refused(client, results):
    for headers, status in [
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Length": str(MAX_BODY_BYTES + 1)}, 413),
    ]:
        assert client.post("/feedback", json=ANSWER, headers=headers).status_code == status
    assert client.post("/feedback", json={"key": "x:1", "label": "yes"}).status_code == 422
    assert not feedback.answers(results).latest
    client.post("/feedback", json=ANSWER, headers={"Origin": "http://127.0.0.1"})
    assert feedback.answers(results).marks == {"x:1": True}


def test_with_a_token_nothing_is_read_or_written_without_it(results):
    client = connect(results, TOKEN)
    for address in ("/", "/review", "/review/more", "/posts.csv", "/report.html", "/pictures/a"):
        assert client.get(address, headers={"Authorization": "Bearer guess"}).status_code == 401
    for address in ("/feedback", "/analyze", "/sign-in"):
        assert client.post(address, json=ANSWER | {"token": "é"}).status_code == 401
    named = {"Authorization": f"Bearer {TOKEN}", "Host": "deadpan.example"}
    assert keys(client.get("/", headers=named))


@pytest.mark.parametrize(("token", "complaint"), [("", "needs a token"), ("short", "at least 16")])
def test_listening_beyond_loopback_needs_a_good_token(results, token, complaint):
    arguments = ["dashboard", str(results), "--host", "0.0.0.0", "--port", "0"]
    with pytest.raises(StreamError, match=complaint):
        CliRunner().invoke(
            app, arguments, env={"DEADPAN_DASHBOARD_TOKEN": token}, catch_exceptions=False
        )


def test_a_port_in_use_is_named(results):
    with answering({}) as other:
        arguments = ["dashboard", str(results), "--port", str(other.server_port)]
        with pytest.raises(StreamError, match="Choose another --port"):
            CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_trying_a_post_says_why_it_failed(client, results):
    def complaint(**body):
        return client.post("/analyze", json=body).json()["detail"]

    assert "No run is up" in complaint(text="hi")
    with answering({"detail": "too busy"}, 503) as run:
        Heartbeat(api_url=run.url, lag=0).write(results)
        assert "Write a post" in complaint(text=" ")
        assert "“images” cannot be" in complaint(images=["board.png"])
        assert not run.heard
        assert "too busy" in complaint(text="hi")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        Heartbeat(api_url=f"http://127.0.0.1:{deaf.getsockname()[1]}", lag=0).write(results)
        assert "cannot be reached" in complaint(text="hi")
    with answering(VERDICT) as run:
        Heartbeat(api_url=run.url, lag=0).write(results)
        assert client.post("/analyze", json={"text": "hi"}).json() == VERDICT


def test_a_pending_post_gets_its_explanation_on_the_open_page(client, results):
    waiting = post(9, True, explanation=None, status="explanation_pending", image_text="GATE <9>")
    store(results, [waiting])
    before = words(client.get("/?range=24h"))
    assert "explanation to follow" in before
    assert "In the picture: GATE <9>" in before
    pending = PendingExplanations(results)
    pending.fill(pending.next(1), [{"explanation": "Echo.", "status": "explanation_repeats_post"}])
    page = client.get("/?range=24h")
    assert "explanation to follow" not in words(page)
    assert "Generated explanation (only repeats the post) Echo." in words(page)
    assert sorted(keys(page)) == ["1", "2", "9"]


def test_the_runs_token_goes_only_where_others_cannot_read_it(results, monkeypatch):
    dashboard = create_app(results, PictureSettings(), api_token=TOKEN)
    with answering({}, 401) as run, TestClient(dashboard, base_url="http://127.0.0.1") as client:
        Heartbeat(api_url=run.url, lag=0).write(results)
        client.post("/analyze", json={"text": "hi"})
        assert run.authorization == f"Bearer {TOKEN}"
        monkeypatch.setattr(trial, "is_loopback", lambda host: False)
        assert "only over https" in client.post("/analyze", json={"text": "hi"}).json()["detail"]
        assert run.authorization is None
