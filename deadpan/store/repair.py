"""Making a damaged table whole, and having what it lost read again."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl
from pydantic import TypeAdapter

from deadpan.errors import StreamError
from deadpan.store import index
from deadpan.store.checking import damaged_data, reading
from deadpan.store.creating import first_entry
from deadpan.store.damage import damaged_in_log
from deadpan.store.files import STATE_FOLDER, Files, files_at
from deadpan.store.identity import FROM_FILE
from deadpan.store.location import Where
from deadpan.store.log import LAST_CHECKPOINT, LOG_FOLDER, DataFile, Entry, entry_name
from deadpan.store.rewriting import rewrite_rows
from deadpan.store.table import READ_BEFORE, ResultTable

# Between the times in one commit's rows, and between two writers' clocks.
_SLACK = timedelta(minutes=1)
_LONG_AGO = datetime(1970, 1, 2, tzinfo=UTC)
_UNFINISHED = f"{STATE_FOLDER}/repairing.json"
_CHECKPOINT = ".checkpoint.parquet"


@dataclass(frozen=True)
class Loss:
    """What one damaged file held. Of a log entry, neither the kind nor the count is known."""

    name: str
    since: datetime
    until: datetime
    kind: str | None = None
    rows: int | None = None
    lowest_offset: int = 0


@dataclass(frozen=True)
class Repair:
    damaged: list[str]
    losses: list[Loss]


_LOSSES = TypeAdapter(list[Loss])


def repair(folder: Where) -> Repair:
    """A run may be up meanwhile: it waits, and then goes on from the table."""
    files = files_at(folder)
    in_log = damaged_in_log(files)
    losses = _LOSSES.validate_json(files.read(_UNFINISHED) or b"[]")
    if in_log:
        losses = _noted(files, losses + _losses_in_log(files, in_log))
        _mend_log(files, in_log)
    table = ResultTable(folder)
    with reading(folder):
        lost = damaged_data(table)
        if not (in_log or lost or losses):
            return Repair([], [])
        losses = _noted(files, losses + _losses_in(table, [file.path for file in lost]))
        starts = _earlier_starts(table, losses, {file.name for file in lost})
        table.transact(lambda: _without(table, lost, starts))
        _reopen_chunks(table, [loss for loss in losses if loss.kind])
        table.refresh()
        table.delta.create_checkpoint()
    files.discard(f"{index.FOLDER}/{name}" for name in files.children(index.FOLDER))
    files.delete(_UNFINISHED)
    return Repair(sorted({*in_log, *(loss.name for loss in losses)}), losses)


def _noted(files: Files, losses: list[Loss]) -> list[Loss]:
    """Once a file is mended, only this tells an interrupted repair what is still to be done."""
    losses = list({loss.name: loss for loss in losses}.values())
    files.write(_UNFINISHED, _LOSSES.dump_json(losses))
    return losses


def _losses_in_log(files: Files, damaged: list[str]) -> list[Loss]:
    stored = {f"{LOG_FOLDER}/{name}" for name in files.children(LOG_FOLDER)}
    checkpoints = {name for name in stored if name.endswith(_CHECKPOINT)}
    covered = max(map(_version, checkpoints.difference(damaged)), default=0)
    if checkpoints and not covered and entry_name(0) not in stored:
        raise StreamError(
            f"{files.uri(max(checkpoints))} is damaged, and nothing else lists the table's files. "
            "Put it back from a backup, or replay the sources into a new folder."
        )

    def time_of(versions: range, otherwise: datetime) -> datetime:
        whole = (Entry.read(files, v) for v in versions if entry_name(v) not in damaged)
        return next((entry.at for entry in whole if entry and entry.at > _LONG_AGO), otherwise)

    return [
        Loss(
            name,
            since=time_of(range(version - 1, covered - 1, -1), _LONG_AGO),
            until=time_of(range(version + 1, version + len(damaged) + 1), datetime.now(UTC)),
        )
        for name in damaged
        if name not in checkpoints and (version := _version(name)) > covered
    ]


def _mend_log(files: Files, damaged: list[str]) -> None:
    """Drop damaged checkpoints, and put commits of nothing in the place of damaged entries."""
    for name in damaged:
        if name.endswith(_CHECKPOINT):
            files.discard([LAST_CHECKPOINT, name])
        else:
            nothing = Entry(_LONG_AGO, is_append=False)
            files.write(name, nothing.encode() if _version(name) else first_entry())


def _version(name: str) -> int:
    return int(name.removeprefix(f"{LOG_FOLDER}/")[:20])


def _losses_in(table: ResultTable, paths: list[str]) -> list[Loss]:
    if not paths:
        return []
    known = pl.DataFrame(table.file_statistics()).filter(pl.col("path").is_in(paths))
    times = ["min.processed_at", "max.processed_at"]
    lowest = pl.col("min.offset").fill_null(0)
    rows = known.select("path", *times, "partition.kind", "num_records", lowest).rows()
    return [Loss(*row) for row in rows]


def _earlier_starts(table: ResultTable, losses: list[Loss], lost: set[str]) -> dict[str, int]:
    """Positions from which Kafka's partitions give the lost records again."""
    lanes = _kafka_lanes(table.files) if losses else []
    if not lanes:
        return {}
    whole = table.files.scan([file.name for file in table.data_files() if file.name not in lost])
    before = whole.filter(
        ~FROM_FILE, pl.col("processed_at") < min(x.since for x in losses) - _SLACK
    )
    reached = before.group_by("source", "partition").agg(pl.max("offset")).drop_nulls().collect()
    starts = {}
    for lane in lanes:
        number = lane.rpartition(":")[2]
        offsets = reached.filter(partition=int(number))["offset"].to_list()
        # Rows name their topic and lanes its id, so all topics go back as far as any must.
        alike = sum(other.endswith(f":{number}") for other in lanes)
        start = min(offsets) if len(offsets) >= alike else 0
        starts[lane] = max(start, min(loss.lowest_offset for loss in losses))
    return starts


