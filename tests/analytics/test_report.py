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


def report(*arguments, **options):
    runner = CliRunner(env={"COLUMNS": "80"}, **options)
    return runner.invoke(app, ["report", *map(str, arguments)], catch_exceptions=False).stdout


def as_json(*arguments):
    return json.loads(report(*arguments, "--json"))


def as_html(results, *arguments):
    page = results.with_suffix(".html")
    report(results, "--html", page, *arguments)
    return page.read_text()


@pytest.fixture(scope="module")
def rows():
    return airline.day(1500)


@pytest.fixture(scope="module")
def results(tmp_path_factory, rows):
    others = [{"kind": "rejected", "key": "r", "error": "not JSON"}, {"kind": "delete", "key": "d"}]
    return store(tmp_path_factory.mktemp("results"), rows + others).folder.path


def test_the_terminal_report_has_every_part_within_80_columns(results, rows):
    text = report(results)
    words = " ".join(text.split())
    for expected in [
        f"Posts {len(rows):,} including 12 reposts",
        f"Sarcastic {sum(bool(row['sarcastic']) for row in rows)} ",
        "Not scored 1 unsupported language (1) Rejected 1",
        "Deleted 1",
        "Sarcasm rate per 2 hours",
        "#lostluggage",
        "0.97 Love how consistent this airline is. #delayed Means: The author is frustrated",
    ]:
        assert expected in words
    assert re.findall(r"(\d\d:\d\d).* spike", text) == ["16:00"]
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text


def test_a_pipe_that_takes_only_ascii_still_gets_the_report(results):
    assert "Strongest posts" in report(results, charset="ascii")


def test_control_codes_and_rich_markup_in_posts_are_printed_as_text(tmp_path):
    nasty = "\x1b]0;x\x07[bold]hi[/x]\u202e"
    fields = dict.fromkeys(["text", "author", "platform", "explanation", "status"], nasty)
    store(tmp_path, [post(1, True, hashtags=[nasty], **fields), post(2, None, status=nasty)])
    text = report(tmp_path)
    assert text.count("[bold]hi[/x]") == 7
    assert not set(text) & set("\x1b\x07\u202e")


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
        (["--html", "missing/report.html"], "Cannot write missing"),
    ],
)
def test_a_bad_flag_is_named(results, arguments, complaint):
    with pytest.raises(StreamError, match=complaint):
        report(results, *arguments)


def test_filters_combine(results, rows):
    wanted = [
        row
        for row in rows
        if (row["platform"], row.get("watches")) == ("x", ["baggage"])
        and "Oslo" in row["text"]
        and 10 <= row["created_at"].hour < 20
    ]
    flags = ["--watch", "baggage", "--platform", "x", "--contains", "OSLO"]
    times = ["--since", "2024-03-04T10:00", "--until", "2024-03-04T21:00+01:00"]
    assert as_json(results, *flags, *times)["totals"]["posts"] == len(wanted) > 0
    assert "No posts match" in report(results, "--watch", "nothing")


def test_json_is_versioned_and_its_buckets_add_up(results, rows):
    found = as_json(results)
    assert found["format_version"] == 1
    assert sum(bucket["posts"] for bucket in found["timeline"]["buckets"]) == len(rows)
    assert found["unusual_hashtags"][0]["term"] in ("lostluggage", "support")
    assert {term["term"] for term in found["unusual_accounts"]} <= set(airline.REGULARS)
    assert (found["posts"][0]["pictures"], found["posts"][0]["folded_reposts"]) == (1, 12)


def test_streaming_from_disk_gives_the_same_report(results, monkeypatch):
    in_memory = as_json(results)
    monkeypatch.setattr(summary, "_MOST_IN_MEMORY", 10)
    assert as_json(results) == in_memory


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
    page = as_html(store(tmp_path / "results", rows).folder.path)
    assert page.count('<img src="data:image/jpeg') == page.count("<img") == 1
    assert page.count("Picture not shown") == 5


def test_a_private_host_is_asked_for_a_picture_only_when_allowed(tmp_path, monkeypatch):
    with answering(picture()) as host:
        store(tmp_path, [post(1, True, images=[f"{host.url}/a.png"])])
        assert "<img" not in as_html(tmp_path)
        assert not host.heard
        monkeypatch.setenv("DEADPAN_ALLOW_HOST", host.url.removeprefix("http://"))
        assert '<img src="data:image/jpeg' in as_html(tmp_path)


def test_a_page_is_not_written_where_upkeep_would_remove_it(results):
    with pytest.raises(StreamError, match="in the results folder"):
        report(results, "--html", results / "report.html")
