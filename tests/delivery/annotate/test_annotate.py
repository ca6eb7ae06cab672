import csv
import io
import json
import zipfile
from datetime import datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from deadpan.delivery.annotate.files import annotate_file
from deadpan.errors import StreamError
from deadpan.inputs import InputSettings
from deadpan.records import Result
from tests.support import deadpan

ADDED = ("sentiment", "sarcastic", "score", "target", "explanation", "status")
NAMES = ",".join(f"deadpan_{name}" for name in ADDED)


def score(posts):
    """Stands in for the models, whose verdicts would not show which row they came from."""
    return [
        Result(score=0.91234, sarcastic=True, sentiment="negative", target="@air", explanation=text)
        if (text := each.post.text).startswith("Great")
        else Result(score=0.25, sarcastic=False, sentiment="neutral")
        for each in posts
    ]


def annotated(tmp_path, name, content=None, **inputs):
    source, to = tmp_path / name, tmp_path / f"new-{name}"
    if content is not None:
        source.write_bytes(content)
    annotate_file(source, to, score, InputSettings(**inputs))
    return to


def test_a_csv_keeps_every_byte_and_its_own_sentiment(tmp_path):
    lines = [
        ("Report for March", ""),
        ("", ""),
        ("id,text,sentiment,date", f",{NAMES}"),
        ('007,"Great, late",mine,03/04/2026', ',negative,true,0.9123,\'@air,"Great, late",'),
        (",,,", ",,,,,,"),
        ("", ""),
        ('1371370001234567891,"two\nlines",=1+1,', ",neutral,false,0.25,,,"),
        ("007,Landed", ",,,neutral,false,0.25,,,"),
        ("007,Landed", ",,,neutral,false,0.25,,,"),
    ]
    before, after = ("\r\n".join(a + b * n for a, b in lines).encode("utf-8-sig") for n in (0, 1))
    assert annotated(tmp_path, "posts.csv", before).read_bytes() == after


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
@pytest.mark.parametrize("separator", ";\t")
def test_the_separator_encoding_and_decimal_comma_stay(tmp_path, separator, encoding):
    text = "id;text;price\n1;Great café, déjà fermé à midi;1,50\n".replace(";", separator)
    to = annotated(tmp_path, "posts.csv", text.encode(encoding))
    _, row = csv.reader(io.StringIO(to.read_text(encoding)), delimiter=separator)
    assert row[1] == row[7] == "Great café, déjà fermé à midi"
    assert row[2:6] == ["1,50", "negative", "true", "0,9123"]


def test_odd_rows_keep_their_cells_and_are_not_written_over(tmp_path):
    content = b"id,text\n1,Great \xff day\n2,Great, with a comma\n3,\n"
    lines = annotated(tmp_path, "posts.csv", content, encoding="utf-8").read_bytes().splitlines()
    assert lines[0] == f"id,text,,{NAMES}".encode()
    assert lines[1].startswith(b"1,Great \xff day,,negative")
    assert lines[2] == b"2,Great, with a comma,,,,,,unreadable"
    assert lines[3] == b"3,,,,,,,,nothing_to_score"


def test_a_single_column_keeps_its_commas(tmp_path):
    to = annotated(tmp_path, "posts.csv", b"text\nGreat, late again\n\nLanded\n")
    rows = list(csv.reader(io.StringIO(to.read_text())))
    assert [row[:3] for row in rows[1:]] == [
        ["Great, late again", "negative", "true"],
        [],
        ["Landed", "neutral", "false"],
    ]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.text(' ",;\n\r\t=é0x', max_size=6), min_size=1, max_size=6))
def test_any_cells_stay_beside_their_own_verdicts(tmp_path_factory, notes):
    rows = [["id", "text", "note"], *([str(n), f"Great {n}", note] for n, note in enumerate(notes))]
    csv.writer(content := io.StringIO()).writerows(rows)
    to = annotated(
        tmp_path_factory.mktemp("any"), "a.csv", content.getvalue().encode(), encoding="utf-8"
    )
    after = list(csv.reader(io.StringIO(to.read_bytes().decode(), newline="")))
    assert [row[:3] for row in after] == rows
    assert all(row[1] == row[7] for row in after[1:])


def test_json_lines_keep_their_spelling(tmp_path):
    lines = [
        '{"id":1371370001234567891,"text":"Great \\u00e9 é","n":1.50}',
        "",
        "{broken",
        '{"text": "Landed", "deadpan_score": 7}',
    ]
    after = annotated(tmp_path, "posts.jsonl", "\n".join(lines).encode()).read_text().split("\n")
    assert after[0].startswith(lines[0][:-1])
    assert after[1:3] == lines[1:3]
    assert json.loads(after[0])["deadpan2_explanation"] == "Great é é"
    assert [json.loads(after[3])[name] for name in ("deadpan_score", "deadpan2_score")] == [7, 0.25]


