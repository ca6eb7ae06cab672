"""xlsx. Cells are added to the sheets' XML, and all else is copied byte for byte.

Loading and saving with a library would lose charts, and the values that formulas last had.
"""

import html
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import column_index_from_string, get_column_letter, range_boundaries
from openpyxl.worksheet.table import Table as ExcelTable
from openpyxl.worksheet.table import TableColumn
from openpyxl.xml.functions import fromstring, tostring

from deadpan.delivery.annotate.verdicts import ADDED, Cell, Verdict, free_names
from deadpan.errors import StreamError
from deadpan.inputs.archives.record import Table
from deadpan.printable import printable

_Rows = dict[int, Sequence[Cell]]

_MOST_COLUMNS = 16_384
_ROW = re.compile(r"<(?P<ns>(?:\w+:)?)row\b(?P<about>[^>]*?)(?:/>|>(?P<in>.*?)</\1row>)", re.S)
_CELL = re.compile(r"<(?P<ns>(?:\w+:)?)c\b(?P<about>[^>]*?)(?:/>|>(?P<in>.*?)</\1c>)", re.S)
_PLACE = re.compile(r"""\sr=["']([A-Za-z]*)(\d+)""")
_STYLE = re.compile(r"""\ss=["']\d+["']""")
_SPANS = re.compile(r"""\sspans=["'][^"']*["']""")
_RANGE = re.compile(r"""(<(?:\w+:)?(dimension|autoFilter) ref=["'][A-Z]+\d+:)([A-Z]+)""")


def copy_workbook(source: Path, to: Path, verdicts: Iterator[Verdict]) -> list[str]:
    tables: dict[str | None, Table] = {}
    added: dict[str | None, _Rows] = {}
    for verdict in verdicts:
        if table := verdict.record.table:
            tables[table.sheet] = table
            added.setdefault(table.sheet, {})[verdict.number] = verdict.cells
    names = free_names(header for table in tables.values() for header in table.headers)
    with source.open("rb") as file:
        reader = ExcelReader(file, read_only=True)
        reader.read_manifest()
        reader.read_workbook()
        book, changed = reader.archive, dict[str, bytes]()
        for sheet, link in reader.parser.find_sheets():
            if table := tables.get(sheet.name):
                header: _Rows = {table.header_row: names} if table.header_row else {}
                xml = book.read(link.target).decode()
                width = _width(xml, sheet.name)
                xml = _with_cells(xml, width, header | added[sheet.name], table.header_row)
                changed |= {link.target: xml.encode()}
                changed |= _widened_tables(book, link.target, width, table.header_row, names)
        _write(book, to, changed)
    return names


def _rows(xml: str) -> Iterator[tuple[int, re.Match[str]]]:
    number = 0
    for row in _ROW.finditer(xml):
        number = int(place[2]) if (place := _PLACE.search(row["about"])) else number + 1
        yield number, row


def _cells(row: re.Match[str]) -> Iterator[tuple[int, re.Match[str]]]:
    column = 0
    for cell in _CELL.finditer(row["in"] or ""):
        place = _PLACE.search(cell["about"])
        column = column_index_from_string(place[1]) if place else column + 1
        yield column, cell


def _width(xml: str, sheet: str) -> int:
    """The last column that holds anything. Cells beyond it have only a style."""
    width = max(column for _, row in _rows(xml) for column, cell in _cells(row) if cell["in"])
    if width + len(ADDED) > _MOST_COLUMNS:
        raise StreamError(f"The sheet {sheet} has no room for {len(ADDED)} more columns.")
    return width


def _with_cells(xml: str, width: int, added: _Rows, header_row: int | None) -> str:
    last, parts, copied = width + len(ADDED), [], 0
    for number, row in _rows(xml):
        if number in added:
            cells, ns = list(_cells(row)), row["ns"]
            own = [cell[0] for column, cell in cells if column <= width]
            style = _STYLE.search(own[-1].partition(">")[0]) if number == header_row else None
            new = [
                _cell(ns, f"{get_column_letter(column)}{number}", value, style[0] if style else "")
                for column, value in enumerate(added[number], width + 1)
            ]
            beyond = [cell[0] for column, cell in cells if column > last]
            opening = f"<{ns}row{_SPANS.sub('', row['about'])}>"
            parts += [xml[copied : row.start()], opening, *own, *new, *beyond, f"</{ns}row>"]
            copied = row.end()

    def widened(found: re.Match[str]) -> str:
        """Sorting by a filter that left our columns out would part them from their rows."""
        end = column_index_from_string(found[3])
        return found[1] + get_column_letter(max(end, last) if end >= width else end)

    return _RANGE.sub(widened, "".join([*parts, xml[copied:]]))


def _cell(ns: str, place: str, value: Cell, style: str) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        text = re.sub("[\ufffe\uffff]", "", html.escape(printable(value), quote=False))
        kind, content = "inlineStr", f"<{ns}is><{ns}t>{text}</{ns}t></{ns}is>"
    else:
        kind, content = "b" if isinstance(value, bool) else "n", f"<{ns}v>{value:g}</{ns}v>"
    return f'<{ns}c r="{place}"{style} t="{kind}">{content}</{ns}c>'


def _widened_tables(
    book: zipfile.ZipFile, sheet_path: str, width: int, header_row: int | None, names: list[str]
) -> dict[str, bytes]:
    """The same for the rows that Excel's "Format as table" has been applied to."""
    links, changed = get_rels_path(sheet_path), {}
    found = (
        get_dependents(book, links).find(ExcelTable._rel_type) if links in book.namelist() else []
    )
    for link in found:
        table = ExcelTable.from_tree(fromstring(book.read(link.target)))
        _, top, right, _ = range_boundaries(table.ref)
        if (top, right) == (header_row, width) and table.tableType in (None, "worksheet"):
            first_id = max(column.id for column in table.tableColumns) + 1
            columns = [TableColumn(id, name=name) for id, name in enumerate(names, first_id)]
            table.tableColumns = [*table.tableColumns, *columns]
            for part in filter(None, (table, table.autoFilter)):
                part.ref = re.sub(":[A-Z]+", f":{get_column_letter(width + len(names))}", part.ref)
            changed[link.target] = tostring(table.to_tree())
    return changed


def _write(book: zipfile.ZipFile, to: Path, changed: Mapping[str, bytes]) -> None:
    with zipfile.ZipFile(to, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in book.namelist():
            if name in changed:
                copy.writestr(name, changed[name])
            else:
                with book.open(name) as part, copy.open(name, "w") as same:
                    shutil.copyfileobj(part, same)
