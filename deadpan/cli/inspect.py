"""`deadpan inspect`."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import orjson
import typer

from deadpan import settings
from deadpan.cli import options
from deadpan.errors import SettingsError, StreamError
from deadpan.inputs import MessageReader
from deadpan.inputs.archives import Archives
from deadpan.printable import counted, printable, shortened
from deadpan.records import Deletion, Item, Post, Rejected

_EXAMPLES = {"post": 5, "delete": 2, "rejected": 10}
_NOUNS = {"post": "post", "delete": "deletion", "account": "deleted account"}
_JSON_FIELDS = (
    "id",
    "created_at",
    "author",
    "text",
    "images",
    "reply_to",
    "reply_to_text",
    "error",
)
# JSON allows these unescaped, but they steer terminals and some readers split lines at them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def inspect(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Files, folders, or - for standard input."),
    ] = None,
    brokers: options.Brokers = None,
    topic: Annotated[
        str | None, typer.Option(metavar="NAME", help="Instead, this topic's latest messages.")
    ] = None,
    json: options.Json = False,
    column: options.Column = None,
    date_order: options.DateOrder = None,
    timezone: options.Timezone = None,
    encoding: options.Encoding = None,
    schema_registry: options.SchemaRegistry = None,
    config: options.Config = None,
) -> None:
    chosen = settings.load(**{k: v for k, v in locals().items() if k not in ("paths", "json")})
    if (paths and topic) or not (paths or chosen.stream.topic):
        raise SettingsError("Give either files, or --brokers and --topic.")
    if paths:
        archives = Archives(paths, chosen.inputs)
        items = ((f"{r.source}:{r.offset}", item) for r in archives for item in r.parse())
        _show(items, archives.notes, archives.skipped, json)
    else:
        notes: list[str] = []
        reader = MessageReader(chosen.inputs, notes.append)
        _show(_latest(chosen, reader), notes, reader.context.skipped, json)


def _latest(chosen: settings.Settings, reader: MessageReader) -> Iterator[tuple[str, Item]]:
    from deadpan.streaming.kafka.latest import latest_items
    from deadpan.streaming.kafka.topics import Subscription

    names = tuple(name.strip() for name in chosen.require("topic").split(","))
    subscription = Subscription(chosen.require("brokers"), names)
    subscription.check()
    items = list(latest_items(subscription, reader))
    yield from items
    if items and (unmet := reader.context.unmet_choices()):
        raise StreamError(f"{unmet} names nothing in the latest messages of {subscription}.")


def _show(
    items: Iterator[tuple[str, Item]], notes: list[str], skipped: Counter[str], json: bool
) -> None:
    """`notes` and `skipped` grow as `items` are read."""
    counts: Counter[str] = Counter()

    def say(*lines: str) -> None:
        for line in (*notes, *lines):
            typer.echo(printable(line), err=json)
        notes.clear()

    for place, item in items:
        kind = _kind(item)
        counts[kind] += 1
        if json and kind != "account":  # It names no post.
            sys.stdout.buffer.write(_json_line(kind, item))
        if counts[kind] <= _EXAMPLES.get(kind, 0) and (kind == "rejected" or not json):
            say(_example(place, item))
    sys.stdout.flush()
    say(_summary(counts, skipped))


def _kind(item: Item) -> str:
    if isinstance(item, Deletion):
        return "delete" if item.id or not item.author else "account"
    return "post" if isinstance(item, Post) else "rejected"


def _json_line(kind: str, item: Item) -> bytes:
    row = {"kind": kind} | {name: getattr(item, name, None) for name in _JSON_FIELDS}
    line = orjson.dumps(row, option=orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE)
    if line.isascii() and b"\x7f" not in line:
        return line
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", line.decode()).encode()


def _example(place: str, item: Item) -> str:
    if isinstance(item, Rejected):
        return f"rejected: {place}: {item.error}"
    if isinstance(item, Deletion):
        return f"deletion: {item.id}"
    facts = [
        item.platform,
        item.id or "no id",
        f"{item.created_at:%Y-%m-%d %H:%M:%S} UTC" if item.created_at else "no time",
        item.author and f"@{item.author}",
        item.lang,
        counted(len(item.images), "picture") if item.images else None,
        item.reply_to and f"answers {item.reply_to}",
    ]
    return f"post ({', '.join(filter(None, facts))}): {shortened(item.text, 200)}"


def _summary(counts: Counter[str], skipped: Counter[str]) -> str:
    read = [counted(counts[k], noun) for k, noun in _NOUNS.items() if counts[k] or k == "post"]
    reasons = ", ".join(f"{reason}: {n:,}" for reason, n in skipped.most_common() if n)
    summary = f"Read {', '.join(read)}; {counts['rejected']:,} rejected."
    return f"{summary} Skipped {reasons}." if reasons else summary
