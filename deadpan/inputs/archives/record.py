from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

from deadpan.inputs.formats.decoding import Unreadable
from deadpan.records import Item

Outcome = TypeVar("Outcome")

REFUSED_BYTES = 4096
"""How much is kept of a record past a limit."""


class Row(NamedTuple):
    number: int
    """As a spreadsheet shows it."""
    cells: Sequence[Any]
    raw: str = ""
    """Its lines in a text file, with their ends."""


class Table(NamedTuple):
    headers: Sequence[str] = ()
    header_row: int | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None


@dataclass(frozen=True, slots=True)
class Record:
    """One line, row or array element of an archive."""

    source: str
    """The file, and the member within it."""
    offset: int
    """Its line or row in `source`, from 1. Records that share a line are counted instead."""
    raw: bytes
    """Its content, with a digest of whatever else decides how it is read."""
    parse: Callable[[], list[Item]]
    """Never raises: what is unreadable comes back `Rejected`."""
    load_picture: Callable[[str], bytes]
    """The bytes behind one of its posts' local paths, or `PictureUnavailable`."""
    row: Row | None = None
    table: Table | None = None


class Found(NamedTuple):
    """A record as a file's reader finds it."""

    offset: int
    raw: bytes
    read: Callable[[], list[Item]] | None = None
    """Without it, `raw` is JSON."""
    meaning: bytes = b""
    """A digest of whatever besides `raw` decides its items."""
    row: Row | None = None
    table: Table | None = None


class Guard(Protocol):
    def __call__(self, step: str, size: int | None, work: Callable[[], Outcome]) -> Outcome:
        """Does work on `size` bytes, or on any of the input. It may refuse, with `Unreadable`."""


def unguarded(step: str, size: int | None, work: Callable[[], Outcome]) -> Outcome:
    return work()


class NoPosts(Exception):
    """Nothing in a file is understood. The message says what it starts with."""


class NotPosts(NoPosts):
    """It is plainly something else, and not worth a note among other files."""


def refused(offset: int, raw: bytes, error: str) -> Found:
    def read() -> list[Item]:
        raise Unreadable(error)

    return Found(offset, raw[:REFUSED_BYTES], read)
