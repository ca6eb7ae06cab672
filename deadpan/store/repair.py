"""Making a damaged table whole, and having what it lost read again.

Each step can be repeated, and a run waits from the first until the last.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from deadpan.store import index
from deadpan.store.checking import READ_ERRORS, damaged_data, reading
from deadpan.store.creating import first_entry
from deadpan.store.damage import damaged_in_log, is_whole
from deadpan.store.files import Files, files_at
from deadpan.store.identity import FILE, FROM_FILE, ROW, file_ids
from deadpan.store.location import Where
from deadpan.store.log import CHECKPOINT, LAST_CHECKPOINT, DataFile, Entry, entry_name, versions
from deadpan.store.reader import UNFINISHED_REPAIR
from deadpan.store.rewriting import rewrite_rows, write_changed
from deadpan.store.schema import ERASED, KINDS
from deadpan.store.table import KAFKA_LANE, ResultTable, read_before

# Between the times in one commit's rows, and between two writers' clocks.
_SLACK = timedelta(minutes=1)
_LONG_AGO = datetime(1970, 1, 2, tzinfo=UTC)
_TIME, _CHUNK = pl.col("processed_at"), pl.col("partition")
_RECORD = pl.struct("source", _CHUNK.abs(), "offset", "item", "key", "edited_at").hash()


class Loss(BaseModel, frozen=True):
    """What one damaged file held. Of a log entry, neither the kind nor the count is known."""

    name: str
    since: datetime
    until: datetime
    kind: str | None = None
    rows: int | None = None
    lowest_offset: int = 0


class Repair(BaseModel):
    damaged: set[str] = set()
    losses: list[Loss] = []
    found_again: int = 0
    """Rows that the table had lost, and that whole files in its folder still held."""

    def note(self, files: Files, damaged: list[str], losses: list[Loss]) -> None:
        """Once a file is mended, only this tells an interrupted repair what is still to do."""
        self.damaged.update(damaged)
        self.losses = list({loss.name: loss for loss in [*losses, *self.losses]}.values())
        files.write(UNFINISHED_REPAIR, self.model_dump_json().encode())


class _UnderRepair(ResultTable):
    waits_for_repair = False


def repair(folder: Where) -> Repair:
    files = files_at(folder)
    done = Repair.model_validate_json(files.read(UNFINISHED_REPAIR) or "{}")
    if in_log := damaged_in_log(files):
        _mend_log(files, in_log, done)
    table = _UnderRepair(folder)
    with reading(folder):
        lost = [file.path for file in damaged_data(table)]
        if not (lost or done.damaged):
            return done
        done.note(files, lost, _losses_in(table, lost))
        table.transact(lambda: Entry("FSCK", removed=lost))
        found = [file for kind in KINDS for file in _found_again(table, kind)]
        table.transact(lambda: Entry("FSCK", added=found))
        done.found_again = table.scan(found).select(pl.len()).collect().item()
        table.transact(lambda: Entry("FSCK", positions=_to_read_again(table, done.losses)))
        _reopen_chunks(table, [loss for loss in done.losses if loss.kind])
        table.delta.create_checkpoint()
    files.discard(f"{index.FOLDER}/{name}" for name in files.children(index.FOLDER))
    files.delete(UNFINISHED_REPAIR)
    return done


def _mend_log(files: Files, damaged: list[str], done: Repair) -> None:
    """Drop damaged checkpoints, and put commits of nothing in the place of damaged entries."""
    bad = [int(Path(name).stem) for name in damaged if not name.endswith(CHECKPOINT)]
    whole = (v for v in versions(files, CHECKPOINT) if entry_name(v, CHECKPOINT) not in damaged)
    covered = max(whole, default=0)

    def time_of(others: range, otherwise: datetime) -> datetime:
        entries = (Entry.read(files, version) for version in others if version not in bad)
        return next((entry.at for entry in entries if entry and entry.at > _LONG_AGO), otherwise)

    losses = [
        Loss(
            name=entry_name(version),
            since=time_of(range(version - 1, max(covered, min(bad) - 1) - 1, -1), _LONG_AGO),
            until=time_of(range(version + 1, max(bad) + 2), datetime.now(UTC)),
        )
        for version in bad
        if version > covered
    ]
    done.note(files, damaged, losses)
    if checkpoints := [name for name in damaged if name.endswith(CHECKPOINT)]:
        files.discard([LAST_CHECKPOINT, *checkpoints])
    for version in bad:
        is_first = not (version and (covered or files.stamp(entry_name(version - 1))))
        nothing = Entry("UPDATE", at=_LONG_AGO).encode()
        files.write(entry_name(version), first_entry() if is_first else nothing)


def _losses_in(table: ResultTable, paths: list[str]) -> list[Loss]:
    return [
        Loss(
            name=file["path"],
            since=file["min.processed_at"],
            until=file["max.processed_at"],
            kind=file["partition.kind"],
            rows=file["num_records"],
            lowest_offset=file["min.offset"] or 0,
        )
        for file in table.file_statistics().to_pylist()
        if file["path"] in paths
    ]


def _found_again(table: ResultTable, kind: str) -> list[DataFile]:
    """New files, with the latest row of each record that only unlisted files hold."""
    while True:
        unlisted = [file for file in table.unlisted_files(kind) if is_whole(table.files, file.name)]
        try:
            return [*_rows_only_in(unlisted, table, kind)]
        except READ_ERRORS:  # A run removes the file of a commit that the repair has refused.
            if all(table.files.stamp(file.name) for file in unlisted):
                raise


def _rows_only_in(unlisted: list[DataFile], table: ResultTable, kind: str) -> Iterator[DataFile]:
    listed = table.scan(table.data_files(kind)).select(record=_RECORD)
    progress = pl.col("status").eq_missing(ERASED) * 2 + pl.col("explanation").is_not_null()
    rows = table.scan(unlisted).select(FILE, ROW, _TIME, record=_RECORD, progress=progress)
    rows = rows.join(listed, on="record", how="anti").sort(_TIME, "progress", "file")
    wanted = dict(rows.unique("record", keep="last").group_by("file").agg("row").collect().rows())
    for file, id in zip(unlisted, file_ids(unlisted), strict=True):
        if id in wanted:
            yield from _copied(table, file, pl.Series(wanted[id], dtype=pl.UInt64))


def _copied(table: ResultTable, file: DataFile, wanted: pl.Series) -> Iterator[DataFile]:
    is_wanted = ROW.is_in(wanted.implode())
    return write_changed(table, [file], lambda rows: _reopened(rows.filter(is_wanted), FROM_FILE))


def _to_read_again(table: ResultTable, losses: list[Loss]) -> dict[str, int]:
    """Positions from which Kafka's partitions give the lost records, and up to which rows exist."""
    since = min((loss.since for loss in losses), default=_LONG_AGO)
    offset, is_earlier = pl.col("offset"), _TIME.lt(since - _SLACK)
    from_kafka = table.rows().filter(~FROM_FILE, offset.is_not_null())
    ends = from_kafka.group_by("source", "partition").agg(
        last=offset.max(), before=offset.filter(is_earlier).max()
    )
    reached, lanes = ends.collect(), _kafka_lanes(table.files) if losses else []
    positions = {read_before(topic, number): last + 1 for topic, number, last, _ in reached.rows()}
    for lane in lanes:
        number = lane.rpartition(":")[2]
        offsets = reached.filter(partition=int(number))["before"].drop_nulls().to_list()
        # Rows name their topic and lanes its id, so all topics go back as far as any must.
        alike = sum(other.endswith(f":{number}") for other in lanes)
        start = min(offsets) if len(offsets) >= alike else 0
        start = max(start, min(loss.lowest_offset for loss in losses))
        positions[lane] = min(start, table.position(lane) or 0)
    return positions


