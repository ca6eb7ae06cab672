import csv
import io
from datetime import UTC, date, datetime, time

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.errors import StreamError
from deadpan.inputs.archives import Archives
from deadpan.inputs.archives.delimited import delimited_rows


@given(
    st.lists(st.lists(st.text('a,;"\n\t\\é', max_size=6), min_size=2, max_size=3), max_size=4),
    st.sampled_from(",;\t"),
)
def test_well_formed_rows_come_back_whole(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    found = list(delimited_rows(io.StringIO(text.getvalue(), newline=""), separator))
    assert [row.cells for row in found] == rows
    assert "".join(row.raw for row in found) == text.getvalue()


def test_the_guess_is_shown_and_other_columns_are_kept(read):
    reading = read("Weekly report\n\nPost ID;Message;Screen Name;label\n7;Great, again;@ada;1\n")
    [post] = reading.posts
    assert (post.id, post.text, post.author, post.extra) == (
        "7",
        "Great, again",
        "ada",
        {"label": "1"},
    )
    assert "text=Message, id=Post ID, author=Screen Name" in reading.notes
    assert reading.records[0].offset == 4


def test_a_chosen_column_wins_and_makes_other_records(read):
    table = "text,Blurb\nguessed,chosen\n"
    guessed, chosen = read(table), read(table, columns=["text=blurb"])
    assert (chosen.texts, chosen.posts[0].extra) == (["chosen"], {"text": "guessed"})
    assert guessed.records[0].raw != chosen.records[0].raw


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([], "no one column of text among 'Nr', 'Blurb'.*--column text="),
        (["text=Body"], "no column 'Body' among 'Nr', 'Blurb'"),
        (["text=Blurb", "id=Key"], "no column 'Key'.*Nr, Blurb"),
        (["text=3"], "no column '3' among"),
    ],
)
def test_a_column_that_cannot_be_found_is_an_error_with_the_choices(read, columns, message):
    with pytest.raises(StreamError, match=message):
        read("Nr,Blurb\n1,hello\n", columns=columns)


def test_an_ambiguous_date_order_is_an_error_until_it_is_given(read):
    table = "date,text\n03/04/2026,a\n"
    with pytest.raises(StreamError, match=r"'03/04/2026' in row 2.*--date-order"):
        read(table)
    day_first, month_first = read(table, date_order="dmy"), read(table, date_order="mdy")
    assert [r.posts[0].created_at.month for r in (day_first, month_first)] == [4, 3]
    assert day_first.records[0].raw != month_first.records[0].raw


def test_a_late_row_settles_the_date_order_of_all(read):
    reading = read("date,text\n" + "03/04/2026,a\n" * 1500 + "03/25/2026,b\n04/05/2026,c\n")
    assert [post.created_at.month for post in reading.posts] == [3] * 1501 + [4]
    assert "month/day" in reading.notes


def test_mixed_date_orders_are_an_error(read):
    with pytest.raises(StreamError, match="mix day/month and month/day"):
        read("date,text\n25/03/2026,a\n03/25/2026,b\n")


def test_dates_with_dots_are_day_first_and_say_so(read):
    reading = read("Datum;Text\n03.04.2026 08:15;a\n")
    assert reading.posts[0].created_at == datetime(2026, 4, 3, 8, 15, tzinfo=UTC)
    assert "day first" in reading.notes


def test_an_unreadable_date_keeps_its_post_and_its_cell(read):
    reading = read("date,text\nyesterday,a\n46083.5,b\n")
    assert [(post.created_at, post.extra) for post in reading.posts] == [
        (None, {"date": "yesterday"}),
        (datetime(2026, 3, 2, 12, tzinfo=UTC), {}),
    ]
    assert "'yesterday' is not a time" in reading.notes


@pytest.mark.parametrize("ruined", ["1.5E+18", "1500000000000010000", "1.500000000000012e+18"])
def test_a_ruined_id_is_recovered_from_the_link_or_makes_no_key(read, ruined):
    link = "https://x.com/ada/status/1500000000000012345?s=20"
    recovered, lost = read(f"tweet id,text,url\n{ruined},a,{link}\n{ruined},b,\n").posts
    assert (recovered.id, recovered.key) == ("1500000000000012345", "x:1500000000000012345")
    assert (lost.key, lost.url) == (None, None)


def test_a_mastodon_link_gives_the_key_that_its_status_has(read):
    [post] = read("id,text,url\n1.1E+17,a,https://toot.example/@ada/110000000000000123\n").posts
    assert post.key == f"mastodon:https://toot.example/users/ada/statuses/{post.id}"


