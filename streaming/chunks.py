"""Cutting archives into chunks of wanted items, each known by its content."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from deadpan.errors import PictureUnavailable, StreamError
from deadpan.inputs.archives import Archives, Record
from deadpan.inputs.archives.record import Guard, unguarded
from deadpan.inputs.formats.decoding import Unreadable
from deadpan.inputs.settings import InputSettings
from deadpan.records import Attached, Item, Post, Rejected, is_local_path
from deadpan.streaming.selection.selector import Selector

# Changing either makes every replay start over.
CHUNK_ITEMS = 64
CHUNK_BYTES = 16 << 20

_RECORDS_PER_REPORT = 2_000


class Piece(NamedTuple):
    item: Item
    offset: int
    number: int
    """Among its record's items."""
    key: str
    pictures: Attached


@dataclass(frozen=True)
class Progress:
    records: int = 0
    wanted: int = 0
    """The items in this chunk and the earlier ones."""
    skipped: Counter[str] = field(default_factory=Counter)
    notes: Sequence[str] = ()
    bytes_read: int = 0


@dataclass
class Chunk:
    """All from one file. One with no pieces only reports progress."""

    source: str = ""
    pieces: list[Piece] = field(default_factory=list)
    size: int = 0
    id: int = 0
    progress: Progress = field(default_factory=Progress)

    def add(self, pieces: list[Piece], record_size: int) -> None:
        self.pieces += pieces
        self.size += record_size + sum(len(data) for one in pieces for data in _loaded(one))

    @property
    def is_full(self) -> bool:
        return len(self.pieces) >= CHUNK_ITEMS or self.size >= CHUNK_BYTES


@dataclass(frozen=True)
class Cutter:
    paths: Sequence[Path]
    selector: Selector
    scoring: str = ""
    """Names the model and options: with other ones, every chunk is new."""
    pictures_per_post: int = 0
    inputs: InputSettings | None = None
    image_root: Path | None = None

    def archives(self, guard: Guard = unguarded) -> Archives:
        return Archives(self.paths, self.inputs, image_root=self.image_root, guard=guard)

    def chunks(self, guard: Guard = unguarded) -> Iterator[Chunk]:
        archives, chunk, opening = self.archives(guard), Chunk(), b""
        records = wanted = filtered = 0

        def sealed(chunk: Chunk) -> Chunk:
            nonlocal wanted
            wanted += len(chunk.pieces)
            skipped = archives.skipped + Counter({"outside the filters": filtered})
            chunk.progress = Progress(records, wanted, skipped, archives.notes, archives.bytes_read)
            chunk.id = self._id_of(chunk.pieces)
            return chunk

        try:
            for record in archives:
                if record.source != chunk.source:
                    opening = hashlib.sha256(record.raw).digest()
                if record.source != chunk.source or chunk.is_full:
                    if chunk.pieces:
                        yield sealed(chunk)
                    chunk = Chunk(record.source)
                stem = _key_stem(record, opening)
                kept = self._kept(record, stem, guard)
                if pieces := self._pieces(record, stem, kept):
                    chunk.add(pieces, len(record.raw))
                records += 1
                filtered += len(kept) - len(pieces)
                if records % _RECORDS_PER_REPORT == 0:
                    yield sealed(Chunk())
        except StreamError:  # What was read before the trouble is still stored.
            yield sealed(chunk)
            raise
        yield sealed(chunk)

    def _kept(self, record: Record, stem: str, guard: Guard) -> list[Item | None]:
        def select() -> list[Item | None]:
            items = enumerate(record.parse())
            return [self.selector.keep(item, f"{stem}:{number}") for number, item in items]

        try:
            return guard(f"selecting {record.source} at {record.offset}", len(record.raw), select)
        except Unreadable as error:
            return [Rejected(error=str(error), raw=record.raw)]

    def _pieces(self, record: Record, stem: str, kept: list[Item | None]) -> list[Piece]:
        limit = self.pictures_per_post
        return [
            Piece(item, record.offset, n, f"{stem}:{n}", local_pictures(item, record, limit))
            for n, item in enumerate(kept)
            if item is not None
        ]

    def _id_of(self, pieces: Sequence[Piece]) -> int:
        digest = hashlib.sha256(f"{self.scoring}|{self.selector.fingerprint}|".encode())
        for piece in pieces:
            for data in (piece.key.encode(), *_loaded(piece)):
                digest.update(data)
        return int.from_bytes(digest.digest()[:8]) >> 1


def local_pictures(item: Item, record: Record, limit: int | None = None) -> Attached:
    pictures: dict[str, bytes | PictureUnavailable] = {}
    for path in filter(is_local_path, item.images[:limit] if isinstance(item, Post) else ()):
        try:
            pictures[path] = record.load_picture(path)
        except PictureUnavailable as failure:
            pictures[path] = failure
    return pictures


def _key_stem(record: Record, opening: bytes) -> str:
    """Posts with no id are known by their place and content, under any file name.

    The file's opening record keeps apart equal lines of different files.
    """
    return f"file:{hashlib.sha256(opening + record.raw).hexdigest()[:20]}:{record.offset}"


def _loaded(piece: Piece) -> list[bytes]:
    return [picture for picture in piece.pictures.values() if isinstance(picture, bytes)]
