"""Finding JSON records in text: lines, arrays, wrappers, pretty-printed or run together.

The standard decoder reads each value: unlike ijson it takes NaN and half emoji, and can go on
after a broken record. Arrays are only punctuation here, so their size does not matter.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple

from deadpan.inputs.archives.delimited import lines_of
from deadpan.inputs.archives.record import Found, refused
from deadpan.inputs.formats.decoding import (
    LENIENT_JSON,
    dump_json,
    is_cut_short,
    without_trailing_commas,
)
from deadpan.inputs.formats.limits import MAX_LAYERS, MAX_RECORD_BYTES, TOO_LARGE
from deadpan.inputs.formats.reading import PRIVATE, Context
from deadpan.inputs.formats.recognition import LIST_KEYS, is_private, understand
from deadpan.inputs.formats.values import Json

_SMALL = 256 << 10
"""A wrapper up to this size is one record. A larger one's list is streamed."""
_PIECE = 16 << 10

_NO_POSTS = ("includes", "users", "contacts")
_SEPARATORS = re.compile(r"[\s,;:\x00\x1a\x1e\ufeff]*+")
_ARRAY = re.compile(r"""\[\s*+([\]"]|\[(?!\[{24})|\{\s*+(?!u?')|null|\Z)""")
_COMMENT = re.compile(r"#|//|/\*.*\*/$|```")
_NAMED_LIST = re.compile(rf'"({"|".join(LIST_KEYS)})"\s*:\s*\[\s*\{{')
_ANY_LIST = re.compile(r'"()\s*:\s*\[\s*\{')
_NEEDS_INCLUDES = re.compile(r'"(edit_history_\w+|author_id|media_keys|referenced_(tweet|post)s)"')
_OWN_TEXT = re.compile(r'"(text|full_text|content)"\s*:')


class _Attempt(NamedTuple):
    size: int
    """Of the value, or of as much as was sound."""
    is_whole: bool = False
    value: Any = None


