"""Flagged posts that were stored without their explanation, and giving it to them later."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from deadpan.errors import StoreUnavailable
from deadpan.store.location import Where
from deadpan.store.log import MOST_FOLLOWED, DataFile, Entry
from deadpan.store.parquet import opened, write_file
from deadpan.store.rewriting import turn_to_rewrite
from deadpan.store.schema import EXPLANATION_PENDING, FILE_SCHEMA, Row
from deadpan.store.table import ResultTable, brief

_SMALL_FILE_ROWS = 1000
_BATCH_ROWS = 20_000
_GIVEN = ("text", "image_text", "target", "reply_to_text")
_FILLED = ("explanation", "status")
_IS_PENDING = pl.col("status") == EXPLANATION_PENDING
# Upkeep may remove a file between our reading the log and our opening it.
_READ_ERRORS = (OSError, pl.exceptions.PolarsError)

_Answers = Mapping[tuple[str, datetime], Row]


@dataclass(frozen=True)
class _Waiting:
    """The pending rows of one file."""

    file: DataFile
    count: int
    oldest: datetime
    newest: datetime


class PendingExplanations:
    """Reads every file's `status` once, and then only new files'. Not thread-safe."""

    def __init__(self, results: Where) -> None:
        self.count = 0
        """How many posts were pending at the last `next`."""
        self._table = ResultTable(results)
        self._version: int | None = None
        self._waiting: dict[str, _Waiting] = {}
        self._surveyed: set[str] = set()
        self._answered: tuple[object, list[Row]] = (None, [])

    def next(self, limit: int) -> list[Row]:
        """The oldest pending posts: `key`, `day`, `processed_at`, `text` and `image_text`."""
        try:
            self._catch_up()
            sources = self._sources(limit)
            if self._answered[0] != (limit, sources):
                self._answered = ((limit, sources), self._read(sources, limit))
        except _READ_ERRORS as error:
            raise self._unavailable(error) from None
        self.count = sum(waiting.count for waiting in self._waiting.values())
        return [dict(row) for row in self._answered[1]]

    def fill(self, rows: Sequence[Row], columns: Sequence[Row]) -> None:
        """Give each row from `next` its `explanation` and `status`, in one commit.

        A row that was filled, erased or forgotten meanwhile is left as it is. So after
        `StoreUnavailable` the call can be repeated.
        """
        answers = {
            (row["key"], row["processed_at"]): values
            for row, values in zip(rows, columns, strict=True)
        }
        if not answers:
            return
        table, entry = self._table, None
        table.upgrade()
        try:
            with turn_to_rewrite(table, insist=False):
                for _ in table.races():
                    self._catch_up()
                    # Only the files that it replaces can have changed under a rewrite.
                    if not (
                        entry
                        and self._waiting.keys() >= set(entry.removed)
                        and table.can_offer_again(entry)
                    ):
                        table.discard(entry)
                        entry = Entry(datetime.now(UTC), is_append=False)
                        self._prepare(entry, answers)
                    offered, entry = entry, None
                    if not offered.removed or table.try_commit(offered):
                        return
                    entry = offered
        except _READ_ERRORS as error:
            raise self._unavailable(error) from None
        finally:
            table.discard(entry)

    def _catch_up(self) -> None:
        """Afterwards `_waiting` describes exactly the table's version."""
        table = self._table
        table.refresh()
        while self._version != table.version:
            if (changes := self._changes()) is None:
                live = table.data_files()
                gone = self._surveyed - {file.path for file in live}
                self._apply(live, gone, table.delta.version())
                table.refresh()  # delta-rs may have read further than this handle.
            else:
                self._apply(*changes, table.version)

    def _apply(self, added: Sequence[DataFile], removed: set[str], version: int) -> None:
        found = self._survey([file for file in added if file.path not in self._surveyed])
        kept = {path: each for path, each in self._waiting.items() if path not in removed}
        self._waiting, self._version = kept | found, version
        self._surveyed -= removed
        self._surveyed.update(file.path for file in added)

    def _changes(self) -> tuple[list[DataFile], set[str]] | None:
        """The files added and removed since the last look, if the log can tell cheaply."""
        if self._version is None or not 0 < self._table.version - self._version <= MOST_FOLLOWED:
            return None
        added: dict[str, DataFile] = {}
        removed: set[str] = set()
        for version in range(self._version + 1, self._table.version + 1):
            if (entry := Entry.read(self._table.files, version)) is None:
                return None
            removed.update(entry.removed)
            added |= {file.path: file for file in entry.added}
        return [file for path, file in added.items() if path not in removed], removed

    def _survey(self, added: Sequence[DataFile]) -> dict[str, _Waiting]:
        # The last part of a name is unique, and polars may spell the rest in its own way.
        posts = {file.name.rpartition("/")[2]: file for file in added if file.kind == "post"}
        if not posts:
            return {}
        time = pl.col("processed_at")
        found = (
            self._table.files.scan([f.name for f in posts.values()], include_file_paths="file")
            .filter(_IS_PENDING)
            .group_by("file")
            .agg(pl.len(), oldest=time.min(), newest=time.max())
            .collect(engine="streaming")
        )
        waiting = (_Waiting(posts[uri.rpartition("/")[2]], *rest) for uri, *rest in found.rows())
        return {each.file.path: each for each in waiting}

    def _sources(self, limit: int) -> list[DataFile]:
        """The files that may hold one of the `limit` oldest rows."""
        chosen: list[DataFile] = []
        count, enough_by = 0, datetime.min.replace(tzinfo=UTC)
        for waiting in sorted(self._waiting.values(), key=lambda waiting: waiting.oldest):
            if count < limit:
                count, enough_by = count + waiting.count, max(enough_by, waiting.newest)
            elif waiting.oldest > enough_by:
                break
            chosen.append(waiting.file)
        return chosen

    def _read(self, sources: Sequence[DataFile], limit: int) -> list[Row]:
        if not sources:
            return []
        parts = [
            self._table.files.scan([file.name])
            .filter(_IS_PENDING)
            .select("key", pl.lit(file.day).alias("day"), "processed_at", *_GIVEN)
            for file in sources
        ]
        oldest = pl.concat(parts).sort("processed_at", "key").head(limit)
        return oldest.collect(engine="streaming").to_dicts()

    def _prepare(self, entry: Entry, answers: _Answers) -> None:
        for waiting in self._waiting.values():
            if any(waiting.oldest <= time <= waiting.newest for _, time in answers):
                self._rewrite(entry, waiting.file, answers)

    def _rewrite(self, entry: Entry, source: DataFile, answers: _Answers) -> None:
        """A large file sheds its other pending rows, so that it is not rewritten for each."""
        files = self._table.files
        shed: list[pa.Table] = []
        with opened(files, source.name) as file:
            ids = file.read(["key", "processed_at", "status"], use_threads=False)
            if not _answered_rows(ids.cast(_schema_of(ids)), answers):
                return
            is_large = file.metadata.num_rows > _SMALL_FILE_ROWS

            def staying() -> Iterator[pa.Table]:
                for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                    rows = pa.Table.from_batches([batch])
                    both = [FILE_SCHEMA.empty_table(), rows.cast(_schema_of(rows))]
                    rows = pa.concat_tables(both, promote_options="default")
                    rows = _filled(rows.cast(FILE_SCHEMA), answers)
                    if is_large:
                        shed.append(rows.filter(_pending(rows)))
                        rows = rows.filter(pc.invert(_pending(rows)))
                    yield rows

            entry.added += write_file(files, source.kind, source.day, staying())
        if shed:
            rest = pa.concat_tables(shed).sort_by("processed_at")
            for start in range(0, len(rest), _SMALL_FILE_ROWS):
                part = rest.slice(start, _SMALL_FILE_ROWS)
                entry.added += write_file(files, source.kind, source.day, [part])
        entry.removed.append(source.path)

    def _unavailable(self, error: Exception) -> StoreUnavailable:
        return StoreUnavailable(f"Cannot read the results in {self._table.folder}: {brief(error)}")


def _schema_of(rows: pa.Table) -> pa.Schema:
    return pa.schema([FILE_SCHEMA.field(name) for name in rows.column_names])


def _pending(rows: pa.Table) -> pa.ChunkedArray:
    return pc.fill_null(pc.equal(rows["status"], EXPLANATION_PENDING), False)


def _answered_rows(rows: pa.Table, answers: _Answers) -> dict[int, Row]:
    keys = pa.array([key for key, _ in answers], pa.string())
    places = pc.indices_nonzero(pc.and_(_pending(rows), pc.is_in(rows["key"], keys))).to_pylist()
    ids = ((at, (rows["key"][at].as_py(), rows["processed_at"][at].as_py())) for at in places)
    return {at: answers[row] for at, row in ids if row in answers}


def _filled(rows: pa.Table, answers: _Answers) -> pa.Table:
    if answered := _answered_rows(rows, answers):
        for name in _FILLED:
            values = rows[name].to_pylist()
            for at, answer in answered.items():
                values[at] = answer.get(name)
            column = pa.array(values, pa.string())
            rows = rows.set_column(FILE_SCHEMA.get_field_index(name), name, column)
    return rows
