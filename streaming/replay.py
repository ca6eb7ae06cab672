"""Archives as a pipeline source, in chunks that are recognised by their content.

A chunk's id is stored in its rows' `partition` column, so the rows themselves say what is done:
there is no list of finished chunks to keep, and none that can disagree with the table.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from deadpan.errors import PictureUnavailable, StreamError
from deadpan.inputs.archives import Record
from deadpan.records import Attached, Item, Post, is_local_path
from deadpan.store.checking import naming_damage
from deadpan.store.identity import post_identity
from deadpan.store.schema import ERASED, Origin
from deadpan.store.table import ResultTable
from deadpan.streaming.pipeline import Batch, Entry
from deadpan.streaming.selection.selector import Selector

# Changing either makes every replay start over.
CHUNK_ENTRIES = 64
CHUNK_BYTES = 16 << 20

_RECORDS_PER_POLL = 2_000
_WAY_OF_SCORING = pl.struct(
    "model",
    "threshold",
    pl.col("status").eq_missing("explanation_skipped"),
    pl.col("image_status").eq_missing("skipped"),
    pl.col("image_text").is_null(),
).hash()


def local_pictures(item: Item, record: Record, limit: int | None = None) -> Attached:
    pictures: dict[str, bytes | PictureUnavailable] = {}
    for path in filter(is_local_path, item.images[:limit] if isinstance(item, Post) else ()):
        try:
            pictures[path] = record.load_picture(path)
        except PictureUnavailable as failure:
            pictures[path] = failure
    return pictures


@dataclass
class _Chunk:
    digest: "hashlib._Hash"
    entries: list[Entry] = field(default_factory=list)
    size: int = 0

    def add(self, entries: list[Entry], record_size: int) -> None:
        self.entries += entries
        self.size += record_size
        for entry in entries:
            self.digest.update(entry.origin.key.encode())
            for picture in entry.pictures.values():
                if isinstance(picture, bytes):
                    self.digest.update(picture)
                    self.size += len(picture)

    @property
    def is_full(self) -> bool:
        return len(self.entries) >= CHUNK_ENTRIES or self.size >= CHUNK_BYTES

    @property
    def id(self) -> int:
        return int.from_bytes(self.digest.digest()[:8]) >> 1


class ReplaySource:
    def __init__(
        self,
        records: Iterable[Record],
        selector: Selector,
        table: ResultTable,
        *,
        scoring: str,
        pictures_per_post: int,
    ) -> None:
        """`scoring` names the model and options: with other ones, every chunk is new."""
        self._selector, self._table, self._pictures_per_post = selector, table, pictures_per_post
        self._salt = f"{scoring}|{selector.fingerprint}|".encode()
        self._chunks = self._cut(records)
        self._lane: str | None = None
        self._position: int | None = None
        self._stored_before = pl.Series(dtype=pl.Int64)
        self._handed_out: set[int] = set()
        self._waiting: list[Batch] = []
        self.exhausted = False
        self.counts: Counter[str] = Counter()
        """Of `records` read, and of their items: `filtered` out, `already` stored, and `new`."""

    def look_ahead(self) -> bool:
        """Read on a little. True once a new chunk is waiting for `poll`, or there is none."""
        self._waiting = self.poll(True)
        return bool(self._waiting) or self.exhausted

    def poll(self, room: bool) -> list[Batch]:
        if not room:
            return []
        if self._waiting:
            batches, self._waiting = self._waiting, []
            return batches
        if (chunk := next(self._chunks, None)) is None:
            return []
        lane = self._lane or self._begin(chunk.id)
        if self._is_done(chunk.id):
            self.counts["already"] += len(chunk.entries)
            return []
        self._handed_out.add(chunk.id)
        self.counts["new"] += len(chunk.entries)
        start, self._position = self._position, (self._position or 0) + 1
        entries = [replace(e, origin=replace(e.origin, partition=chunk.id)) for e in chunk.entries]
        return [Batch(lane, start, self._position, entries, chunk.size)]

    def stored(self, positions: Mapping[str, int]) -> None:
        """The rows are the record."""

    def refused(self, lane: str) -> None:
        raise StreamError(
            f"Another replay of these files is writing to {self._table.folder}. "
            "Nothing is lost or doubled: let it finish, or run this again afterwards."
        )

    def _begin(self, first_chunk: int) -> str:
        # Replays that start alike share a lane, so only one of them can commit. The position is
        # read before the stored ids, so that a commit between the two is noticed.
        lane = f"replay:{first_chunk}"
        self._table.refresh()
        self._position = self._table.position(lane)
        with naming_damage(self._table.folder):
            self._stored_before = _standing_chunks(self._table.rows())
        self._lane = lane
        return lane

    def _is_done(self, chunk: int) -> bool:
        place = self._stored_before.search_sorted(chunk)
        found = place < len(self._stored_before) and self._stored_before[place] == chunk
        return found or chunk in self._handed_out

    def _cut(self, records: Iterable[Record]) -> Iterator[_Chunk | None]:
        """Chunks, none spanning two files, and now and then `None` to let the loop commit."""
        chunk, source, opening = _Chunk(hashlib.sha256(self._salt)), None, b""
        try:
            for record in records:
                if chunk.entries and (chunk.is_full or record.source != source):
                    yield chunk
                    chunk = _Chunk(hashlib.sha256(self._salt))
                if record.source != source:
                    source, opening = record.source, hashlib.sha256(record.raw).digest()
                if entries := self._entries(record, opening):
                    chunk.add(entries, len(record.raw))
                self.counts["records"] += 1
                if self.counts["records"] % _RECORDS_PER_POLL == 0:
                    yield None
        except StreamError:  # What was read before the trouble is still stored.
            if chunk.entries:
                yield chunk
            raise
        if chunk.entries:
            yield chunk
        self.exhausted = True

    def _entries(self, record: Record, opening: bytes) -> list[Entry]:
        # Posts with no id are known by their place and content, under any file name. The
        # file's opening record keeps apart equal lines of different files.
        content = hashlib.sha256(opening + record.raw).hexdigest()[:20]
        entries = []
        for number, item in enumerate(record.parse()):
            key = f"file:{content}:{record.offset}:{number}"
            if (kept := self._selector.keep(item, key)) is None:
                self.counts["filtered"] += 1
            else:
                origin = Origin(record.source, 0, record.offset, number, key)
                pictures = local_pictures(kept, record, self._pictures_per_post)
                entries.append(Entry(kept, origin, pictures))
        return entries


def _standing_chunks(rows: pl.LazyFrame) -> pl.Series:
    """The stored chunks' ids, sorted, but for those with a post since scored in another way."""
    posts = rows.filter(pl.col("status").ne_missing(ERASED), kind="post")
    version = pl.struct(post_identity(posts), "edited_at").hash().alias("version")
    stored = posts.select(version, "partition", "processed_at", way=_WAY_OF_SCORING)
    repeated = stored.collect(engine="streaming").filter(pl.col("version").is_duplicated())
    last = pl.col("way").last()
    outdone = repeated.sort("processed_at").filter(
        last.over("version") != last.over("version", "partition")
    )
    ids = rows.select(pl.col("partition").drop_nulls().unique()).collect(engine="streaming")
    return ids.join(outdone, on="partition", how="anti").to_series().sort()
