"""The records of one plain file, whose kind is told from its content."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from deadpan.inputs.archives import binary
from deadpan.inputs.archives.delimited import delimited_rows
from deadpan.inputs.archives.json_values import JsonScanner, event_records
from deadpan.inputs.archives.keys import FileKeys
from deadpan.inputs.archives.record import Found, Guard, NoPosts, NotPosts, Record, Table
from deadpan.inputs.archives.streams import CHUNK_BYTES
from deadpan.inputs.archives.tables import HEADER_WITHIN_ROWS, header_score, table_records
from deadpan.inputs.archives.unpacking import Entry
from deadpan.inputs.archives.x_export import ASSIGNMENT, script_context
from deadpan.inputs.formats import Context, parse_message
from deadpan.inputs.formats.decoding import Unreadable, dump_json, encoding_of
from deadpan.inputs.formats.limits import MIB
from deadpan.inputs.formats.reading import or_rejected
from deadpan.inputs.registry import Registry, is_framed
from deadpan.records import Rejected

_OPENS = r"""\{\s*+(u?'|"|\}|\Z)|"(\\++")?\{(\\++"|')|b'\{"""
_JSON_START = re.compile(rf'[\s\x1e\ufeff]*+({_OPENS}|\[\s*+([\[\]{{"]|null|\Z))')
_JSON_LINE = re.compile(r"""^[ \t]*([\[{]\s*+[{"']|"\{\\")""", re.MULTILINE)
_EVENT_LINE = re.compile(r"^(event: ?[\w.]+\s*$|data: ?\{)|\A:\w*\)?\s*$", re.MULTILINE)
# Only the first line counts, since fixed-width exports leave NULs in their rows.
_CONTROLS = re.compile(r"[^\n]*?[\x01-\x08]|[^\n]{0,8}\0")
_PROSE_OR_CODE = re.compile(
    r"(\.(html?|css|js|md|rst|py|r|sh|xml|ya?ml|toml)|readme(\.txt)?)$", re.I
)
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "It is an old or password-protected Excel file. Save it as xlsx or CSV.",
    b"7z\xbc\xaf": "It is a 7z archive. Unpack it first.",
    b"Rar!\x1a": "It is a RAR archive. Unpack it first.",
}


class DamageRecord(Record):
    """Stands for the part of a file that could not be read."""


def records_of(
    entry: Entry, context: Context, encoding: str | None, registry: Registry, guard: Guard
) -> Iterator[Record]:
    """Raises `NoPosts` for what is plainly something else. Damage is a last, rejected record."""
    offset, keys, load = 0, FileKeys(context.note), entry.place.load_picture
    meaning = meaning_of(context)
    try:
        find = partial(_find, entry, context, encoding, registry)
        find_next = partial(next, guard(f"opening {entry.source}", None, find), None)
        while found := guard(f"reading {entry.source} after {offset}", None, find_next):
            # Row numbers start again on each sheet of a workbook.
            offset = max(found.offset, offset + 1)
            raw = (found.meaning or meaning) + found.raw
            step = f"reading {entry.source} at {offset}"
            read = found.read or partial(parse_message, found.raw, context)
            items = or_rejected(partial(guard, step, len(raw), read), found.raw)
            parse = [keys.scoped(item) for item in items].copy
            yield Record(entry.source, offset, raw, parse, load, found.row, found.table)
    except Unreadable as cause:
        entry.stream.fail(str(cause))
    except NoPosts:
        if not entry.stream.damage:
            raise
    if damage := entry.stream.damage:
        error = f"the file cannot be read {'to its end' if offset else 'at all'}: {damage}"
        rejected = Rejected(error=error, raw=entry.source.encode())
        yield DamageRecord(entry.source, offset + 1, rejected.raw, lambda: [rejected], load)


def meaning_of(context: Context) -> bytes:
    """The same record, read with other options, is another record."""
    options = [context.chosen, context.date_order, *([str(context.zone)] if context.zone else [])]
    return dump_json(options) if any(options) else b""


def _find(
    entry: Entry, context: Context, encoding: str | None, registry: Registry
) -> Iterator[Found]:
    stream = entry.stream
    if entry.file and entry.kind != "text":
        read = binary.parquet_records if entry.kind == "parquet" else binary.workbook_records
        return read(entry.file, stream, entry.source, context)
    head = stream.head(512)
    if advice := _UNSUPPORTED.get(head[:4]) or _UNSUPPORTED.get(head[:5]):
        raise NoPosts(advice)
    if head.startswith(b"Obj\x01"):
        return binary.avro_records(stream)
    if head[1:8] == b"\xa2eroots":
        return binary.repository_records(stream)
    if is_framed(head):
        return binary.framed_records(stream, registry)
    # A pipe of JSON lines may be live, and is not kept waiting for a sample.
    sample = stream.at_hand() if entry.is_piped and head.startswith(b"{") else stream.head(MIB)
    if head.startswith((b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF")):
        raise NotPosts(f"It is not text, and starts with {head[:24]!r}.")
    used = encoding or encoding_of(sample)
    start = re.sub("\r\n?", "\n", sample[: 2 * CHUNK_BYTES].decode(used, "replace"))
    if _CONTROLS.match(start[:512]) and not _JSON_LINE.search(start[:512]):
        raise NotPosts(f"It is not text, and starts with {head[:24]!r}.")
    if not encoding and not used.lower().startswith("utf"):
        context.note(f"not UTF-8, so read as {used}. If letters look wrong, give --encoding.")
    text = io.TextIOWrapper(stream, used, "replace")
    return _text_records(text, start, Table(encoding=used), entry, context)


def _text_records(
    text: io.TextIOWrapper, start: str, table: Table, entry: Entry, context: Context
) -> Iterator[Found]:
    if assignment := ASSIGNMENT.match(start):
        text.read(assignment.end())
        context = script_context(assignment[1], text, entry.place, context)
    elif not _JSON_START.match(start):
        if entry.is_member and _PROSE_OR_CODE.search(entry.source):
            raise NotPosts("It is a document or a program.")  # Any posts in it are examples.
        json_line = _JSON_LINE.search(start)
        # A header comes before any JSON, whose own keys could pass for one.
        separator, is_sure = _separator(start[: json_line.start()] if json_line else start, context)
        if not is_sure and _EVENT_LINE.search(start):
            return event_records(text)
        if is_sure or not json_line:
            text.reconfigure(newline="")
            table = table._replace(separator=separator)
            return table_records(delimited_rows(text, separator), table, entry.source, context)
    return JsonScanner(text, context, entry.stream.fail).records()


def _separator(start: str, context: Context) -> tuple[str, bool]:
    """The one that gives the most convincing table, and whether its header names the text."""

    def score(separator: str) -> tuple[int, int, int]:
        rows = (
            r for r in delimited_rows(io.StringIO(start, newline=""), separator) if any(r.cells)
        )
        top = list(islice(rows, HEADER_WITHIN_ROWS))
        named, width, at = header_score(top, context.chosen)
        columns = len(top[at].cells) if top else 0
        return named, width if columns > 1 else 0, columns

    scores = {separator: score(separator) for separator in ",;\t|"}
    best = max(scores, key=scores.__getitem__)
    # In a single column, commas belong to the text.
    return "\0" if scores[best][2] == 1 else best, bool(scores[best][0])
