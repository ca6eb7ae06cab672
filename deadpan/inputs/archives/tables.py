"""From a table's rows to records: finding the header, and deciding how its dates are written."""

import hashlib
import pickle
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import IO, Any, NamedTuple, NoReturn

from deadpan.errors import StreamError
from deadpan.inputs.archives.chunks import Damaged, failing
from deadpan.inputs.archives.record import Found
from deadpan.inputs.formats import Context
from deadpan.inputs.formats.columns import Columns, guess_columns
from deadpan.inputs.formats.decoding import dump_json
from deadpan.inputs.formats.limits import MAX_RECORD_BYTES, MIB, TOO_LARGE
from deadpan.inputs.formats.rows import RowReader, is_blank
from deadpan.inputs.formats.times import possible_orders
from deadpan.inputs.formats.values import shown

HEADER_WITHIN_ROWS = 50
MAX_BLANK_ROWS = 1 << 20  # A whole Excel sheet.
COLUMN_ADVICE = "Name the one that holds the posts with --column text=HEADER."
_CROSS_CHECKED_ROWS = 1000
_ORDER_NAMES = {"dmy": "day/month", "mdy": "month/day"}


class Row(NamedTuple):
    number: int
    cells: Sequence[Any]
    error: str | None = None


class NoPosts(Exception):
    """Nothing in a file is understood. The message says what it starts with."""


def find_header(rows: Sequence[Row], chosen: Mapping[str, str]) -> tuple[int, Columns] | None:
    """Of the rows that name a text column, the first that names the most fields."""
    guesses = enumerate(guess_columns(row.cells, chosen) for row in rows)
    usable = [
        (position, columns)
        for position, columns in guesses
        if "text" in columns.fields or "images" in columns.fields.keys() & chosen
        # Further down, a lone "Message" is more likely a heading in prose.
        if position == 0 or len(columns.headers) > 1 or chosen
    ]
    return max(usable, key=lambda guess: len(guess[1].fields), default=None)


def _filled(rows: Iterator[Row], source: str) -> Iterator[Row]:
    blank = 0
    for row in rows:
        blank = blank + 1 if all(map(is_blank, row.cells)) else 0
        if blank > MAX_BLANK_ROWS:
            raise StreamError(f"{source} has more than {MAX_BLANK_ROWS:,} blank rows together.")
        if not blank:
            yield row


def table_records(rows: Iterator[Row], source: str, context: Context) -> Iterator[Found]:
    top: list[Row] = []
    rows = _filled(rows, source)
    try:
        top.extend(islice(rows, HEADER_WITHIN_ROWS))
    except Damaged as error:
        if not top:
            raise
        rows = failing(error)
    if not top:
        return
    position, columns = find_header(top, context.columns) or _no_header(top, context.columns)
    _check_choices(columns, source, context)
    context.note(f"columns {columns}. Correct them with --column FIELD=HEADER.")
    header = top[position]
    body = (row for row in chain(top[position + 1 :], rows) if not _repeats(row, header))
    readers: dict[str | None, tuple[RowReader, bytes]] = {}
    for row, order in _with_date_order(body, columns, source, context):
        if order not in readers:
            # The same cells under another header or date order are another post.
            meaning = hashlib.sha256(dump_json([columns.headers, columns.fields, order]))
            reader = RowReader(columns, replace(context, date_order=order))
            readers[order] = reader, meaning.hexdigest()[:16].encode()
        reader, digest = readers[order]
        raw = dump_json(list(row.cells))
        if row.error or len(raw) > MAX_RECORD_BYTES:
            yield Found(row.number, raw[: Found.REFUSED_BYTES], row.error or TOO_LARGE)
        else:
            yield Found(row.number, raw, read=partial(reader.read, row.cells), meaning=digest)


def _repeats(row: Row, header: Row) -> bool:
    """Exports that were joined by hand have their header more than once."""
    return len(row.cells) > 1 and row.cells == header.cells


def _no_header(top: Sequence[Row], chosen: Mapping[str, str]) -> NoReturn:
    first = max(
        (row.cells for row in top), key=lambda cells: sum(not is_blank(cell) for cell in cells)
    )
    cells = ", ".join(shown(cell) for cell in first[:30] if not is_blank(cell))
    wanted = f"no column {chosen['text']!r}" if chosen.get("text") else "no text column"
    raise NoPosts(f"Read as a table, it has {wanted} among {cells}. {COLUMN_ADVICE}")


def _check_choices(columns: Columns, source: str, context: Context) -> None:
    for field, header in context.columns.items():
        if header and field not in columns.fields:
            raise StreamError(
                f"{source} has no column {header!r} for --column {field}. "
                f"Its columns: {', '.join(columns.headers[:50])}."
            )


def _with_date_order(
    rows: Iterator[Row], columns: Columns, source: str, context: Context
) -> Iterator[tuple[Row, str | None]]:
    """From the first date such as 03/04/2026, rows wait on disk until another settles it."""

    def date_of(row: Row) -> Any:
        at = columns.fields.get("created_at")
        return None if at is None or at >= len(row.cells) else row.cells[at]

    for row in rows:
        if context.date_order or not possible_orders(date_of(row)):
            yield row, context.date_order
            continue
        evidence: dict[tuple[str, ...], str] = {}
        with tempfile.SpooledTemporaryFile(MIB) as waiting:
            try:
                for count, later in enumerate(chain([row], rows)):
                    pickle.dump(later, waiting)
                    if orders := possible_orders(date := date_of(later)):
                        evidence.setdefault(orders, f"{shown(date)} in row {later.number}")
                    if count >= _CROSS_CHECKED_ROWS and any(len(o) == 1 for o in evidence):
                        break
            except Damaged as error:
                rows = failing(error)
            order = _decide(evidence, source, context)
            yield from ((later, order) for later in chain(_unpickle(waiting), rows))
        return


def _decide(evidence: Mapping[tuple[str, ...], str], source: str, context: Context) -> str:
    proven = [orders[0] for orders in evidence if len(orders) == 1]
    if len(proven) == 1:
        context.note(f"dates are {_ORDER_NAMES[proven[0]]}, going by {evidence[proven[0],]}.")
        return proven[0]
    example = " and ".join(evidence[order,] for order in proven) or next(iter(evidence.values()))
    if not proven and re.match(r"'\d+\. ?\d+\.", example):
        context.note(
            f"dates with dots, as {example}, are read day first. --date-order changes that."
        )
        return "dmy"
    problem = "mix day/month and month/day" if proven else "could be day/month or month/day"
    raise StreamError(
        f"The dates in {source} are ambiguous: they {problem}, as {example}. "
        "Say which with --date-order dmy or --date-order mdy."
    )


def _unpickle(file: IO[bytes]) -> Iterator[Row]:
    size = file.tell()
    file.seek(0)
    while file.tell() < size:
        yield pickle.load(file)
