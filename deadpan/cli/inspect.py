"""`deadpan inspect`."""

import re
import sys
from collections import Counter

import orjson
import typer

from deadpan import settings
from deadpan.cli import options
from deadpan.inputs.archives import Archives, Record
from deadpan.printable import printable
from deadpan.records import Deletion, Item, Post, Rejected

_EXAMPLES = {"post": 5, "delete": 2, "rejected": 10}
_PLURALS = {"post": "posts", "delete": "deletions", "account": "deleted accounts"}
# JSON allows these unescaped, but they steer terminals and some readers split lines at them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def inspect(
    paths: options.Paths,
    json: options.Json = False,
    column: options.Column = None,
    date_order: options.DateOrder = None,
    timezone: options.Timezone = None,
    encoding: options.Encoding = None,
    schema_registry: options.SchemaRegistry = None,
) -> None:
    chosen = settings.load(**{k: v for k, v in locals().items() if k not in ("paths", "json")})
    archives = Archives(paths, chosen.inputs)
    counts: Counter[str] = Counter()
    notes_shown = 0

    def say(line: str) -> None:
        typer.echo(printable(line), err=json)

    def show_new_notes() -> None:
        nonlocal notes_shown
        for note in archives.notes[notes_shown:]:
            say(note)
        notes_shown = len(archives.notes)

    for record in archives:
        items = record.parse()
        show_new_notes()
        for item in items:
            kind = _kind(item)
            counts[kind] += 1
            if json and kind != "account":  # It names no post.
                sys.stdout.buffer.write(_json_line(kind, item))
            if counts[kind] <= _EXAMPLES.get(kind, 0) and (kind == "rejected" or not json):
                say(_example(record, item))
    sys.stdout.flush()
    show_new_notes()
    say(_summary(counts, archives))


def _kind(item: Item) -> str:

    if isinstance(item, Deletion):
        return "delete" if item.id or not item.author else "account"
    return "post" if isinstance(item, Post) else "rejected"


def _json_line(kind: str, item: Item) -> bytes:

    names = ("id", "created_at", "text", "images", "error")
    row = {"kind": kind} | {name: getattr(item, name, None) for name in names}
    line = orjson.dumps(row, option=orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE)
    if line.isascii() and b"\x7f" not in line:
        return line
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", line.decode()).encode()


def _example(record: Record, item: Item) -> str:

    if isinstance(item, Rejected):
        return f"rejected: {record.source}:{record.offset}: {item.error}"
    if isinstance(item, Deletion):
        return f"deletion: {item.id}"
    facts = [
        item.platform,
        item.id or "no id",
        f"{item.created_at:%Y-%m-%d %H:%M:%S} UTC" if item.created_at else "no time",
        item.author and f"@{item.author}",
        item.lang,
        _counted(len(item.images), "pictures") if item.images else None,
    ]
    text = item.text if len(item.text) <= 200 else f"{item.text[:200]}…"
    return f"post ({', '.join(filter(None, facts))}): {text}"


def _summary(counts: Counter[str], archives: Archives) -> str:
    read = [_counted(counts[k], name) for k, name in _PLURALS.items() if counts[k] or k == "post"]
    skipped = ", ".join(f"{reason}: {n:,}" for reason, n in archives.skipped.most_common() if n)
    summary = f"Read {', '.join(read)}; {counts['rejected']:,} rejected."
    return f"{summary} Skipped {skipped}." if skipped else summary


def _counted(number: int, plural: str) -> str:
    return f"{number:,} {plural.removesuffix('s') if number == 1 else plural}"
