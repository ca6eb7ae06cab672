"""The pages in a real browser. They share one module, and so one Chromium."""

import csv
import io
import re

import openpyxl
import pytest
from playwright.sync_api import expect

from deadpan.analytics import feedback
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable
from tests.analytics import airline
from tests.analytics.airline import data_uri, picture, post
from tests.dashboard.serving import VERDICT, answering, running
from tests.support import deadpan, store

MARKUP = "<img src=x onerror=alert(1)></style></title><script>alert(2)</script>\"'{{7*7}}"
BAD_DAY = "/?since=2024-03-10&until=2024-03-11"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def settled(page):
    expect(page.locator("body.loading")).to_have_count(0)


def click(target):
    target.click()
    settled(target.page)


def choose(page, name, value):
    page.locator(f"#{name}").select_option(value)
    settled(page)


def listed(page):
    return int(re.search(r"of ([\d,]+)", page.inner_text("#position"))[1].replace(",", ""))


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    click(button(page, "Apply"))


def refresh(page):
    """Lets the page update by itself, once. Its clock must have been installed."""
    with page.expect_response(lambda response: "/?" in response.url):
        page.clock.fast_forward(600_000)


@pytest.mark.critical
def test_an_analyst_follows_a_spike_to_its_theme_and_downloads_its_posts(page, week):
    page.goto(week)
    band = page.locator(".roomy .spike")
    whole = page.get_by_role("link", name="Spike Complaints in acme").get_attribute("href")
    assert band.locator("..").get_attribute("href") == whole
    band.click(position={"x": 3, "y": 6})
    settled(page)
    expect(page.locator("#watch")).to_have_value("acme")
    theme = page.locator("#theme-list li").first
    count = int(theme.locator(".count").inner_text())
    click(theme.get_by_role("link", name="lost luggage"))
    assert listed(page) == count > 100

    for name, rows in [
        ("CSV", lambda file: list(csv.reader(io.TextIOWrapper(file, "utf-8-sig")))),
        ("Excel", lambda file: list(openpyxl.load_workbook(file).active.values)),
    ]:
        with page.expect_download() as download:
            link(page, name).click()
        with open(download.value.path(), "rb") as file:
            header, *posts = rows(file)
        assert ["luggage" in own[header.index("text")] for own in posts] == [True] * count
    with page.expect_download() as download:
        link(page, "Download this report").click()
    assert "What people mean: acme" in download.value.path().read_text()
    page.go_back()
    expect(page.get_by_title("Remove this filter")).to_have_count(0)


def test_each_term_opens_exactly_the_posts_that_were_counted_within_a_search(page, week):
    page.goto(week + "/?text=-oslo")
    terms = [page.locator(f"{where} li").first for where in ("#theme-list", "#target-list")]
    terms += [own.locator("li").first for own in page.locator(".ranking").all()]
    assert len(terms) == 5
    for term in terms:
        page.goto(week + "/?text=-oslo")
        counts = re.findall(r"\d+", term.locator(".count, span.note").first.inner_text())
        click(term.get_by_role("link"))
        shown = [listed(page), int(page.locator(".tile.posts .value").inner_text())]
        assert shown[: len(counts)] == list(map(int, counts))
        expect(page.get_by_role("searchbox")).to_have_value("-oslo")


def test_a_search_takes_whole_words_phrases_and_authors(page, tmp_path):
    texts = ["no ice", "nice #acmeair", "I can’t stay on hold #acme", "they lost my luggage"]
    store(tmp_path, [post(n, True, text=text, author=f"a{n}") for n, text in enumerate(texts)])
    with running(tmp_path) as dashboard:
        page.goto(dashboard.url)
        found = {"ice": 0, "#acme": 2, "a1": 1, 'can\'t "on hold"': 2, "luggage lost": 3}
        for typed, place in found.items():
            search(page, typed)
            expect(page.locator(".text")).to_have_text([texts[place]])


