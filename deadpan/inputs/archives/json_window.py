"""A window that moves along a stream of JSON, holding no more than the current record."""

import re

from deadpan.inputs.archives.chunks import Chunks, Damaged
from deadpan.inputs.archives.record import Found
from deadpan.inputs.formats.limits import MAX_RECORD_BYTES, TOO_LARGE

STRING_BODY = rb'(?:[^"\\\n]++|\\[^\n])*+'
_REST_OF_STRING = re.compile(STRING_BODY)
_UP_TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|"' + STRING_BODY + rb'")*+')
_SEPARATORS = re.compile(rb"(?:[\s,;\x00\x1a\x1e]++|\xef\xbb\xbf)*+")
_QUOTE, _BACKSLASH = ord('"'), ord("\\")


class Window:
    """`data[start:at]` is the record being scanned. What lies before it is dropped."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._line, self._number, self._dropped = 1, 0, 0
        self.data = bytearray()
        self.start = self.at = 0
        self.in_string = False
        self.indent: int | None = 0
        """Of the record being scanned, when it is the first thing on its line."""
        self.damage: Damaged | None = None
        """Why the stream ended early."""

    @property
    def position(self) -> int:
        """`at`, counted from the start of the stream."""
        return self._dropped + self.at

    def skip_separators(self) -> bool:
        """Moves to the next record's start. False at the end of the stream."""
        indent = None if self.at or self._number else 0
        while True:
            end = _end(_SEPARATORS, self.data, self.at)
            if (newline := self.data.rfind(b"\n", self.at, end)) >= 0:
                indent = end - newline - 1
            elif indent is not None:
                indent += end - self.at
            self.at, self.indent = end, indent
            self.drop(end)
            if self.at < len(self.data):
                return True
            if not self.read_more():
                return False

    def next_bracket(self) -> int | None:
        """Passes the next bracket, or a line end within a string. `None` asks for more data."""
        data = self.data
        while True:
            self.at = _end(_REST_OF_STRING if self.in_string else _UP_TO_BRACKET, data, self.at)
            if self.at == len(data) or data[self.at : self.at + 2] == b"\\":
                return None
            byte = data[self.at]
            self.at += 1
            if byte == _QUOTE:
                self.in_string = not self.in_string
            elif byte != _BACKSLASH:
                self.in_string = False
                return byte

    def match_ahead(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        if len(self.data) - self.at < 4096 and self.data.find(b"\n", self.at) < 0:
            self.read_more()
        return pattern.match(self.data, self.at)

    def up_to(self, boundary: re.Pattern[bytes]) -> Found:
        """Everything from the record's start to a boundary, as one record."""
        self.at, self.in_string, refused = self.start, False, None
        while not (match := boundary.search(self.data, self.at)):
            self.at = max(self.start, len(self.data) - 100)
            if not refused and self.at - self.start > MAX_RECORD_BYTES:
                refused = self.found(TOO_LARGE)
            if refused:
                self.drop(self.at)
            if not self.read_more():
                break
        self.at = match.start() if match else len(self.data)
        return refused or self.found()

    def found(self, error: str | None = None) -> Found:
        # The line it starts on, unless records share lines: then they are simply counted.
        self._number = max(self._line, self._number + 1)
        end = min(self.at, self.start + Found.REFUSED_BYTES) if error else self.at
        return Found(self._number, bytes(self.data[self.start : end]).rstrip(), error)

    def drop(self, end: int) -> None:
        if end > self.start:
            self._line += self.data.count(b"\n", self.start, end)
            self.start = end

    def read_more(self) -> bool:
        try:
            chunk = next(filter(None, self._chunks), b"")
        except Damaged as error:
            self.damage, chunk = error, b""
        del self.data[: self.start]
        self._dropped += self.start
        self.at -= self.start
        self.start = 0
        self.data += chunk
        return bool(chunk)


def _end(pattern: re.Pattern[bytes], data: bytearray, at: int) -> int:
    match = pattern.match(data, at)
    return match.end() if match else at