class JsonScanner:
    def __init__(self, text: IO[str], context: Context, fail: Callable[[str], None]) -> None:
        self._text, self._context, self._fail = text, context, fail
        self._buffer, self._at = "", 0
        self._line, self._column = 1, 0
        # What a failed attempt has passed over is not attempted again, which keeps time linear.
        self._doubted = 0

    def records(self, wrapper: Json | None = None, depth: int = 0) -> Iterator[Found]:
        """Up to the end of the `wrapper`'s list, or else of the text."""
        lists, is_sound = int(wrapper is not None), True
        while first := self._next_character():
            if (first == "]" and lists) or (first == "[" and _ARRAY.match(self._line_ahead(99))):
                lists += 1 if self._advance(1) == "[" else -1
                if wrapper is not None and not lists:
                    return
                continue
            may_be_wrapper = first == "{" and depth < MAX_LAYERS and self._doubted <= 0
            attempt = self._attempt(_SMALL) if lists or first in '{"' else _Attempt(0)
            if not attempt.is_whole and may_be_wrapper and self._is_wrapper(_NAMED_LIST, attempt):
                yield from self._members(depth + 1)
                continue
            attempt = self._attempt(MAX_RECORD_BYTES) if attempt.size >= _SMALL else attempt
            if is_sound := attempt.is_whole:
                read = partial(understand, attempt.value, self._context)
                if wrapper and is_private(wrapper | {"messages": []}):
                    read = partial(self._context.skip, PRIVATE)
                yield Found(self._line, self._advance(attempt.size).encode(), read)
            elif (
                attempt.size >= MAX_RECORD_BYTES
                and may_be_wrapper
                and self._is_wrapper(_ANY_LIST, attempt)
            ):
                yield from self._members(depth + 1)
            else:
                self._doubted = max(self._doubted, attempt.size)
                yield from self._broken()
        if lists and is_sound:
            self._fail("its JSON list is cut short")

    def _attempt(self, limit: int) -> _Attempt:
        piece = self._line_ahead(_PIECE) if self._doubted <= 0 else ""
        while piece:
            try:
                value, end = LENIENT_JSON.raw_decode(piece)
                return _Attempt(end, True, value)
            except json.JSONDecodeError as error:
                if not is_cut_short(error):
                    before = piece[: error.pos + 1]
                    if piece[error.pos] not in ",]}" or not re.search(r",\s*[\]}]?$", before[-99:]):
                        return _Attempt(error.pos)
                    if piece == (piece := without_trailing_commas(piece)):
                        return _Attempt(error.pos)
                    continue
            except (RecursionError, ValueError):
                break
            longer = self._ahead(min(4 * len(piece) + 1024, limit))
            if len(longer) <= len(piece):
                break
            piece = longer
        return _Attempt(len(piece))

    def _is_wrapper(self, opens_list: re.Pattern[str], attempt: _Attempt) -> bool:
        start = self._ahead(min(attempt.size, _SMALL))
        found = opens_list.search(start)
        if not found or _OWN_TEXT.search(start, 0, found.start()):
            return False
        return not (found[1] == "data" and _NEEDS_INCLUDES.search(start, 0, found.end() + 2000))

    def _members(self, depth: int) -> Iterator[Found]:
        """The posts in the lists of an object that is too large to hold, or is broken."""
        wrapper: Json = {}
        is_partial = False
        self._advance(1)
        while self._next_character() == '"' and (key := self._attempt(_SMALL)).is_whole:
            self._advance(key.size)
            first, member = self._next_character(), self._attempt(_SMALL)
            if member.is_whole and not (first == "[" and key.value in LIST_KEYS):
                wrapper[key.value] = member.value
                self._advance(member.size)
                continue
            if first not in ("[", "{") or depth > MAX_LAYERS:
                break
            self._advance(first == "[")
            found = self.records(wrapper, depth) if first == "[" else self._members(depth + 1)
            if key.value in _NO_POSTS:
                is_partial = sum(1 for _ in found) > 0
            yield from found
        if is_partial or len(str(wrapper)) > _PIECE // 4 or "includes" in wrapper:
            self._context.note(
                "of one very large object only the list of posts is read, not its other keys. "
                "If these are X's includes, split it into pages to keep authors and pictures."
            )
        if self._next_character() == "}":
            self._advance(1)

    def _broken(self) -> Iterator[Found]:
        """A line, with those below it that are indented further and the one that closes it."""
        line, pieces, size = self._line, [], 0
        goes_on = re.compile(rf"[ \t]{{{min(self._column, 64) + 1}}}|[ \t]{{0,64}}\}}")
        is_block = self._line_ahead(1) in "{["
        while piece := self._advance(len(self._line_ahead(_PIECE))):
            size += len(piece)
            pieces += [piece] if size <= MAX_RECORD_BYTES else []
            if piece.endswith("\n") and not (is_block and goes_on.match(self._line_ahead(99))):
                break
        raw = "".join(pieces).rstrip().removesuffix(",")
        if size > MAX_RECORD_BYTES:
            yield refused(line, raw.encode(), TOO_LARGE)
        elif not _COMMENT.match(raw):
            yield Found(line, raw.encode())

    def _next_character(self) -> str:
        if self._buffer.startswith("\n", self._at):  # As after each of JSON's lines.
            self._advance(1)
        if self._line_ahead(1) == "{":
            return "{"
        while ahead := self._line_ahead(256):
            skipped = _SEPARATORS.match(ahead)
            if len(self._advance(skipped.end() if skipped else 0)) < len(ahead):
                return self._buffer[self._at]
        return ""

    def _line_ahead(self, size: int) -> str:
        """Never waits for a further line, which a pipe may not have yet."""
        while (end := self._buffer.find("\n", self._at, self._at + size)) < 0:
            if len(self._buffer) - self._at >= size or not self._add(self._text.readline(_SMALL)):
                return self._buffer[self._at : self._at + size]
        return self._buffer[self._at : end + 1]

    def _ahead(self, size: int) -> str:
        if (missing := size - len(self._buffer) + self._at) > 0:
            self._add(self._text.read(missing))
        return self._buffer[self._at : self._at + size]

    def _add(self, text: str) -> bool:
        if text:
            self._buffer, self._at = self._buffer[self._at :] + text, 0
        return bool(text)

    def _advance(self, size: int) -> str:
        passed = self._buffer[self._at : self._at + size]
        self._at, self._doubted = self._at + size, self._doubted - size
        self._line += (lines := passed.count("\n"))
        self._column = size - passed.rfind("\n") - 1 if lines else self._column + size
        return passed


def event_records(text: IO[str]) -> Iterator[Found]:
    """Server-sent events, as Mastodon's websocket would have sent them. Nameless ones are data."""
    name, data, start = "", "", 0
    for number, line in enumerate(chain(lines_of(text), ["\n"]), 1):
        field, _, value = line.strip().partition(":")
        # Captures that went through `grep` have lost their blank lines.
        if line.isspace() or field == "event":
            if name not in ("", "message"):
                yield Found(start, dump_json({"event": name, "payload": data.strip()}))
            elif data:
                yield Found(start, data.strip().encode())
            name, data, start = value.strip(), "", number if field else 0
        elif field == "data":
            start = start or number
            data += value.strip() + "\n" if len(data) <= MAX_RECORD_BYTES else ""
        elif field not in ("", "id", "retry"):
            yield refused(number, line.strip().encode(), "not a server-sent event")
