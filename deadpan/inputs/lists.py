"""Lists of ids or authors, as people type, paste and save them."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import polars as pl
from openpyxl import load_workbook

from deadpan.errors import StreamError
from deadpan.inputs.formats.decoding import encoding_of, load_json, valid_unicode
from deadpan.inputs.formats.links import SCIENTIFIC

Subject = Literal["id", "author"]

MAX_BYTES = 64 << 20

_HEADERS: dict[Subject, tuple[str, ...]] = {
    # The surest first: a spreadsheet cannot round a key or a link.
    "id": ("key", "url", "posturl", "link", "idstr", "postid", "tweetid", "statusid", "uri", "id"),
    "author": ("author", "handle", "username", "screenname", "account", "acct", "user", "did"),
}
_TITLE_ROWS = 20
_PREAMBLE = re.compile(r"\s*(?:#(?![,;\t])|//|sep=|$)")
_INVISIBLE = re.compile("[\x00\x1a\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_WRAPPING = re.compile(r"""^(?:=(?=")|[\s'"‘’“”])+|(?<![\s'"‘’“”])[\s'"‘’“”]+$""")
_GROUPED = re.compile(r"\d{1,3}([,.'’\s])\d{3}(?:\1\d{3})*")
_EXCEL_DIGITS = 15


@dataclass(frozen=True)
class Request:
    """One id or author to forget."""

    value: str
    platform: str | None = None


def collect(
    subject: Subject, typed: list[str] | None, path: Path | None, platform: str | None
) -> list[Request]:
    """What was typed, and what the file lists. `platform` is for entries that state none."""
    entries = [Request(_tidy(value)) for value in typed or []]
    if not all(entry.value.strip("@") for entry in entries):
        raise StreamError(f"An {subject} cannot be empty.")
    entries += read_list(path, subject) if path else []
    return [Request(entry.value, entry.platform or platform) for entry in entries]


def _tidy(value: str) -> str:
    """Without the quotes, spaces and invisible marks that pasting and spreadsheets add."""
    return _WRAPPING.sub("", _INVISIBLE.sub("", valid_unicode(value)))


def read_list(path: Path, subject: Subject) -> list[Request]:
    """One a line, or a column of a table: CSV, xlsx, JSON, JSON Lines or Parquet."""
    try:
        if str(path) == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise StreamError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MiB; split it")
        entries = _entries(_rows(data), subject)
        if not entries:
            raise ValueError(f"it names no {subject}")
    except (ValueError, csv.Error) as error:
        raise StreamError(f"Cannot use {path}: {error}.") from None
    return entries


def _rows(data: bytes) -> Iterable[Sequence[Any]]:
    if data.startswith((b"PK\x03\x04", b"PAR1")):
        return _binary_rows(data)
    text = _INVISIBLE.sub("", data.decode(encoding_of(data), "replace"))
    if data.startswith(b"\xd0\xcf\x11\xe0") or re.search("[\x01-\x08]", text):
        raise ValueError("it is not text; save it as CSV or .xlsx")
    lines = ["\n" if line.startswith("```") else line for line in io.StringIO(text, newline=None)]
    preamble = sum(1 for _ in takewhile(_PREAMBLE.match, lines))
    lines[:preamble] = [""] * preamble
    if (body := "".join(lines).strip()).startswith(("[", "{")):
        return _json_rows(body)
    head = lines[: _TITLE_ROWS * 2]
    delimiter = max("\t;|,", key=lambda mark: sum(mark in line for line in head))
    # A comma inside a number is no separator.
    lines = [f'"{line.strip()}"' if _is_number(line.strip()) else line for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _is_number(text: str) -> bool:
    return bool(SCIENTIFIC.fullmatch(text) or _GROUPED.fullmatch(text))


def _binary_rows(data: bytes) -> list[Sequence[Any]]:
    try:
        if data.startswith(b"PAR1"):
            table = pl.read_parquet(data)
            return [table.columns, *table.rows()]
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs state them wrongly.
        sheets = [list(sheet.values) for sheet in book.worksheets]
    except Exception:  # A damaged file fails in many ways.
        raise ValueError("it is damaged, or is neither .xlsx nor Parquet") from None
    filled = [rows for rows in sheets if any(any(row) for row in rows)]
    if len(filled) > 1:
        raise ValueError("it has several sheets; save the list by itself")
    return filled[0] if filled else []


def _json_rows(text: str) -> list[Sequence[Any]]:
    try:
        whole = load_json(text.encode())
        records = whole if isinstance(whole, list) else [whole]
    except ValueError:
        records = [load_json(line.encode()) for line in text.split("\n") if line.strip()]
    if not all(isinstance(record, dict) for record in records):
        return [[record] for record in records]
    names = list(dict.fromkeys(name for record in records for name in record))
    return [names, *([record.get(name) for name in names] for record in records)]


def _entries(table: Iterable[Sequence[Any]], subject: Subject) -> list[Request]:
    rows = [(number, row) for number, row in enumerate(table, 1) if any(map(_text, row))]
    for index, (_, row) in enumerate(rows[:_TITLE_ROWS]):
        names = [re.sub(r"[\W_]|s$", "", _text(cell).lower()) for cell in row]
        # In a bare list, a word that follows others is one of them, even if it is "user".
        titles_above = all(" " in " ".join(map(_text, above)).strip() for _, above in rows[:index])
        if set(names) & set(_HEADERS[subject]) and (titles_above or len(set(names) - {""}) > 1):
            return _column(rows[index + 1 :], names, subject)
    cells = [
        (number, [cell for cell in row if _text(cell)])
        for number, row in rows
        if not _text(row[0]).startswith("#")
    ]
    if len(cells) > 1 and any(len(row) > 1 for _, row in cells):
        raise ValueError(f"it has several columns; put the heading {subject} above the one to use")
    return [Request(_value(cell, number)) for number, row in cells for cell in row]


def _column(
    rows: list[tuple[int, Sequence[Any]]], names: list[str], subject: Subject
) -> list[Request]:
    entries = []
    for number, row in rows:
        if any(map(_text, row[len(names) :])):
            raise ValueError(f"row {number} has more cells than there are headings")
        cells = {name: cell for name, cell in zip(names, row, strict=False) if _text(cell)}
        if name := next((name for name in _HEADERS[subject] if name in cells), None):
            entries.append(
                Request(_value(cells[name], number), _text(cells.get("platform")) or None)
            )
    return entries


def _text(cell: Any) -> str:
    return "" if cell is None else _tidy(str(cell))


def _value(cell: Any, row: int) -> str:
    text = _text(cell)
    if isinstance(cell, list | dict):
        raise ValueError(f"row {row} holds a list or an object where one value belongs")
    if SCIENTIFIC.fullmatch(text) or (isinstance(cell, float) and abs(cell) >= 10**_EXCEL_DIGITS):
        raise ValueError(
            f"row {row} has {text}, a number that has lost digits; "
            "paste the ids into a column formatted as text, or give links"
        )
    if _GROUPED.fullmatch(text):
        raise ValueError(f"row {row} has {text}; write one id a line, with no separators in it")
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)