def test_stray_quotation_marks_are_text_and_swallow_nothing(read):
    reading = read('id\ttext\n1\t"Great" service\n2\t"never closed\n3\tplain\n4\t"a \\"b\\""\n')
    assert reading.texts == ['"Great" service', '"never closed', "plain", 'a "b"']


def test_padding_with_nuls_is_dropped(read):
    assert read("id,text\n1,a\0\0\0\0\0\n").texts == ["a"]


def test_a_row_with_too_many_cells_is_rejected(read):
    reading = read("id,text,author\n1,fine,ada\n2,well, well,ada\nid,text,author\n")
    assert reading.texts == ["fine"]
    assert ["4 cells" in error for error in reading.errors] == [True]


def test_a_single_column_keeps_its_commas(read):
    assert read('text\nwell, well\n"two\nlines"\n').texts == ["well, well", "two\nlines"]


@pytest.mark.parametrize(
    "cell", ["a/1.jpg|b 2.png", "a/1.jpg, b 2.png", "['a/1.jpg', 'b 2.png']", "a/1.jpg;b 2.png"]
)
def test_several_pictures_share_a_cell(read, cell):
    assert read(f'text,images\nx,"{cell}"\n').posts[0].images == ("a/1.jpg", "b 2.png")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Génial… “très” bien, 5 €"),
        ("mac_roman", "Schöne Grüße, déjà vu"),
        ("cp1251", "Замечательно, поезд снова опаздывает на два часа"),
        ("cp932", "また電車が遅れています。本当に最高ですね"),
        ("utf-16-le", "Oh joy 🙄"),
        ("utf-32", "Oh joy 🙄"),
    ],
)
def test_other_encodings_give_the_same_text(read, encoding, text):
    assert read(f"id;text\r1;{text}\r".encode(encoding)).texts == [text]


def test_an_encoding_can_be_given(read):
    text = "Świetnie, pociąg znów się spóźnia"
    assert read(f"id;text\n1;{text}".encode("cp1250"), encoding="cp1250").texts == [text]


def test_letters_far_below_an_ascii_start_are_utf8_and_damage_is_said(read):
    data = b"text\n" + (b"x" * 99_999 + b"\n") * 11 + b"caf\xe9\n" + "über\n".encode()
    reading = read(data)
    assert reading.texts[-2:] == ["caf\ufffd", "über"]
    assert "give --encoding" in reading.notes


@pytest.mark.parametrize("bad", [b"\xe9", b"\xff", "🙄".encode()[:3]])
def test_one_bad_byte_costs_one_letter(read, bad):
    reading = read("id,text\n1,Schön\n2,caf".encode() + bad + "\n3,Oh joy 🙄\n".encode())
    assert reading.texts == ["Schön", "caf\ufffd", "Oh joy 🙄"]
    assert "has damaged letters" in reading.notes


def test_a_workbook_is_read_past_its_cover_sheet(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Summary of the week"])
    sheet = book.create_sheet("Mentions")
    sheet.append(["Date", "Time", "Text", "label"])
    sheet.append([date(2026, 3, 2), time(8, 30), 404, 1])
    book.save(file)
    reading = read(file.getvalue())
    [post] = reading.posts
    assert (post.text, post.extra) == ("404", {"label": 1})
    assert post.created_at == datetime(2026, 3, 2, 8, 30, tzinfo=UTC)
    assert "passed over" in reading.notes


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def test_parquet_keeps_its_types_and_other_columns(read):
    moment = pa.array([1772438400_000_000_001], pa.timestamp("ns", "Asia/Tokyo"))
    data = parquet(id=[2**60 + 1], text=["a"], created_at=moment, images=[["p.png"]], label=[1])
    [post] = read(data).posts
    assert (post.id, post.images, post.extra) == (str(2**60 + 1), ("p.png",), {"label": 1})
    assert post.created_at == datetime(2026, 3, 2, 8, tzinfo=UTC)
    with pytest.raises(StreamError, match="damaged Parquet"):
        read(data[:-20])


def test_parquet_of_tweets_is_read_as_tweets(read):
    [post] = read(parquet(id_str=["5"], text=["a &amp; b"], user=[{"screen_name": "ada"}])).posts
    assert (post.key, post.text, post.author) == ("x:5", "a & b", "ada")


def test_endless_blank_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("deadpan.inputs.archives.tables.MAX_BLANK_ROWS", 10)
    (tmp_path / "posts.csv").write_text("id,text\n1,hello\n" + ",\n" * 11)
    with pytest.raises(StreamError, match="more than 10 blank rows"):
        list(Archives([tmp_path / "posts.csv"]))
