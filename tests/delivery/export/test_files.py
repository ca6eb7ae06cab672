import csv
import io
import json
import re
from datetime import UTC, datetime

import polars as pl
import pytest
from openpyxl import load_workbook

from deadpan.analytics.filters import Filters
from deadpan.delivery.export import files
from deadpan.delivery.export.files import export_posts
from deadpan.errors import StreamError
from deadpan.store.schema import Role, names
from tests.support import store

LONG_ID = "1371370001234567891"
NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
FORMULAS = ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "＝1", "{=1}", "a;=1+1", "a\n+A(1)"]
SUFFIXES = [".csv", ".xlsx", ".jsonl", ".parquet"]


def export(tmp_path, rows, suffix, filters=None, **options):
    store(tmp_path / "results", rows)
    path = tmp_path / f"posts{suffix}"
    count = export_posts(tmp_path / "results", path, filters or Filters(), **options)
    written = read(path)
    assert len(written) == count
    return written


def read(path):
    if path.suffix == ".csv":
        assert path.read_bytes().startswith(b"\xef\xbb\xbf")
        return list(csv.DictReader(io.StringIO(path.read_bytes().decode("utf-8-sig"), "")))
    if path.suffix == ".xlsx":
        header, *rows = load_workbook(path).active.values
        return [dict(zip(header, row, strict=True)) for row in rows]
    if path.suffix == ".jsonl":
        return list(map(json.loads, path.read_bytes().splitlines()))
    return pl.read_parquet(path).to_dicts()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_current_posts_that_pass_the_filters_are_written(tmp_path, suffix):
    text = 'Großartig, "again" 🙃\nthanks'
    wanted = {"text": text, "sarcastic": True, "watches": ["air"], "created_at": NOON}
    rows = [
        wanted | {"key": "kept", "id": LONG_ID},
        wanted | {"key": "sincere", "sarcastic": False},
        wanted | {"key": "unscored", "sarcastic": None},
        wanted | {"key": "other", "watches": ["rail"]},
        wanted | {"key": "deleted"},
        {"kind": "delete", "key": "deleted"},
    ]
    [post] = export(tmp_path, rows, suffix, Filters(watches=("air",)), sarcastic_only=True)
    assert (post["key"], post["text"]) == ("kept", text)
    assert post["id"] == ("'" if suffix == ".csv" else "") + LONG_ID
    assert datetime.fromisoformat(str(post["created_at"])).replace(tzinfo=UTC) == NOON


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("pseudonymous", [False, True])
def test_no_match_gives_an_empty_file_that_opens(tmp_path, suffix, pseudonymous):
    filters = Filters(platform="none")
    assert export(tmp_path, [{"key": "1"}], suffix, filters, pseudonymous=pseudonymous) == []


