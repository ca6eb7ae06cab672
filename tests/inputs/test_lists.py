from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from deadpan.errors import StreamError
from deadpan.inputs.lists import Request, read_list

A, B = "1371370001234567891", "1371370001234567892"


def values(folder, content, subject="id"):
    path = folder / "list"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [entry.value for entry in read_list(path, subject)]


@pytest.mark.parametrize(
    "content",
    [
        f"{A}\n{B}",
        f"{A}\r\n\r\n {B}\u00a0\r\n",
        f"{A}\r{B}\r".encode("utf-16"),
        f'\ufeff# asked for on Monday\n\'{A}\n="{B}"\n',
        f"{A}, {B}\n",
        f"{A},\n{B},\n",
        f"Erasure requests, March\n\nTweet ID;Note\n{A};déjà vu\n;\n{B};\n".encode("cp1252"),
        f"sep=,\nids\n{A}\n{B}\n",
        f'text\tid\n"two\n#lines"\t{A}\n#delayed again\t{B}\n',
        f'[{A}, "{B}"]',
        f'```\r// pasted\r{{"id": {A}}}\r{{"id": {B}}}\r```',
        f'{{"id": {A}}}\n{{"id": "{B}"}}\n',
    ],
)
def test_a_list_gives_the_same_ids_however_it_was_saved(tmp_path, content):
    assert values(tmp_path, content) == [A, B]


def test_a_key_is_preferred_to_an_id_that_excel_rounded(tmp_path):
    assert values(tmp_path, f"id,key\n1.37137E+18,x:{A}\n") == [f"x:{A}"]


def test_an_account_called_user_is_no_heading(tmp_path):
    assert values(tmp_path, "ann\nuser\nbob\n", "author") == ["ann", "user", "bob"]


def test_a_workbook_gives_text_ids_and_refuses_rounded_ones(tmp_path):
    book, path = Workbook(), tmp_path / "ids.xlsx"
    for row in (["Platform", "Id"], ["x", A], [None, 42]):
        book.active.append(row)
    book.save(path)
    assert read_list(path, "id") == [Request(A, "x"), Request("42")]
    book.active.append(["x", float(B)])
    book.save(path)
    with pytest.raises(StreamError, match=r"row 4 .* lost digits"):
        read_list(path, "id")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{A}\n1,37137E+18\n", "row 2 .* lost digits"),
        ("1,234,567\n", "no separators"),
        ("1,ann\n2,bob\n", "several columns"),
        ("id\n1,ann\n", "more cells"),
        ('id,note\n1,"open\n2,b\n', "end of data"),
        ("id\n\n", "names no id"),
        ("[1, 2", "not valid JSON"),
        (b"PK\x03\x04", "damaged"),
        (b"\x1f\x8b\x08\x01\x02", "not text"),
    ],
)
def test_a_doubtful_list_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(StreamError, match=cause):
        values(tmp_path, content)


@given(st.binary(max_size=40) | st.text('1,;"\n\t[]{}: idE+.', max_size=40))
def test_any_content_gives_values_or_a_message(tmp_path_factory, content):
    with suppress(StreamError):
        assert all(values(tmp_path_factory.getbasetemp(), content))
