"""Finding JSON records in a stream: lines, arrays, wrappers, pretty-printed or run together.

Arrays are only punctuation here, so their size does not matter. After a broken record, reading
resumes at the next line that starts an object and is not indented further than the broken one.
"""

import re
from collections.abc import Callable, Generator, Iterator

import orjson

from deadpan.inputs.archives.chunks import Chunks, Damaged
from deadpan.inputs.archives.json_window import STRING_BODY, Window
from deadpan.inputs.archives.record import Found
from deadpan.inputs.formats.limits import MAX_DEPTH, MAX_RECORD_BYTES, TOO_DEEP, TOO_LARGE
from deadpan.inputs.formats.recognition import LIST_KEYS

_TRIVIAL_BYTES = 4096
_SMALL_BYTES = 256 << 10
"""A wrapper up to this size is one record. A larger one's list is streamed."""

_SCALAR = re.compile(rb'(?:"' + STRING_BODY + rb'"|[\w.+-]++)(?=\s*[,\]])')
_LIST_KEY = re.compile(rb'"(%s)"\s*:\s*$' % "|".join(LIST_KEYS).encode())
_NEEDS_INCLUDES = re.compile(rb'"(edit_history_tweet_ids|author_id|media_keys|referenced_tweets)"')
_OWN_TEXT = re.compile(rb'"(text|full_text|content)"\s*:')
_OPENS_OBJECTS = re.compile(rb"\[\s*\{")
_OPENS_BLOCK = re.compile(rb"\{[ \t\r]*\n")
_COMMENT = re.compile(rb"#|//|/\*.*\*/$|```")
_OPENING_RUN = re.compile(rb"\[++")
_LINE_END = re.compile(rb"\n")
_LOG_LINE = re.compile(rb"\[(?!null|true|false)[A-Za-z]|\[\d+[-:/]")
_OPENERS, _NEWLINE = b"{[", ord("\n")


def json_records(chunks: Chunks, note: Callable[[str], None] = lambda _: None) -> Iterator[Found]:
    return _Scanner(chunks, note).records()