def _without(table: ResultTable, lost: list[DataFile], starts: dict[str, int]) -> Entry:
    positions: dict[str, int] = {}
    for lane, start in starts.items():
        if start < (now := table.position(lane) or 0):
            read_before = max(now, table.position(lane + READ_BEFORE) or 0)
            positions |= {lane: start, lane + READ_BEFORE: read_before}
    removed = [file.path for file in lost]
    return Entry(datetime.now(UTC), [], removed, positions, is_append=False, alters_table=True)


def _kafka_lanes(files: Files) -> list[str]:
    lanes: set[str] = set()
    for name in sorted(files.children(LOG_FOLDER), reverse=True):
        if name.endswith(_CHECKPOINT):
            stored = pl.read_parquet(files.read(f"{LOG_FOLDER}/{name}") or b"", columns=["txn"])
            lanes.update(stored["txn"].struct.field("appId").drop_nulls())
            break
        if name[20:] == ".json" and (entry := Entry.read(files, _version(name))):
            lanes.update(entry.positions)
    return [lane for lane in lanes if lane.startswith("kafka:") and not lane.endswith(READ_BEFORE)]


def _reopen_chunks(table: ResultTable, losses: list[Loss]) -> None:
    """A replay skips a chunk that has any row. So those that may have lost some lose their id."""
    time, chunk = pl.col("processed_at"), pl.col("partition")
    around = (time.is_between(loss.since - _SLACK, loss.until + _SLACK) for loss in losses)
    is_doubtful = FROM_FILE & (chunk > 0) & pl.any_horizontal(False, *around)
    reopened = pl.when(is_doubtful).then(-chunk).otherwise(chunk)
    for kind in ("post", "delete", "rejected"):
        rewrite_rows(table, kind, is_doubtful, lambda rows: rows.with_columns(reopened))
