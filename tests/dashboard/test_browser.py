"""The pages in headless Chromium, which can resolve no address but 127.0.0.1."""

import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from deadpan.analytics import feedback
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable
from tests.analytics import airline
from tests.analytics.airline import post
from tests.dashboard.serving import VERDICT, answering, running
from tests.support import DEADPAN, deadpan, store

PATIENCE_MS = 90_000
MARKUP = "<img src=x onerror=alert(1)></style></title><script>alert(2)</script>\"'{{7*7}}"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright is open, its thread cannot call asyncio.run."""
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a dialog, or anything that the page's policy blocks."""
    problems = []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        yield page
    assert not problems


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """The real command, on the airline's day."""
    results = store(tmp_path_factory.mktemp("airline"), airline.day()).folder.path
    command = [*DEADPAN, "dashboard", str(results), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(word for word in process.stdout.readline().split() if "://" in word)
        finally:
            process.terminate()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_an_analyst_follows_a_spike_to_its_posts(page, day):
    page.goto(day)
    strongest = page.locator(".post").first
    expect(strongest).to_contain_text("12 reposts")
    expect(strongest).to_contain_text("Generated explanation")
    strongest.scroll_into_view_if_needed()
    expect(strongest.locator("img")).to_have_js_property("naturalWidth", 320)
    page.locator(".column").first.hover()
    expect(page.locator("#readout")).to_contain_text("00:00–00:15")

    page.get_by_role("link", name="Spike").first.click()
    page.get_by_role("link", name="#lostluggage").click()
    expect(page.get_by_role("searchbox")).to_have_value("#lostluggage")
    expect(page.locator(".text", has_text="So glad my luggage")).to_have_count(20)
    button(page, "Show more").click()
    expect(page.locator(".post").nth(20)).to_be_visible()
    page.locator("[name=watch]").select_option("flights")
    expect(page.get_by_text("No posts match")).to_be_visible()
    page.go_back()
    expect(page.locator(".post").first).to_be_visible()


def test_a_dark_phone_needs_no_sideways_scrolling(page, day):
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    for address in ("/?range=custom&author=red_eye", "/review"):
        page.goto(day + address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        expect(page.locator("body")).to_have_css("background-color", "rgb(19, 19, 22)")


def test_right_and_wrong_work_by_keyboard_and_survive_a_restart(page, tmp_path):
    store(tmp_path, [post(1, True)])
    with running(tmp_path) as dashboard:
        page.goto(dashboard.url)
        for key in ("Tab", "Enter", *["Tab"] * 4, "Space"):
            page.keyboard.press(key)
        expect(button(page, "Wrong")).to_have_attribute("aria-pressed", "true")
    assert feedback.labelled_posts(tmp_path)["label"].to_list() == [False]

    with running(tmp_path) as dashboard:
        page.goto(dashboard.url)
        expect(button(page, "Wrong")).to_have_attribute("aria-pressed", "true")
        button(page, "Wrong").click()
        expect(button(page, "Wrong")).to_have_attribute("aria-pressed", "false")
    assert not feedback.answers(tmp_path)

    button(page, "Right").click()
    expect(page.get_by_role("alert")).not_to_be_empty()
    expect(button(page, "Right")).to_have_attribute("aria-pressed", "false")


def test_a_blind_review_ends_in_estimates(page, tmp_path):
    store(tmp_path, [post(n, n < 2, explanation="a hint") for n in range(4)])
    with running(tmp_path) as dashboard:
        page.goto(f"{dashboard.url}/review")
        assert "a hint" not in page.content()
        for _ in range(4):
            text = page.locator(".text:visible").inner_text()
            page.keyboard.press("y" if text == "post 0" else "n")
            expect(page.get_by_text(text, exact=True)).to_be_hidden()
        expect(page.get_by_text("You have judged every scored post.")).to_be_visible()
        expect(page.locator(".value")).to_have_text(["25%", "50%", "100%"])


def test_an_empty_page_comes_alive_with_a_run_and_says_when_it_is_stale(page, tmp_path):
    ResultTable.create(tmp_path)
    page.clock.install()
    with running(tmp_path) as dashboard, answering(VERDICT) as run:
        page.goto(dashboard.url)
        expect(page.get_by_text("No posts yet")).to_be_visible()
        expect(button(page, "Analyze")).to_be_hidden()

        store(tmp_path, [post(1, True)])
        Heartbeat(api_url=run.url, lag=7).write(tmp_path)
        page.clock.fast_forward(5000)
        expect(page.locator("#health")).to_contain_text("7 records")
        expect(page.get_by_text("post 1")).to_be_visible()

        upload = {"name": "board.png", "mimeType": "image/png", "buffer": airline.picture()}
        page.locator("textarea").fill("Great, another delay")
        page.locator("[type=file]").set_input_files(upload)
        Heartbeat(api_url=run.url, lag=7).write(tmp_path)
        button(page, "Analyze").click()
        expect(page.get_by_role("status")).to_contain_text(VERDICT["explanation"])
        sent = {"text": "Great, another delay", "images": [airline.data_uri(airline.picture())]}
        assert run.heard == [("/v1/analyze", sent)]
    page.clock.fast_forward(60_000)
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")


def test_the_token_is_asked_for_once(page, tmp_path):
    store(tmp_path, [post(1, True)])
    with running(tmp_path, "a-long-enough-token") as dashboard:
        page.goto(dashboard.url)
        for token, outcome in [
            ("a guess", "That is not the token"),
            ("a-long-enough-token", "post 1"),
        ]:
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text(outcome)).to_be_visible()


def test_markup_in_posts_stays_text_in_the_dashboard_and_the_offline_report(page, tmp_path):
    names = ["text", "author", "platform", "explanation", "status", "model", "key"]
    hostile = dict.fromkeys(names, MARKUP) | {"url": "javascript:alert(3)", "watches": [MARKUP]}
    results = store(tmp_path / "results", [post(1, True, **hostile)]).folder.path
    assert deadpan("report", results, "--html", tmp_path / "report.html").returncode == 0

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with running(results) as dashboard:
        for address in ((tmp_path / "report.html").as_uri(), dashboard.url):
            page.goto(address)
            expect(page.locator(".text")).to_have_text(MARKUP)
            expect(page.locator("main img, main script, .post a")).to_have_count(0)
            expect(page.locator(".tiles")).to_have_css("display", "grid")
    assert all(url.startswith(dashboard.url) for url in asked[1:])
