"""The rows of CSV and TSV text, however it was quoted."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import IO

from deadpan.inputs.archives.record import Row
from deadpan.inputs.formats.limits import MAX_RECORD_BYTES

_MAX_LINES_IN_A_ROW = 10_000
_MAX_LINES_TRIED_AGAIN = 20


def lines_of(text: IO[str]) -> Iterator[str]:
    """With their ends. A line past the record limit is cut just after it."""
    while line := text.readline(MAX_RECORD_BYTES + 1):
        yield line
        while len(line) > MAX_RECORD_BYTES and not line.endswith(("\n", "\r")):
            line = text.readline(MAX_RECORD_BYTES + 1)


def delimited_rows(text: IO[str], separator: str) -> Iterator[Row]:
    """Blank ones too. A stray quotation mark never swallows later rows."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    lines, returned = lines_of(text), deque[str]()
    single_lines = 0

    def feed(taken: list[str]) -> Iterator[str]:
        size = 0
        while size <= MAX_RECORD_BYTES and len(taken) < (
            1 if single_lines else _MAX_LINES_IN_A_ROW
        ):
            if not (line := returned.popleft() if returned else next(lines, "")):
                return
            taken.append(line)
            size += len(line)
            yield _clean(line)

    for number in count(1):
        taken: list[str] = []
        try:
            cells = next(
                csv.reader(feed(taken), delimiter=separator, strict=True, skipinitialspace=True),
                None,
            )
        except csv.Error:
            if len(taken) > _MAX_LINES_TRIED_AGAIN:  # Or each might fail after as many again.
                single_lines = len(taken)
            returned.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = _loosely_quoted(_clean(taken[0]).rstrip("\r\n"), separator)
        if cells is None:
            return
        single_lines = max(single_lines - 1, 0)
        yield Row(number, cells, "".join(taken))


def _clean(line: str) -> str:
    """Joined files have byte order marks within, and fixed-width exports pad with NULs."""
    return line.lstrip("\ufeff").replace("\0", "")


def _loosely_quoted(line: str, separator: str) -> list[str]:
    """Quotation marks were escaped with a backslash, or are just part of the text."""
    if '\\"' in line:
        with suppress(csv.Error):
            return next(csv.reader([line], delimiter=separator, escapechar="\\", strict=True))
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