class _Scanner(Window):
    def __init__(self, chunks: Chunks, note: Callable[[str], None]) -> None:
        super().__init__(chunks)
        self._note = note
        self._saw_broken_record = False

    def records(self) -> Iterator[Found]:
        is_whole = yield from self._elements(in_wrapper=False)
        if self.damage:
            raise self.damage
        if not is_whole:
            raise Damaged("its JSON list is cut short")

    def _elements(self, in_wrapper: bool) -> Generator[Found, None, bool]:
        """Up to the end of the wrapper's list or the stream. False if that end is unexplained."""
        lists, last_was_whole = int(in_wrapper), True
        while self.skip_separators():
            first = self.data[self.at]
            if first == ord("[") and not self._is_log_line(lists):
                self.at += 1
                lists += 1
                if lists > MAX_DEPTH:
                    yield self._refuse(TOO_DEEP, first, lists - 1 - in_wrapper)
                    lists = int(in_wrapper)
            elif first == ord("]") and lists:
                self.at += 1
                lists -= 1
                if in_wrapper and not lists:
                    return True
            elif first == ord("{"):
                last_was_whole = yield from self._object(in_wrapper)
            elif not _COMMENT.match((other := self._other(in_list=bool(lists))).raw):
                yield other
        return not lists or not last_was_whole

    def _object(self, in_wrapper: bool) -> Generator[Found, None, bool]:
        if self._is_whole_line():
            yield self.found()
            return True
        opened: list[int] = []  # Counted from the record's start.
        may_stream = not in_wrapper
        while True:
            byte = self.next_bracket()
            size = self.at - self.start
            if may_stream and size > _SMALL_BYTES:
                may_stream = False
                if (depth := self._list_of_posts(opened, by_name=True)) is not None:
                    return (yield from self._wrapper(opened[depth], depth))
            if size > MAX_RECORD_BYTES:
                depth = None if in_wrapper else self._list_of_posts(opened, by_name=False)
                if depth is not None:
                    return (yield from self._wrapper(opened[depth], depth))
                yield self._refuse(TOO_LARGE, byte, len(opened))
                return False
            if byte is None:
                if not self.read_more():
                    break
            elif byte == _NEWLINE or (opened and byte in _OPENERS and self._starts_anew()):
                break
            elif byte not in _OPENERS:
                opened.pop()
                if not opened:
                    yield self.found()
                    return True
            elif len(opened) < MAX_DEPTH:
                opened.append(size - 1)
            else:
                yield self._refuse(TOO_DEEP, byte, len(opened))
                return False
        if not in_wrapper and (depth := self._list_of_posts(opened, by_name=True)) is not None:
            return (yield from self._wrapper(opened[depth], depth))  # Save its whole posts.
        yield self._broken()
        return False

    def _is_whole_line(self) -> bool:
        """The common case, and far quicker than following brackets."""
        if self.indent is None:
            return False
        end = self.data.find(b"\n", self.at, self.at + _SMALL_BYTES)
        line = self.data[self.at : max(end, self.at)].rstrip(b" \t\r,")
        try:
            is_whole = line.endswith(b"}") and orjson.loads(line) is not None
        except orjson.JSONDecodeError:
            return False
        self.at += len(line) * is_whole
        return is_whole

    def _starts_anew(self) -> bool:
        """Whether the bracket just passed opens a line of its own, after an unfinished record."""
        if self.data[self.at - 2] != _NEWLINE:
            return False
        before = self.data[max(self.start, self.at - 200) : self.at - 1].rstrip()
        return self._saw_broken_record or not before.endswith((b"[", b",", b":"))

    def _list_of_posts(self, opened: list[int], by_name: bool) -> int | None:
        """The depth of the open list of objects that makes this record a mere wrapper."""
        for depth, offset in enumerate(opened[:4]):
            at = self.start + offset
            if _OPENS_OBJECTS.match(self.data, at):
                key = _LIST_KEY.search(self.data, max(self.start, at - 100), at)
                is_page = _NEEDS_INCLUDES.search(self.data, at, at + 2000)
                if _OWN_TEXT.search(self.data, self.start, at):
                    return None
                return (
                    depth if not by_name or (key and not (key[1] == b"data" and is_page)) else None
                )
        return None

    def _wrapper(self, offset: int, depth: int) -> Generator[Found, None, bool]:
        self.at, self.in_string = self.start + offset + 1, False
        is_whole = yield from self._elements(in_wrapper=True)
        list_end = self.position
        self._skip_brackets(depth)
        if offset + self.position - list_end > _TRIVIAL_BYTES:
            self._note(
                "of one very large object only the list of posts is read, not its other keys. "
                "If these are X's includes, split it into pages to keep authors and pictures."
            )
        if not is_whole and not self.damage:
            raise Damaged("its JSON list is cut short")
        return False

    def _refuse(self, error: str, byte: int | None, depth: int) -> Found:
        found = self.found(error)
        self._saw_broken_record = True
        if byte != _NEWLINE:
            self._skip_brackets(depth + (0 if byte is None else 1 if byte in _OPENERS else -1))
        return found

    def _skip_brackets(self, depth: int) -> None:
        while depth:
            byte = self.next_bracket()
            if byte is None:
                self.drop(self.at - 1)
                if not self.read_more():
                    self.at = len(self.data)
                    return
            elif byte == _NEWLINE or (byte in _OPENERS and self._starts_anew()):
                self.at -= 1
                return
            elif byte not in _OPENERS:
                depth -= 1
            else:
                run = _OPENING_RUN.match(self.data, self.at)
                more = len(run[0]) if run else 0
                self.at += more
                depth += 1 + more

    def _broken(self) -> Found:
        self._saw_broken_record = True
        indent = 64 if self.indent is None else min(self.indent, 64)
        is_pretty = _OPENS_BLOCK.match(self.data, self.start)
        return self.up_to(re.compile(rb"\n[ \t]{0,%d}\{" % indent) if is_pretty else _LINE_END)

    def _other(self, in_list: bool) -> Found:
        if in_list and (scalar := self.match_ahead(_SCALAR)):
            self.at = scalar.end()
            return self.found()
        return self.up_to(_LINE_END)

    def _is_log_line(self, lists: int) -> bool:
        return not lists and bool(self.match_ahead(_LOG_LINE))