def test_a_date_is_the_readers_day_and_never_freezes_the_filters(new_page, week):
    page = new_page(timezone_id="America/New_York")
    page.goto(week)
    expect(page.locator("#heading")).to_contain_text("America/New_York time")
    choose(page, "range", "custom")
    expect(page.locator("#since")).to_have_value("2024-03-03")
    for end in ("since", "until"):
        page.locator(f"#{end}").fill("2024-03-09")
    page.locator("#since-time").press("1")
    click(button(page, "Apply"))
    expect(page.locator("#heading b")).to_have_text("Sat 9 Mar 2024")
    page.locator("#until").press("Backspace")
    choose(page, "range", "all")
    choose(page, "watch", "zephyr")
    size = sum(row.get("watches") == ["zephyr"] for row in airline.week())
    expect(page.locator(".tile.posts .value")).to_have_text(f"{size:,}")


def test_a_day_stays_while_its_posts_are_paged_to_their_end(page, week):
    page.goto(f"{week}{BAD_DAY}&show=all")
    expect(page.locator("#since")).to_have_value("2024-03-10")
    size = listed(page)
    click(link(page, "Next"))
    expect(page.locator("#position")).to_contain_text(f"21–40 of {size}")
    click(link(page, "Last"))
    expect(page.locator("#position")).to_contain_text(f"–{size} of {size}, with 12 reposts")
    expect(page.locator("#heading b")).to_have_text("Sun 10 Mar 2024")
    assert size > 200

    choose(page, "watch", "zephyr")
    search(page, "Vol")
    click(link(page, "Look in all time"))
    expect(page.locator("#watch")).to_have_value("zephyr")
    expect(page.get_by_role("searchbox")).to_have_value("Vol")


def test_most_reposted_goes_by_the_stored_count(page, tmp_path):
    store(tmp_path, [post(1, True, score=0.9, reposts=2), post(2, True, reposts=700)])
    with running(tmp_path) as dashboard:
        page.goto(dashboard.url)
        choose(page, "order", "reposted")
        expect(page.locator(".byline")).to_contain_text(["700 reposts", "2 reposts"])


def test_going_offline_leaves_one_state_and_a_warning_that_stays(page, tmp_path):
    store(tmp_path, [post(1, True, watches=["a"]), post(2, True, watches=["b"])])
    page.clock.install()
    with running(tmp_path) as dashboard:
        page.goto(dashboard.url + "/?watch=a")
        page.context.set_offline(True)
        choose(page, "watch", "b")
        button(page, "Right").click()
        expect(page.get_by_role("alert")).to_contain_text("Not saved: your answer on “post 1”")
        page.context.set_offline(False)
        page.locator(".post").hover()
        store(tmp_path, [post(3, watches=["a"])])
        refresh(page)
        expect(page.locator(".tile.posts .value")).to_have_text("2")
        expect(page.locator("#watch")).to_have_value("a")
        expect(page.locator(".text")).to_have_text(["post 1"])
        assert "watch=a" in page.url
        expect(page.locator("#unsaved")).to_contain_text("Not saved")
        button(page, "Right").click()
        expect(page.locator("#unsaved")).to_be_empty()


def test_marks_are_listed_follow_another_tab_and_outlast_a_bad_line(page, tmp_path):
    store(tmp_path, [post(1, True), post(2, True)])
    page.clock.install()
    with running(tmp_path) as dashboard:
        page.goto(dashboard.url)
        wrong = button(page, "Wrong").first
        wrong.click()
        expect(wrong).to_have_attribute("aria-pressed", "true")
        feedback.record(tmp_path, "x:2", None)
        refresh(page)
        expect(wrong).to_have_attribute("aria-pressed", "false")

        (tmp_path / "_deadpan/feedback.jsonl").write_text("[]\n")
        feedback.record(tmp_path, "x:1", False)
        choose(page, "show", "marked")
        expect(page.locator(".text")).to_have_text(["post 1"])
        expect(page.locator("#posts")).to_contain_text("Left out: 1 line")


def answer(page, key, then):
    page.keyboard.press(key)
    expect(page.locator("#progress")).to_contain_text(then)


def shown_key(page):
    return page.locator(".post:visible").get_attribute("data-key")


