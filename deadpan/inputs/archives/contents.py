"""The records of one plain file, whose kind is told from its content."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from deadpan.inputs.archives import workbooks
from deadpan.inputs.archives.chunks import CHUNK_BYTES, Damaged, peek
from deadpan.inputs.archives.delimited import delimited_rows, find_separator, likeliest_separator
from deadpan.inputs.archives.encodings import as_utf8
from deadpan.inputs.archives.json_values import json_records
from deadpan.inputs.archives.keys import FileKeys
from deadpan.inputs.archives.lines import event_records
from deadpan.inputs.archives.record import Found, Record
from deadpan.inputs.archives.tables import NoPosts, Row, table_records
from deadpan.inputs.archives.unpacking import Entry
from deadpan.inputs.archives.x_export import ASSIGNMENT, NotPosts, read_script
from deadpan.inputs.formats import Context, or_rejected, parse_message
from deadpan.inputs.formats.decoding import dump_json, wide_encoding
from deadpan.records import Item, Rejected

_JSON_START = re.compile(rb'[\s\x1e]*+(\{\s*+("|\}|\Z)|\[\s*+([\[\]{"]|null|\Z))')
_JSON_LINE = re.compile(rb'^[ \t]*[\[{]\s*+[{"]', re.MULTILINE)
_EVENT_LINE = re.compile(rb"^(event: ?[\w.]+\s*$|data: ?\{)|\A:\w*\)?\s*$", re.MULTILINE)
# Only the first line counts, since fixed-width exports leave NULs in their rows.
_BINARY = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|%PDF|[^\n]*?[\x00-\x08]")
_PROSE_OR_CODE = re.compile(
    r"(\.(html?|css|js|md|rst|py|r|sh|xml|ya?ml|toml)|readme(\.txt)?)$", re.I
)
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "It is an old or password-protected Excel file. Save it as xlsx or CSV.",
    b"7z\xbc\xaf": "It is a 7z archive. Unpack it first.",
    b"Rar!\x1a": "It is a RAR archive. Unpack it first.",
}


def records_of(entry: Entry, context: Context) -> Iterator[Record]:
    """Raises `NoPosts` for what is plainly something else. Damage is a last, rejected record."""
    offset, keys = 0, FileKeys()
    try:
        finds, context = _find(entry, replace(context, has_file=entry.place.has))
        options = [context.columns, context.date_order]
        for found in finds:
            # Row numbers start again on each sheet of a workbook.
            offset = max(found.offset, offset + 1)
            meaning = found.meaning or (dump_json(options) if any(options) else b"")
            parse = partial(_parse, found, context, keys)
            yield Record(entry.source, offset, meaning + found.raw, parse, entry.place.load_picture)
    except Damaged as damage:
        error = f"the file cannot be read {'to its end' if offset else 'at all'}: {damage}"
        found = Found(offset + 1, entry.source.encode(), error)
        parse = partial(_parse, found, context, keys)
        yield DamageRecord(entry.source, found.offset, found.raw, parse, entry.place.load_picture)


class DamageRecord(Record):
    """Stands for the part of a file that could not be read."""


def _parse(found: Found, context: Context, keys: FileKeys) -> list[Item]:
    if found.error:
        return [Rejected(error=found.error, raw=found.raw)]
    items = or_rejected(found.read, found.raw) if found.read else parse_message(found.raw, context)
    return [keys.scoped(item) for item in items]


def _find(entry: Entry, context: Context) -> tuple[Iterator[Found], Context]:
    if entry.file and entry.kind == "parquet":
        return workbooks.parquet_records(entry.file, entry.source, context), context
    if entry.file and entry.kind == "xlsx":
        return _workbook_records(workbooks.sheets(entry.file), entry.source, context), context
    head, chunks = peek(entry.chunks, 512)
    for magic, advice in _UNSUPPORTED.items():
        if head.startswith(magic):
            raise NoPosts(advice)
    if _BINARY.match(head) and not wide_encoding(head) and not _JSON_LINE.search(head):
        raise NotPosts(f"It is not text, and starts with {head[:24]!r}.")
    head, chunks = peek(as_utf8(chunks, context.note), 256)
    if _JSON_START.match(head):
        return json_records(chunks, context.note), context
    if assignment := ASSIGNMENT.match(head):
        lines = b"\n" * assignment[0].count(b"\n")
        rest = chain([lines + next(chunks)[assignment.end() :]], chunks)
        return read_script(assignment[1].decode(), rest, entry.place, context)
    if entry.is_member and _PROSE_OR_CODE.search(entry.source):
        raise NotPosts("It is a document or a program.")  # Any posts in it are examples.
    head, chunks = peek(chunks, CHUNK_BYTES)
    head = head[: 2 * CHUNK_BYTES]
    json_line = _JSON_LINE.search(head)
    # A header comes before any JSON, whose own keys could pass for one.
    separator = find_separator(head[: json_line.start()] if json_line else head, context.columns)
    if not separator and _EVENT_LINE.search(head):
        return event_records(chunks), context
    if json_line and not separator:
        return json_records(chunks, context.note), context
    rows = delimited_rows(chunks, separator or likeliest_separator(head))
    return table_records(rows, entry.source, context), context


def _workbook_records(
    sheets: Iterator[tuple[str, Iterator[Row]]], source: str, context: Context
) -> Iterator[Found]:
    refusals, has_posts = [], False
    for name, rows in sheets:
        try:
            for found in table_records(rows, f"{source} (sheet {name})", context):
                has_posts = True
                yield found
        except NoPosts as refusal:
            refusals.append((name, refusal))
    if refusals and not has_posts:
        raise refusals[0][1]
    for name, _ in refusals:
        context.note(f"the sheet {name} has no text column, and was passed over.")
