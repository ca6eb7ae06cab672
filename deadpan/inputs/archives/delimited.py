"""The rows of CSV and TSV text, however it was quoted."""

import csv
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import count, islice

from deadpan.inputs.archives.chunks import Chunks, Damaged
from deadpan.inputs.archives.lines import lines_of
from deadpan.inputs.archives.tables import HEADER_WITHIN_ROWS, Row, find_header
from deadpan.inputs.formats.limits import MAX_RECORD_BYTES, TOO_LARGE

_SEPARATORS = ",;\t|"
_MAX_LINES_IN_A_ROW = 10_000
_MAX_LINES_TRIED_AGAIN = 20


def find_separator(head: bytes, chosen: Mapping[str, str]) -> str | None:
    """The separator under which the start of a file has the most convincing header."""

    def score(separator: str) -> tuple[int, int]:
        rows = (row for row in delimited_rows(iter([head]), separator) if any(row.cells))
        header = find_header(list(islice(rows, HEADER_WITHIN_ROWS)), chosen)
        return (len(header[1].fields), len(header[1].headers)) if header else (0, 0)

    scores = {separator: score(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best][1] == 1:  # In a single column, commas belong to the text.
        return "\0"
    return best if scores[best][0] else None


def likeliest_separator(head: bytes) -> str:
    return max(_SEPARATORS, key=lambda separator: head.count(separator.encode()))


def delimited_rows(chunks: Chunks, separator: str) -> Iterator[Row]:
    """Numbered as a spreadsheet shows them. A stray quotation mark never swallows later rows."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    lines = _Lines(chunks)
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    for number in count(1):
        lines.taken.clear()
        try:
            cells = next(reader, None)
        except csv.Error:
            first = lines.keep_only_first()
            if len(first) > MAX_RECORD_BYTES:
                yield Row(number, [first[:1000]], TOO_LARGE)
            else:
                yield Row(number, _loosely_quoted(first.rstrip("\r\n"), separator))
            continue
        if cells is None:
            break
        yield Row(number, cells)
    if lines.damage:
        raise lines.damage


def _loosely_quoted(line: str, separator: str) -> list[str]:
    """Quotation marks were escaped with a backslash, or are just part of the text."""
    if '\\"' in line:
        try:
            return next(csv.reader([line], delimiter=separator, escapechar="\\", strict=True))
        except csv.Error:
            pass
    parts, cells, at = line.split(separator), [], 0
    ends = deque(end for end, part in enumerate(parts) if part.endswith('"') and len(part) > 1)
    while at < len(parts):
        while ends and ends[0] < at:
            ends.popleft()
        if parts[at].startswith('"') and ends and (ends[0] == at or parts[at].count('"') % 2):
            cells.append(separator.join(parts[at : ends[0] + 1])[1:-1].replace('""', '"'))
            at = ends[0] + 1
        else:
            cells.append(parts[at])
            at += 1
    return cells


class _Lines:
    """Feeds one row's lines to the csv module, and takes them back if that fails."""

    def __init__(self, chunks: Chunks) -> None:
        self._lines = lines_of(chunks)
        self._returned: deque[str] = deque()
        self._size = self._single_lines = 0
        self.taken: list[str] = []
        self.damage: Damaged | None = None

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if not self.taken:
            self._size, self._single_lines = 0, max(self._single_lines - 1, 0)
        elif self._single_lines:
            raise csv.Error
        try:
            line = self._returned.popleft() if self._returned else self._read()
        except Damaged as error:
            self.damage = error
            raise StopIteration from None
        self.taken.append(line)
        self._size += len(line)
        if self._size > MAX_RECORD_BYTES or len(self.taken) > _MAX_LINES_IN_A_ROW:
            raise csv.Error
        return line

    def keep_only_first(self) -> str:
        if len(self.taken) > _MAX_LINES_TRIED_AGAIN:  # Or each might fail after as many again.
            self._single_lines = len(self.taken) - 1
        self._returned.extendleft(reversed(self.taken[1:]))
        return self.taken[0]

    def _read(self) -> str:
        return next(self._lines).decode(errors="replace").lstrip("\ufeff").replace("\0", "")