def test_parquet_keeps_its_types_and_blank_rows(tmp_path):
    columns = {
        "id": pa.array([2**63 + 1, None, 3], pa.uint64()),
        "text": pa.array(["Great", None, "Landed"]).dictionary_encode(),
        "price": [Decimal("1.50"), None, None],
        "seen": pa.array([1, None, 3], pa.timestamp("ns", "Asia/Tokyo")),
    }
    pq.write_table(pa.table(columns, metadata={"owner": "me"}), tmp_path / "posts.parquet")
    after = pq.read_table(annotated(tmp_path, "posts.parquet"))
    assert after.select(list(columns)).equals(pq.read_table(tmp_path / "posts.parquet"))
    assert after.schema.metadata[b"owner"] == b"me"
    assert after["deadpan_sarcastic"].to_pylist() == [True, None, False]


def test_a_workbook_keeps_formulas_their_values_and_its_other_parts(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "posts.xlsx") as book:
        notes, first, second = map(book.add_worksheet, ("Notes", "March", "April"))
        notes.write_row(0, 0, [1, 2])
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Notes!$A$1:$B$1"})
        notes.insert_chart("D2", chart)
        first.write("A1", "Our posts")
        first.write_row("A3", ["id", "text", "length", "when"], book.add_format({"bold": True}))
        first.write_row("A4", ["007", "Great <b> & =1"])
        first.write_formula("C4", "=LEN(B4)", None, 14)
        first.write("D4", datetime(2026, 3, 2), book.add_format({"num_format": "dd/mm/yy"}))
        first.write_row("A6", ["008", "Landed", *[None] * 12], book.add_format({"border": 1}))
        first.autofilter("A3:D6")
        headers = [{"header": "id"}, {"header": "text"}]
        second.add_table("A1:B2", {"columns": headers, "data": [[9, "Great again"]]})
    to = annotated(tmp_path, "posts.xlsx")

    book = openpyxl.load_workbook(to)
    march, april = book["March"], book["April"]
    assert [cell.value for cell in march[4][:9]] == [
        *("007", "Great <b> & =1", "=LEN(B4)", datetime(2026, 3, 2)),
        *("negative", True, 0.9123, "@air", "Great <b> & =1"),
    ]
    assert (march["E3"].value, march["E3"].font.b) == ("deadpan_sentiment", True)
    assert [march[place].value for place in ("E1", "E5", "E6")] == [None, None, "neutral"]
    assert openpyxl.load_workbook(to, data_only=True)["March"]["C4"].value == 14
    assert (march.auto_filter.ref, april["G2"].value) == ("A3:J6", "Great again")
    [table] = april.tables.values()
    assert (table.ref, table.column_names) == ("A1:H2", [cell.value for cell in april[1]])
    with zipfile.ZipFile(tmp_path / "posts.xlsx") as before, zipfile.ZipFile(to) as after:
        changed = [name for name in before.namelist() if before.read(name) != after.read(name)]
    assert [name.rpartition("/")[2] for name in changed] == [
        "sheet2.xml",
        "sheet3.xml",
        "table1.xml",
    ]


@pytest.mark.parametrize(
    ("name", "content", "to", "cause"),
    [
        ("a.csv", b"text\nHello\n", "b.xlsx", "end .* in .csv"),
        ("a.csv", b"text\nHello\n", "missing/b.csv", "Cannot write"),
        ("a.csv", b"size,weight\n1,2\n", "a.csv", "--column text="),
        ("a.csv", b"", "a.csv", "no posts"),
        ("a.csv.gz", b"", "b.csv", "Unpack"),
        ("a.json", b'[{\n"text": "Hello"\n}]', "a.json", "JSON Lines"),
        ("a.jsonl", b'{"text": "a"}{"text": "b"}\n{"text": "c"}\n', "a.jsonl", "JSON Lines"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_file(tmp_path, name, content, to, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(StreamError, match=cause):
        annotate_file(tmp_path / name, tmp_path / to, score, InputSettings())
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: content}


def test_the_columns_that_were_guessed_are_named_before_any_scoring(tmp_path):
    file, said = tmp_path / "posts.csv", []
    file.write_text("Respondent,Comment\n1,Great service\n")

    def score_later(posts):
        assert "text=Comment" in said[0]
        return score(posts)

    annotate_file(file, file, score_later, InputSettings(), say=said.append)
    assert len(said) == 1


def test_a_file_that_is_its_own_copy_survives_an_interruption(tmp_path):
    file, content = tmp_path / "posts.csv", b"id,text\n" + b"1,Hello there\n" * 300
    file.write_bytes(content)
    file.chmod(0o600)

    def interrupted(posts):
        if len(posts) < 100:
            raise KeyboardInterrupt
        return score(posts)

    with pytest.raises(KeyboardInterrupt):
        annotate_file(file, file, interrupted, InputSettings())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]
    for _ in range(2):
        annotate_file(file, file, score, InputSettings())
    assert file.read_text().startswith(f"id,text,{NAMES},deadpan2_sentiment")
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_the_command_scores_with_the_shipped_models(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n01,I love waiting for hours #sarcasm\n02,\n")
    done = deadpan("annotate", tmp_path / "a.csv", "--to", tmp_path / "b.csv")
    assert done.returncode == 0, done.stderr
    flagged, blank = csv.DictReader(io.StringIO((tmp_path / "b.csv").read_text()))
    assert (flagged["id"], flagged["deadpan_sarcastic"]) == ("01", "true")
    assert flagged["deadpan_explanation"]
    assert (blank["id"], blank["deadpan_score"]) == ("02", "")
