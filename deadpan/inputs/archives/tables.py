"""From a table's rows to records: finding the header, and deciding how its dates are written."""

import hashlib
import pickle
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from deadpan.errors import StreamError
from deadpan.inputs.archives.record import Found, NoPosts, Row, Table, refused
from deadpan.inputs.formats import names
from deadpan.inputs.formats.changes import change_in
from deadpan.inputs.formats.decoding import Unreadable, dump_json
from deadpan.inputs.formats.envelopes import flatten, opened
from deadpan.inputs.formats.layout import Finder, Layout, is_prose
from deadpan.inputs.formats.limits import MAX_COLUMNS, MAX_RECORD_BYTES, MIB, TOO_LARGE
from deadpan.inputs.formats.mapped import Mapped
from deadpan.inputs.formats.reading import Context
from deadpan.inputs.formats.recognition import understand
from deadpan.inputs.formats.times import is_time, possible_orders
from deadpan.inputs.formats.values import Json, is_blank, loose, shown
from deadpan.records import Item

HEADER_WITHIN_ROWS = 50
SAMPLED_ROWS = 200
MAX_BLANK_ROWS = 1 << 20  # A whole Excel sheet.

_CROSS_CHECKED_ROWS = 1000
_ORDER_NAMES = {"dmy": "day/month", "mdy": "month/day"}
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt|average|count)\b\W*(\w+\W*)?", re.I)
_FIGURE = re.compile(r"[-+$€£]?[\d.,' %]+( \w+)?|-|=\w+\(.*")


