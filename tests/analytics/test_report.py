import json
import re

import pytest
from typer.testing import CliRunner

from deadpan.analytics import summary
from deadpan.cli import app
from deadpan.errors import StreamError
from deadpan.store.table import ResultTable
from tests.analytics import airline
from tests.analytics.airline import data_uri, picture, post
from tests.dashboard.serving import answering
from tests.support import store

ON_THE_BAD_DAY = ["--since", "2024-03-10", "--until", "2024-03-11"]


def report(*arguments, **options):
    runner = CliRunner(env={"COLUMNS": "80", "TZ": "UTC"}, **options)
    return runner.invoke(app, ["report", *map(str, arguments)], catch_exceptions=False).stdout


def as_json(*arguments):
    return json.loads(report(*arguments, "--json"))


def as_html(results, *arguments):
    page = results.with_suffix(".html")
    report(results, "--html", page, *arguments)
    return page.read_text()


@pytest.fixture(scope="module")
def rows():
    return airline.week()


@pytest.fixture(scope="module")
def results(tmp_path_factory, rows):
    others = [{"kind": "rejected", "key": "r", "error": "not JSON"}, {"kind": "delete", "key": "d"}]
    return store(tmp_path_factory.mktemp("results"), rows + others).folder.path


@pytest.fixture(scope="module")
def bad_day(results):
    return as_json(results, *ON_THE_BAD_DAY)


def complaints(rows, day, watch=None):
    return [
        row
        for row in rows
        if row.get("sentiment") == "negative"
        and row["created_at"].day == day
        and watch in (None, *row["watches"])
    ]


def test_the_terminal_report_has_every_part_within_80_columns(results, rows):
    text = report(results, *ON_THE_BAD_DAY, "--timezone", "UTC")
    words = " ".join(text.split())
    for expected in [
        "Sun 10 Mar 2024 (UTC) Changes are against Sat 9 Mar 2024.",
        f"Complaints {len(complaints(rows, 10))} ",
        "including 12 reposts",
        "Rejected 1",
        "Complaints per 3 hours",
        "Spike: Complaints in acme, Sun 10 Mar 2024, 1",
        "change for example lost luggage",
        "baggage handlers",
        "#lostluggage",
        "0.97 @acme Love how consistent you are. #delayed Means: The author is frustrated",
    ]:
        assert expected in words
    assert re.search(rf"\nacme +\d+ +{len(complaints(rows, 10, 'acme'))} .*×\n", text)
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text


def test_each_watch_stands_against_the_previous_period(bad_day, rows):
    assert {
        own["name"]: (own["negative"], own["previous"]["negative"]) for own in bad_day["watches"]
    } == {
        name: (len(complaints(rows, 10, name)), len(complaints(rows, 9, name)))
        for name in airline.AIRLINES
    }
    assert bad_day["previous"]["since"] == "2024-03-09T00:00:00Z"
    wry = [row for row in complaints(rows, 10) if row["sarcastic"]]
    assert bad_day["totals"]["worded_as_praise"] == len(wry)


def test_the_bad_day_has_its_spike_its_theme_and_its_target(bad_day):
    assert [(spike["watch"], spike["of"]) for spike in bad_day["spikes"]] == [
        ("acme", "complaints")
    ]
    theme = bad_day["themes"][0]
    assert theme["name"] == "lost luggage"
    assert theme["posts"] > 5 * theme["usual"] > 0
    assert all("luggage" in example["text"] for example in theme["examples"])
    assert bad_day["targets"][0]["name"] == "baggage handlers"


def test_no_change_is_given_against_a_period_that_the_table_holds_in_part(results):
    assert "so no changes are given" in " ".join(report(results, "--since", "2024-03-06").split())


def test_dates_and_days_are_those_of_the_zone(results, rows):
    flags = ["--since", "2024-03-09", "--per", "day", "--timezone", "America/New_York"]
    buckets = as_json(results, *flags)["timeline"]["buckets"]
    assert [(own["start"], own["end"]) for own in buckets] == [
        ("2024-03-09T05:00:00Z", "2024-03-10T05:00:00Z"),
        ("2024-03-10T05:00:00Z", "2024-03-11T04:00:00Z"),
    ]