def test_an_answer_lands_on_the_post_shown_and_can_be_seen_and_changed(page, tmp_path):
    store(tmp_path, [post(n) for n in range(24)])
    with running(tmp_path) as dashboard:
        page.goto(f"{dashboard.url}/review")
        for number in range(2, 22):
            twentieth = shown_key(page)
            answer(page, "y", f"Post {number}.")
        answer(page, "b", "Post 20. You answered “Sarcastic”")
        answer(page, "s", "Saved “Can't tell” for post 20")
        assert feedback.answers(tmp_path).blind[twentieth] is None

        held = []
        page.route("**/feedback", lambda route: held.append(route), times=1)
        expected = {shown_key(page): False}
        for key in "nyy":
            page.keyboard.press(key)
        while not held:
            page.wait_for_timeout(20)
        held[0].continue_()
        expect(page.locator("#progress")).to_contain_text("Post 22.")

        expected[shown_key(page)] = True
        page.locator("[data-reply=yes]").hover()
        for clicks in (1, 2):  # A double click, slower than the save.
            page.mouse.down(click_count=clicks)
            page.mouse.up(click_count=clicks)
            expect(page.locator("#progress")).to_contain_text("Post 23.")
        page.reload()
        expect(page.locator(".post")).to_have_count(2)
        assert list(feedback.answers(tmp_path).blind.items())[20:] == list(expected.items())


def test_review_stays_blind(page, tmp_path):
    store(tmp_path, [post(n, n < 2, explanation="a hint", sentiment="negative") for n in range(4)])
    with running(tmp_path) as dashboard:
        page.goto(f"{dashboard.url}/review")
        assert not re.search("a hint|Complaint|score 0", page.content())
        before = page.inner_text("#estimates")
        for number in range(1, 5):
            answer(page, "y" if shown_key(page) == "x:0" else "n", f"for post {number}")
        expect(page.get_by_text("You have judged every scored post.")).to_be_visible()
        assert page.inner_text("#estimates") == before

        page.goto(dashboard.url)
        for wrong in button(page, "Wrong").all():
            wrong.click()
            expect(wrong).to_have_attribute("aria-pressed", "true")
        page.goto(f"{dashboard.url}/review")
        expect(page.locator(".value")).to_have_text(["25%", "50%", "100%"])


def test_a_phone_has_bars_for_a_thumb_and_posts_on_its_first_screen(new_page, week):
    page = new_page(viewport={"width": 390, "height": 844}, has_touch=True, is_mobile=True)
    page.goto(week)
    bar = page.locator(".chart .column:visible").first
    assert bar.bounding_box()["width"] >= 20
    assert page.locator(".post").first.bounding_box()["y"] < 844
    bar.tap()
    expect(page.locator("#heading b")).to_have_text("Mon 4 Mar 2024")


def test_a_sensitive_picture_is_not_fetched_until_it_is_asked_for(page, tmp_path):
    store(tmp_path, [post(1, True, images=[data_uri(picture())], sensitive=True)])
    with running(tmp_path) as dashboard:
        for address in ("/", "/review"):
            page.goto(dashboard.url + address)
            expect(page.locator(".post img")).to_have_count(0)
            page.get_by_role("button", name="Show the picture").click()
            expect(page.locator(".post img")).to_have_js_property("naturalWidth", 320)


def test_two_dashboards_on_one_host_are_signed_in_to_and_out_of_apart(page, tmp_path):
    store(tmp_path, [post(1, True)])
    tokens = ["a-long-enough-token", "another-long-token"]
    with running(tmp_path, tokens[0]) as first, running(tmp_path, tokens[1]) as second:
        for dashboard, token in zip((first, second), tokens, strict=True):
            page.goto(dashboard.url)
            for typed, outcome in [("a guess", "That is not the token"), (token, "post 1")]:
                page.get_by_label("Token").fill(typed)
                page.keyboard.press("Enter")
                expect(page.get_by_text(outcome)).to_be_visible()
        button(page, "Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        page.goto(first.url)
        expect(page.get_by_text("post 1")).to_be_visible()


def test_errors_are_in_plain_words(page, week):
    for address, words in [("/feedback", "cannot be opened"), ("/nowhere", "no such page")]:
        page.goto(week + address)
        expect(page.locator("main")).to_contain_text(words)


def test_a_dark_phone_needs_no_sideways_scrolling(page, week):
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    for address in ("/?range=custom&author=red_eye", "/review"):
        page.goto(week + address)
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
    assert not feedback.answers(tmp_path).latest

    button(page, "Right").click()
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    expect(button(page, "Right")).to_have_attribute("aria-pressed", "false")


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


def test_markup_in_posts_stays_text_in_the_dashboard_and_the_offline_report(page, tmp_path):
    names = [
        "text",
        "author",
        "platform",
        "explanation",
        "status",
        "model",
        "key",
        "target",
        "reply_to_text",
    ]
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
