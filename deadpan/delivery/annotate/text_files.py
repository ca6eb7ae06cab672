"""CSV, TSV and JSON Lines. Each line is copied as it is, with cells added at its end."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import polars as pl

from deadpan.delivery.annotate.verdicts import ADDED, ByNumber, Cell, Verdict, free_names
from deadpan.delivery.export.spreadsheets import inert
from deadpan.errors import StreamError
from deadpan.inputs.archives.delimited import delimited_rows, lines_of
from deadpan.inputs.archives.record import Row, Table
from deadpan.inputs.formats.limits import MAX_RECORD_BYTES, TOO_LARGE

_ONE_COLUMN = "\0"
_DECIMAL = re.compile(r"-?\d+([.,])\d+")
_BEYOND_ASCII = bytes(range(128, 256))
_AROUND_AN_OBJECT = " \t\r\n\ufeff,"


def copy_delimited(source: Path, to: Path, table: Table, verdicts: ByNumber) -> list[str]:
    assert table.encoding
    assert table.separator
    encoding, first, read_by = table.encoding, table.header_row or 1, table.separator
    separator = read_by.replace(_ONE_COLUMN, "\t" if source.suffix.lower() == ".tsv" else ",")

    def rows() -> Iterator[Row]:
        with _opened(source, "r", encoding) as text:
            yield from delimited_rows(text, read_by)

    width, marks = 0, set[str]()
    for row in rows():
        _check_size(source, row.number, row.raw)
        width = max(width, len(row.cells) if row.number >= first else 0)
        marks |= {number[1] for cell in row.cells if (number := _DECIMAL.fullmatch(cell))}
    # A spreadsheet that writes 0,5 would take 0.512 for a whole number.
    decimal_mark = "," if marks == {","} and separator != "," else "."
    names, header = free_names(table.headers), None
    with _opened(to, "w", encoding) as copy:
        for row in rows():
            header = row.cells if row.number == table.header_row else header
            line = row.raw.rstrip("\r\n")
            end = row.raw[len(line) :]
            if verdict := verdicts.take(row.number):
                added = [_as_text(cell, decimal_mark, encoding) for cell in verdict.cells]
            elif row.cells == header:
                added = names
            elif len(row.cells) == width > 1:
                added = [""] * len(ADDED)
            else:  # A title, or an empty line.
                copy.write(row.raw)
                continue
            if read_by == _ONE_COLUMN and separator in line:
                line = _joined(row.cells, separator)
            gap = separator * (width - len(row.cells) + 1)
            copy.write(line + gap + _joined(added, separator) + end)
    return names


def copy_json_lines(source: Path, to: Path, encoding: str, verdicts: ByNumber) -> list[str]:
    def lines() -> Iterator[tuple[int, str, str]]:
        with _opened(source, "r", encoding, "\n") as text:
            for number, line in enumerate(lines_of(text), 1):
                _check_size(source, number, line)
                yield number, line, line.strip(_AROUND_AN_OBJECT)

    names = free_names(key for _, _, value in lines() for key in _keys(value) or ())
    with _opened(to, "w", encoding) as copy:
        for number, line, value in lines():
            if (verdict := verdicts.take(number)) and verdict.is_post:
                _check_is_whole(verdict, value)
            if verdict and _keys(value):
                added = json.dumps(dict(zip(names, verdict.cells, strict=True)))[1:-1]
                before, brace, after = line.rpartition("}")
                line = f"{before}, {added}{brace}{after}"
            copy.write(line)
    return names


def _opened(path: Path, mode: str, encoding: str, newline: str = "") -> IO[str]:
    """Bytes that the encoding lacks pass through unchanged."""
    return path.open(mode, encoding=encoding, errors="surrogateescape", newline=newline)


def _check_size(source: Path, number: int, raw: str) -> None:
    if len(raw) > MAX_RECORD_BYTES:
        raise StreamError(f"{source}:{number}: {TOO_LARGE}.")


def _as_text(cell: Cell, decimal_mark: str, encoding: str) -> str:
    if isinstance(cell, str):
        # A model's words come from a stranger's, and may start like a formula.
        safe = cell if cell.isidentifier() else pl.select(inert(pl.lit(cell))).item()
        return safe.encode(encoding, "replace").decode(encoding)
    return "" if cell is None else str(cell).lower().replace(".", decimal_mark)


def _joined(cells: Sequence[str], separator: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(cells)
    return line.getvalue().removesuffix("\r\n")


def _keys(value: str) -> list[str] | None:
    try:
        found = json.loads(value, strict=False)
    except (ValueError, RecursionError):
        return None
    return list(found) if isinstance(found, dict) else None


def _check_is_whole(verdict: Verdict, value: str) -> None:
    """Or verdicts would land on other posts' lines."""
    read = verdict.record.raw.translate(None, _BEYOND_ASCII).rstrip()
    if not (_keys(value) and read.endswith(value.encode("ascii", "ignore"))):
        raise StreamError(
            f"Line {verdict.number} of {verdict.record.source} is not one JSON object. "
            "Save the file as JSON Lines, with one post on each line."
        )