def header_score(rows: Sequence[Row], chosen: Mapping[str, str]) -> tuple[int, int, int]:
    """How many fields the likeliest header names, how many rows are as wide, and where it is."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    scores = []
    for at, row in enumerate(rows):
        cells = [str(cell) for cell in row.cells[:MAX_COLUMNS] if not is_blank(cell)]
        fields = {field for cell in cells if len(cell) < 80 for field in names.suggested(cell)}
        fields |= {
            f for f, c in chosen.items() if not c.isdecimal() and loose(c) in map(loose, cells)
        }
        # Further down, a lone "Message" is more likely a heading in prose, or somebody's post.
        is_named = "text" in fields and (at == 0 or len(fields) > 1 or not _has_data(row, True))
        is_named |= len(fields) > 2 and not _has_data(row, True)
        is_named &= (at == 0 or len(cells) > 1 or bool(chosen)) and not _has_data(row, False)
        width = widths[len(row.cells)] if len(cells) * 2 > len(row.cells) else 0
        scores.append((len(fields) if is_named else 0, width, -at))
    fields_named, width, position = max(scores, default=(0, 0, 0))
    return fields_named, width, -position


def _has_data(row: Row, strictly: bool) -> bool:
    texts = [str(cell) for cell in row.cells[:MAX_COLUMNS]]
    is_value = any(_FIGURE.fullmatch(t) or (is_prose(t) and t.count(" ") > 3) for t in texts)
    return (strictly and is_value) or any(t.startswith("http") or is_time(t) for t in texts)


def table_records(
    rows: Iterator[Row], table: Table, source: str, context: Context
) -> Iterator[Found]:
    rows = _filled(rows, source)
    if not (top := _sample(rows)):
        return
    named, _, at = header_score(top[:HEADER_WITHIN_ROWS], context.chosen)
    header = top[at]
    is_repeated = any(header.cells[:1] == row.cells[:1] != header.cells for row in top[at + 1 :])
    has_header = bool(named) or not (_has_data(header, True) or is_repeated)
    cells = header.cells if has_header else [None] * max(len(row.cells) for row in top)
    if not has_header and all(row.cells[0] in ("I", "U", "D") for row in top):
        cells = ["operation", *cells[1:]]  # As database migration services write changes.
    table = table._replace(
        headers=_distinct(cells), header_row=header.number if has_header else None
    )
    # Exports that were joined by hand have their header more than once.
    body = (
        row
        for row in chain(top[at + has_header :], rows)
        if not has_header or len(row.cells) == 1 or row.cells != header.cells
    )
    sample = [flatten(_by_header(row, table)) for row in top[at + has_header :]]
    layout = Finder([dict.fromkeys(table.headers), *sample], context, True, has_header).layout
    if _holds_json(sample, layout):
        for row in body:
            read = partial(understand, _by_header(row, table), context)
            yield Found(row.number, dump_json(list(row.cells)), read, b"", row, table)
        return
    _check(layout, table, header, source, context)
    if not has_header:
        context.note("there is no header, so columns are known by their numbers.")
    layout.tell(context)
    # A table that was sorted together with its header has posts above it.
    dates = layout.first("created_at")
    above = [row for row in top[:at] if len(row.cells) == len(table.headers)]
    above = [row for row in above if is_time(_by_header(row, table).get(dates))]
    above = [row for row in above if any(map(is_prose, row.cells))]
    context.skipped["rows above a header"] += at - len(above)
    # The same cells under another header, date order or zone are another post.
    places = {
        f: table.headers.index(p[0]) for f, p in layout.paths.items() if p[0] in table.headers
    }
    meanings: dict[str | None, tuple[Context, bytes]] = {}
    for row, order in _with_date_order(
        chain(above, body), places.get("created_at"), source, context
    ):
        if order not in meanings:
            meaning = dump_json([table.headers, places, order]) + str(context.zone or "").encode()
            digest = hashlib.sha256(meaning).hexdigest()[:16].encode()
            meanings[order] = replace(context, date_order=order), digest
        if len(raw := dump_json(list(row.cells))) > MAX_RECORD_BYTES:
            yield refused(row.number, raw, TOO_LARGE)
        else:
            read = partial(_read_row, row, table, layout, meanings[order][0])
            yield Found(row.number, raw, read, meanings[order][1], row, table)


def _read_row(row: Row, table: Table, layout: Layout, context: Context) -> list[Item]:
    if not all(map(is_blank, row.cells[len(table.headers) :])):
        raise Unreadable(
            f"the row has {len(row.cells)} cells and the header {len(table.headers)}; "
            "text that holds the separator needs quotation marks"
        )
    cells = _by_header(row, table)
    filled = {header: cell for header, cell in cells.items() if not is_blank(cell)}
    if _is_total(filled, layout):
        return context.skip("rows of totals")
    dates = layout.first("created_at") if row.number <= (table.header_row or 0) + 2 else ""
    if len(loose(dates)) > 3 and loose(dates) in loose(str(cells.get(dates, ""))):
        return context.skip("further headers")  # As survey tools write.
    if change := change_in(cells, has_text=True):
        if change != "deleted" or "id" not in layout.paths:
            return context.skip_row(change)
        context = replace(context, is_deleting=True)
    taken = layout.content_keys | {p[0] for name, p in layout.paths.items() if name != "above"}
    extra = {header: cell for header, cell in filled.items() if header not in taken}
    return Mapped(flatten(cells), layout, context).items(extra)


def _is_total(filled: Json, layout: Layout) -> bool:
    worded = (path for path, cell in filled.items() if not _FIGURE.fullmatch(str(cell)[:50]))
    labels = list(islice(worded, 2))
    if len(labels) != 1 or len(filled) < 2 or not _TOTAL.fullmatch(str(filled[labels[0]])[:50]):
        return False
    return filled.keys().isdisjoint(set(layout.paths.get("id", ())) - {*labels})


def _holds_json(sample: list[Json], layout: Layout) -> bool:
    """As when a topic was saved with one column for its messages."""
    text = layout.first("text")
    if not sample or ("author" in layout.paths and "." not in text):
        return False
    paths = [text.partition(".")[0]] if text else list(sample[0])
    return any(all(isinstance(opened(row.get(p)), dict) for row in sample[:20]) for p in paths)


def _check(layout: Layout, table: Table, header: Row, source: str, context: Context) -> None:
    found, choice = layout.paths.keys(), context.chosen.get("text")
    has_posts = "text" in found or "images" in found & context.chosen.keys()
    has_posts |= not choice and found >= {"id", "title"}
    is_prose_file = not table.header_row and not choice and len(found) < 2
    if not has_posts or is_prose_file:
        cells = ", ".join(shown(cell) for cell in header.cells[:30] if not is_blank(cell))
        wanted = f"no column {choice!r}" if choice else "no one column of text"
        where, name = ("among", "HEADER") if table.header_row else ("nor a header above", "NUMBER")
        raise NoPosts(
            f"Read as a table, it has {wanted} {where} {cells}. "
            f"Name the one that holds the posts with --column text={name}."
        )
    for field, choice in context.chosen.items():
        if choice and field not in found:
            raise StreamError(
                f"{source} has no column {choice!r} for --column {field}. "
                f"Its columns: {', '.join(table.headers[:50])}."
            )


def _by_header(row: Row, table: Table) -> Json:
    return dict(zip(table.headers, row.cells, strict=False))


def _filled(rows: Iterator[Row], source: str) -> Iterator[Row]:
    blank = 0
    for row in rows:
        blank = blank + 1 if all(map(is_blank, row.cells)) else 0
        if blank > MAX_BLANK_ROWS:
            raise StreamError(f"{source} has more than {MAX_BLANK_ROWS:,} blank rows together.")
        if not blank and not (len(row.cells) == 1 and row.raw.startswith("```")):
            yield row


def _sample(rows: Iterator[Row]) -> list[Row]:
    top, size = [], 0
    for row in islice(rows, SAMPLED_ROWS):
        top.append(row)
        if (size := size + len(str(row.cells))) > MAX_RECORD_BYTES:
            break
    return top


def _distinct(cells: Sequence[Any]) -> list[str]:
    headers: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = ("" if cell is None else str(cell).strip()) or f"column {number}"
        while name in headers:
            name = f"{name} ({number})"
        headers[name] = None
    return list(headers)


def _with_date_order(
    rows: Iterator[Row], at: int | None, source: str, context: Context
) -> Iterator[tuple[Row, str | None]]:
    """From the first date such as 03/04/2026, rows wait on disk until another settles it."""

    def date_of(row: Row) -> Any:
        return None if at is None or at >= len(row.cells) else row.cells[at]

    for row in rows:
        if context.date_order or not possible_orders(date_of(row)):
            yield row, context.date_order
            continue
        evidence: dict[tuple[str, ...], str] = {}
        with tempfile.SpooledTemporaryFile(MIB) as waiting:
            for count, later in enumerate(chain([row], rows), 1):
                pickle.dump(later, waiting)
                if orders := possible_orders(date := date_of(later)):
                    evidence.setdefault(orders, f"{shown(date)} in row {later.number}")
                if count > _CROSS_CHECKED_ROWS and any(len(o) == 1 for o in evidence):
                    break
            order = _decide(evidence, source, context)
            waiting.seek(0)
            waited = (pickle.load(waiting) for _ in range(count))
            yield from ((later, order) for later in chain(waited, rows))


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
