"""One of the table's Parquet files, and the statistics that the log keeps of it."""

import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from deadpan.store.files import Files
from deadpan.store.log import DataFile
from deadpan.store.schema import FILE_SCHEMA

# Statistics go into the log, where text would outlive its post's deletion.
STATISTICS = ["partition", "offset", "created_at", "processed_at", "score"]
_BATCH_ROWS = 10_000

_UUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
OUR_FILE = re.compile(
    rf"kind=\w+/day=(?P<day>\d+-\d+-\d+)/({_UUID}|part-\d+-{_UUID}-c\d+(\.zstd|\.snappy)?)\.parquet"
    r"(\.[0-9a-f]{32}\.tmp|#\d+)?"
)
"""As we and delta-rs name data files, whole or half written. Any other file is the user's."""


@contextmanager
def opened(files: Files, name: str) -> Iterator[pq.ParquetFile]:
    """Read it with `use_threads=False`.

    An Arrow thread that still holds Python's bytes at exit aborts the process (apache/arrow#34314).
    """
    with (
        files.open(name) as content,
        pq.ParquetFile(content, pre_buffer=False, page_checksum_verification=True) as file,
    ):
        yield file


def batches(files: Files, name: str) -> Iterator[pa.RecordBatch]:
    with opened(files, name) as file:
        yield from file.iter_batches(_BATCH_ROWS, use_threads=False)


def write_file(
    files: Files, kind: str, day: date, parts: Iterable[pa.Table], schema: pa.Schema = FILE_SCHEMA
) -> list[DataFile]:
    """One file that is not committed yet, or none if there are no rows."""
    buffer, measured = pa.BufferOutputStream(), []
    with pq.ParquetWriter(buffer, schema, compression="zstd", write_page_checksum=True) as writer:
        for part in filter(len, parts):
            writer.write_table(part.cast(schema))
            measured.append(part.select(STATISTICS))
    if not measured:
        return []
    name, content = f"kind={kind}/day={day}/{uuid.uuid4()}.parquet", buffer.getvalue().to_pybytes()
    files.write(name, content)
    return [DataFile(name, kind, day, len(content), _statistics(pa.concat_tables(measured)))]


def _statistics(table: pa.Table) -> str:
    bounds = {name: pc.min_max(table[name]).as_py() for name in STATISTICS}
    known = {name: both for name, both in bounds.items() if both["min"] is not None}
    statistics = {
        "numRecords": len(table),
        "minValues": {name: both["min"] for name, both in known.items()},
        "maxValues": {name: both["max"] for name, both in known.items()},
        "nullCount": {name: table[name].null_count for name in STATISTICS},
    }
    return orjson.dumps(statistics, option=orjson.OPT_UTC_Z).decode()