def test_a_day_that_is_not_over_says_so(tmp_path):
    store(tmp_path, [post(hour * 60) for hour in range(31)])
    note = "The last bar is unfinished: the newest post is from Tue 5 Mar 2024, 06:00."
    assert note in as_html(tmp_path, "--per", "day", "--timezone", "UTC")
    assert "unfinished" not in report(tmp_path, "--per", "day", "--until", "2024-03-05")


def test_a_released_table_has_no_sentiment_and_leads_with_sarcasm(released):
    words = " ".join(report(released / "results").split())
    assert "gives no sentiment" in words
    assert "Sarcasm per" in words
    assert "Complaints" not in as_html(released / "results")


def test_complaints_are_not_compared_with_a_time_that_has_no_sentiment(tmp_path):
    rows = [post(n * 60, sentiment="negative" if n >= 24 else None) for n in range(48)]
    store(tmp_path, rows)
    assert re.search(r"Complaints +24 +100.0%", report(tmp_path, "--since", "2024-03-05"))


def test_a_pipe_that_takes_only_ascii_still_gets_the_report(tmp_path):
    store(tmp_path, [post(1, True, text="très bien")])
    assert "tr?s bien" in report(tmp_path, charset="ascii")


def test_control_codes_and_rich_markup_in_posts_are_printed_as_text(tmp_path):
    nasty = "\x1b]0;x\x07[bold]hi[/x]\x9b\u202e"
    fields = dict.fromkeys(["text", "author", "platform", "explanation", "status"], nasty)
    store(tmp_path, [post(1, True, hashtags=[nasty], **fields), post(2, None, status=nasty)])
    text = report(tmp_path)
    assert text.count("[bold]hi[/x]") == 7
    assert not set(text) & set("\x1b\x07\x9b\u202e")
    assert report(tmp_path, "--json").isascii()


def test_an_empty_table_says_how_to_fill_it_in_every_form(tmp_path):
    ResultTable.create(tmp_path)
    assert "deadpan replay" in report(tmp_path)
    assert as_json(tmp_path)["totals"]["rate"] is None
    assert "No posts" in as_html(tmp_path)


def test_posts_with_nothing_but_a_key_are_reported(tmp_path):
    store(tmp_path, [{"key": "a"}, {"key": "b", "sarcastic": True}])
    assert "no dates" in report(tmp_path)
    assert "no dates" in as_html(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--since", "soon"], "'soon' is not a time"),
        (["--since", "1h", "--until", "2h"], "must come before"),
        (["--watch", "acne"], "'acne'. The table has: acme, borealis"),
        (["--timezone", "Mars"], "'Mars' is not a time zone"),
        (["--contains", "none", "--html", "missing/report.html"], "Cannot write missing"),
    ],
)
def test_a_bad_flag_is_named(results, arguments, complaint):
    with pytest.raises(StreamError, match=complaint):
        report(results, *arguments)


def test_filters_combine(results, rows):
    wanted = [
        row
        for row in rows
        if row["platform"] == "x"
        and row.get("watches") in (["acme"], ["zephyr"])
        and "Oslo" in row["text"]
        and row["created_at"].day == 10
    ]
    flags = ["--watch", "ACME", "--watch", "zephyr", "--platform", "X", "--contains", "OSLO"]
    found = as_json(results, *flags, *ON_THE_BAD_DAY)
    assert found["totals"]["posts"] == len(wanted) > 0
    assert [watch["name"] for watch in found["watches"]] == ["acme", "zephyr"]
    assert "No posts match" in report(results, "--contains", "Osl")