@pytest.mark.parametrize("separator", [",", ";"])
def test_no_csv_cell_is_a_formula_whichever_separator_excel_expects(tmp_path, separator):
    rows = [{"key": t, "text": t, "author": t, "hashtags": [t]} for t in FORMULAS]
    export(tmp_path, rows, ".csv")
    with (tmp_path / "posts.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if re.match(r"\s*[=+\-@＝]", cell)]


def test_csv_protects_only_the_ids_that_excel_would_change(tmp_path):
    ids = ["42", "007", "1e5", "3-4", "123456789012", "abc"]
    written = export(tmp_path, [{"key": str(n), "id": id} for n, id in enumerate(ids)], ".csv")
    assert [post["id"] for post in written] == [
        "42",
        "'007",
        "'1e5",
        "'3-4",
        "'123456789012",
        "abc",
    ]


def test_xlsx_keeps_text_as_it_is_in_text_cells(tmp_path):
    texts = [*FORMULAS, "<r><t>x</t></r>", "https://a.example", "007"]
    rows = [{"key": f"{n:02}", "text": text} for n, text in enumerate(texts)]
    assert [post["text"] for post in export(tmp_path, rows, ".xlsx")] == texts
    cells = [cell for row in load_workbook(tmp_path / "posts.xlsx").active for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_spreadsheet_cells_stay_within_what_excel_holds(tmp_path, suffix):
    images = ["data:image/png;base64," + "A" * 300_000, "https://a.example/1.png"]
    ancient = datetime(1, 1, 2, tzinfo=UTC)
    row = {"key": "\x00\uffff", "text": "🙃" * 20_000, "images": images, "created_at": ancient}
    [post] = export(tmp_path, [row], suffix)
    assert post["images"] == "(inline picture), https://a.example/1.png"
    assert post["text"].endswith("🙃 [cut]")
    assert len(post["text"].encode("utf-16-le")) <= 2 * 32_767
    assert post["created_at"].startswith("0001-01-02")


def test_ids_only_gives_nothing_else(tmp_path):
    row = {"key": "x:1", "platform": "x", "id": "1"}
    assert export(tmp_path, [row | {"text": "Great"}], ".jsonl", ids_only=True) == [row]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_pseudonymised_post_names_no_account_in_any_column(tmp_path, suffix):
    uri = "at://did:plc:qwzx/app.bsky.feed.post/3k"
    row = {
        "key": f"bluesky:{uri}",
        "platform": "bluesky",
        **dict.fromkeys(("id", "repost_of", "reply_to"), uri),
        **dict.fromkeys(("url", "source", "extra"), "https://bsky.app/profile/did:plc:qwzx"),
        "author": "Marisol.bsky.social",
        "images": ["https://cdn.bsky.app/did:plc:qwzx/1"],
        "text": "Thanks @Tobin@toot.example, ＠Yusuf and 感谢marisol! #Marisol x.com/marisol/1 "
        "mail mari_s@post.example or ingrid.bsky.social, did:plc:qwzx, https://quill.example/a",
        "explanation": "Marisol's annoyed with tobin and @ yusuf.",
        "hashtags": ["marisol", "delay"],
        "mentions": ["tobin@toot.example"],
    }
    [post] = export(tmp_path, [row], suffix, pseudonymous=True)
    assert not re.findall("qwzx|mari|tobin|yusuf|ingrid|quill|bsky", str(post).lower())
    assert post["text"].startswith("Thanks @user_")
    assert post["explanation"].startswith(f"{post['author']}'s annoyed with user_")
    assert "delay" in post["hashtags"]


def test_pseudonyms_keep_threads_and_agree_only_within_a_results_folder(tmp_path):
    rows = [
        {"key": "1", "id": "1", "author": "Ann", "text": "one"},
        {"key": "2", "id": "2", "reply_to": "1", "text": "two @ann", "mentions": ["ann"]},
    ]

    def pseudonymised(folder):
        posts = export(tmp_path / folder, rows, ".parquet", pseudonymous=True)
        return sorted(posts, key=lambda post: post["text"])

    first, reply = pseudonymised("a")
    assert (reply["reply_to"], reply["author"]) == (first["id"], None)
    assert (reply["text"], reply["mentions"]) == (f"two @{first['author']}", [first["author"]])
    assert pseudonymised("a")[0]["author"] == first["author"] != pseudonymised("b")[0]["author"]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("posts.xls", {}, "gives no format"),
        ("missing/posts.csv", {}, "Cannot write"),
        ("posts.xlsx", {}, "Excel sheet holds 1"),
        ("posts.csv", {"ids_only": True, "pseudonymous": True}, "leads to its author"),
    ],
)
def test_an_impossible_export_says_why_and_leaves_no_file(
    tmp_path, monkeypatch, name, options, cause
):
    monkeypatch.setattr(files, "MOST_ROWS", 1)
    store(tmp_path / "results", [{"key": "1"}, {"key": "2"}])
    with pytest.raises(StreamError, match=cause):
        export_posts(tmp_path / "results", tmp_path / name, Filters(), **options)
    assert [path.name for path in tmp_path.iterdir()] == ["results"]


def test_the_words_in_a_picture_are_exported_and_disguised_like_text(tmp_path):
    results = store(tmp_path / "results", [{"key": "1", "image_text": "Thanks @annabel"}]).folder
    export_posts(results, tmp_path / "plain.csv", Filters())
    export_posts(results, tmp_path / "coded.jsonl", Filters(), pseudonymous=True)
    assert "Thanks @annabel" in (tmp_path / "plain.csv").read_text()
    assert "Thanks @user_" in (tmp_path / "coded.jsonl").read_text()


def test_pseudonyms_agree_with_the_last_releases(released, tmp_path):
    export_posts(released / "results", tmp_path / "now.jsonl", Filters(), pseudonymous=True)
    before, now = (
        pl.read_ndjson(path).select("key", "id", "author", "text").sort("key")
        for path in (released / "pseudonymised.jsonl", tmp_path / "now.jsonl")
    )
    assert now.equals(before)


def test_no_column_gives_a_pseudonymous_account_away(tmp_path):
    told = dict.fromkeys(names(Role.CONTENT, Role.IDENTITY), "@annie")
    lists = {name: ["annie"] for name in ("images", "hashtags", "mentions")}
    store(tmp_path / "results", [told | lists | {"server": "annie.example", "source": "annie.csv"}])
    export_posts(tmp_path / "results", tmp_path / "posts.jsonl", Filters(), pseudonymous=True)
    assert "annie" not in (tmp_path / "posts.jsonl").read_text()
    assert pl.read_ndjson(tmp_path / "posts.jsonl")["target"][0].startswith("@user_")
