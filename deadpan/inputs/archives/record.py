from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from deadpan.records import Item


@dataclass(frozen=True, slots=True)
class Record:
    """One line, row or array element of an archive, found but not yet understood."""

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


@dataclass(frozen=True, slots=True)
class Found:
    """A record as a file's reader finds it."""

    REFUSED_BYTES: ClassVar[int] = 4096
    """How much is kept of a record past a limit."""

    offset: int
    raw: bytes
    error: str | None = None
    read: Callable[[], list[Item]] | None = None
    """Without it, `raw` is JSON."""
    meaning: bytes = b""
    """A digest of whatever besides `raw` decides its items."""
