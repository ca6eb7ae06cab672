"""Archives as a pipeline source, in chunks that are recognised by their content.

A chunk's id is stored in its rows' `partition` column, so the rows themselves say what is done:
there is no list of finished chunks to keep, and none that can disagree with the table.
"""

from collections.abc import Iterator, Mapping

import polars as pl

from deadpan.errors import StreamError
from deadpan.store.checking import naming_damage
from deadpan.store.identity import post_identity
from deadpan.store.schema import ERASED, Origin
from deadpan.store.table import ResultTable
from deadpan.streaming.chunks import Chunk, Progress
from deadpan.streaming.pipeline import Batch, Entry

_WAY_OF_SCORING = pl.struct(
    "model",
    "threshold",
    pl.col("status").eq_missing("explanation_skipped"),
    pl.col("image_status").eq_missing("skipped"),
    pl.col("image_text").is_null(),
).hash()


class ReplaySource:
    def __init__(self, chunks: Iterator[Chunk], table: ResultTable) -> None:
        self._chunks, self._table = chunks, table
        self._lane: str | None = None
        self._position: int | None = None
        self._stored_ids = pl.Series(dtype=pl.Int64)
        self._handed_out: set[int] = set()
        self._waiting: list[Batch] = []
        self.exhausted = False
        self.progress = Progress()
        self.new = 0
        """How many items it has handed out."""

    @property
    def stored_before(self) -> int:
        return max(0, self.progress.wanted - self.new)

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
            self.exhausted = True
            return []
        self.progress = chunk.progress
        if not chunk.pieces:
            return []
        lane = self._lane or self._begin(chunk.id)
        if self._is_done(chunk.id):
            return []
        self._handed_out.add(chunk.id)
        self.new += len(chunk.pieces)
        start, self._position = self._position, (self._position or 0) + 1
        entries = [
            Entry(item, Origin(chunk.source, chunk.id, offset, number, key), pictures)
            for item, offset, number, key, pictures in chunk.pieces
        ]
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
            self._stored_ids = _standing_chunks(self._table.rows())
        self._lane = lane
        return lane

    def _is_done(self, chunk: int) -> bool:
        place = self._stored_ids.search_sorted(chunk)
        found = place < len(self._stored_ids) and self._stored_ids[place] == chunk
        return found or chunk in self._handed_out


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