def test_json_keeps_its_released_keys_and_its_buckets_add_up(bad_day):
    counts, buckets = {"posts", "scored", "sarcastic", "rate"}, bad_day["timeline"]["buckets"]
    totals = {"reposts", "unscored", "unscored_reasons", "rejected", "deleted"}
    assert bad_day["format_version"] == 1
    assert bad_day["totals"].keys() >= counts | totals
    assert bad_day["timeline"].keys() >= {"step_seconds", "clock", "left_out"}
    assert buckets[0].keys() >= counts | {"start", "spike", "new_model"}
    assert bad_day.keys() >= {"unusual_accounts", "unusual_phrases", "phrases_sampled", "filters"}
    assert bad_day["top_hashtags"][0].keys() == {
        "term",
        "posts",
        "sarcastic",
        "rate",
        "lower_bound",
    }
    for name in ("posts", "negative"):
        assert sum(bucket[name] for bucket in buckets) == bad_day["totals"][name]
    assert (bad_day["posts"][0]["pictures"], bad_day["posts"][0]["folded_reposts"]) == (1, 12)


@pytest.mark.slow
def test_streaming_from_disk_gives_the_same_report(results, bad_day, monkeypatch):
    monkeypatch.setattr(summary, "_MOST_IN_MEMORY", 10)
    assert as_json(results, *ON_THE_BAD_DAY) == bad_day


def test_a_repost_that_is_marked_only_in_its_text_counts_and_folds_as_one(tmp_path):
    copies = [post(n, True, text="RT @Ann: post 1") for n in (2, 3)]
    store(tmp_path, [post(1, True, author="ann"), *copies])
    found = as_json(tmp_path)
    assert found["totals"]["reposts"] == 2
    assert [(own["key"], own["folded_reposts"]) for own in found["posts"]] == [("x:1", 2)]


def test_reposts_fold_into_their_original_or_into_one_of_themselves(tmp_path):
    of_present = [post(n, True, repost_of="1", score=0.9) for n in range(10, 40)]
    of_absent = [post(n, True, repost_of="99", text="elsewhere", score=0.7) for n in (50, 51)]
    same_id = post(1, True, key="m:1", platform="mastodon", text="unrelated", score=0.6)
    store(tmp_path, [post(1, True), *of_present, *of_absent, same_id])
    listed = [(found["text"], found["folded_reposts"]) for found in as_json(tmp_path)["posts"]]
    assert listed == [("post 1", 30), ("elsewhere", 2), ("unrelated", 0)]


def test_an_edited_post_is_listed_as_it_now_reads(tmp_path):
    store(tmp_path, [post(1, True), post(1, True, text="edited", edited_at=airline.START)])
    assert [found["text"] for found in as_json(tmp_path)["posts"]] == ["edited"]


def test_the_page_embeds_pictures_from_beside_the_archive_and_no_other_file(tmp_path):
    archive = tmp_path / "archive" / "posts.jsonl"
    archive.parent.mkdir()
    for path in (archive, archive.with_name("board.png"), tmp_path / "outside.png"):
        path.write_bytes(b"not a picture" if path == archive else picture())
    svg = data_uri(b"<svg xmlns='http://www.w3.org/2000/svg'/>", "image/svg+xml")
    refused = ["../outside.png", str(tmp_path / "outside.png"), "posts.jsonl", svg]
    rows = [
        post(n, True, source=str(archive), images=[image])
        for n, image in enumerate(["board.png", *refused])
    ]
    rows.append(post(9, True, source=str(archive), images=["board.png"], image_status="blocked"))
    unopened = {"images": ["board.png"], "image_status": "not_needed"}
    rows.append(post(11, True, source=str(archive), **unopened))
    rows.append(post(10, True, source=str(archive), images=["board.png"], sensitive=True))
    page = as_html(store(tmp_path / "results", rows).folder.path)
    assert page.count('<img src="data:image/jpeg') == page.count("<img") == 1
    assert page.count("Picture not shown") == 7


def test_a_private_host_is_asked_for_a_picture_only_when_allowed(tmp_path, monkeypatch):
    with answering(picture()) as host:
        store(tmp_path, [post(1, True, images=[f"{host.url}/a.png"])])
        assert "<img" not in as_html(tmp_path)
        assert not host.heard
        monkeypatch.setenv("DEADPAN_ALLOW_HOST", host.url.removeprefix("http://"))
        assert '<img src="data:image/jpeg' in as_html(tmp_path)