def _kafka_lanes(files: Files) -> list[str]:
    """delta-rs cannot list them."""
    lanes, covered = set[str](), max(versions(files, CHECKPOINT), default=-1)
    if checkpoint := files.read(entry_name(covered, CHECKPOINT)):
        lanes.update(pl.read_parquet(checkpoint, columns=["txn"]).unnest("txn")["appId"])
    for version in versions(files, ".json"):
        if version > covered and (entry := Entry.read(files, version)):
            lanes.update(entry.positions)
    return [lane for lane in lanes if lane and lane.startswith(KAFKA_LANE)]


def _reopen_chunks(table: ResultTable, losses: list[Loss]) -> None:
    around = (_TIME.is_between(loss.since - _SLACK, loss.until + _SLACK) for loss in losses)
    is_doubtful = FROM_FILE & (_CHUNK > 0) & pl.any_horizontal(False, *around)
    for kind in KINDS:
        rewrite_rows(table, kind, is_doubtful, lambda rows: _reopened(rows, is_doubtful))


def _reopened(rows: pl.DataFrame, which: pl.Expr) -> pl.DataFrame:
    """A replay skips a chunk that has any row. So those that may have lost some lose their id."""
    return rows.with_columns(pl.when(which).then(-_CHUNK.abs()).otherwise(_CHUNK))
