"""Choosing how a file is copied, and putting the copy in its place."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from deadpan.delivery.annotate.text_files import copy_delimited, copy_json_lines
from deadpan.delivery.annotate.verdicts import ADDED, ByNumber, Score, free_names, judge
from deadpan.delivery.annotate.workbooks import copy_workbook
from deadpan.errors import StreamError
from deadpan.inputs.archives import Archives
from deadpan.inputs.archives.record import Record
from deadpan.inputs.formats.decoding import encoding_of
from deadpan.inputs.formats.limits import MIB
from deadpan.inputs.settings import InputSettings
from deadpan.replacing import replacing
from deadpan.store.schema import SCHEMA

_FAMILIES = (
    (".csv", ".tsv", ".tab", ".txt"),
    (".jsonl", ".ndjson", ".json"),
    (".parquet",),
    (".xlsx",),
    (".xlsm",),
)
_PACKED = (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04")
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Annotated:
    columns: list[str]
    tally: Counter[str]


def annotate_file(
    source: Path,
    to: Path,
    score: Score,
    inputs: InputSettings,
    image_root: Path | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Annotated:
    """`to` is written whole or not at all, so it may be `source` itself."""
    _check(source, to)
    # No verdict depends on a date, so one that is ambiguous is no reason to stop.
    inputs = inputs.model_copy(update={"date_order": inputs.date_order or "dmy"})
    archives, tally = Archives([source], inputs, image_root=image_root), Counter[str]()
    with source.open("rb") as file:
        head = file.read(MIB)
    records = _with_notes(archives, say)
    if (first := next(records, None)) is None:
        raise StreamError(f"{source} holds no posts.")
    verdicts, table = judge(chain([first], records), score, tally), first.table
    with replacing(to) as partial:
        if table and table.sheet:
            columns = copy_workbook(source, partial, verdicts)
        elif head.startswith(_PACKED):
            raise StreamError(f"{source} is compressed. Unpack it first.")
        else:
            by_number = ByNumber(verdicts)
            if head.startswith(b"PAR1"):
                columns = _copy_parquet(source, partial, by_number)
            elif table:
                columns = copy_delimited(source, partial, table, by_number)
            else:
                encoding = inputs.encoding or encoding_of(head)
                columns = copy_json_lines(source, partial, encoding, by_number)
            if by_number.next:
                raise StreamError(f"{source} has records that share a line. Give each its own.")
    return Annotated(columns, tally)


def _with_notes(archives: Archives, say: Callable[[str], None]) -> Iterator[Record]:
    """A column that was guessed wrongly should show before an hour of scoring, not after."""
    said = 0
    for record in chain(archives, [None]):
        for note in archives.notes[said:]:
            say(note)
        said = len(archives.notes)
        if record:
            yield record


def _check(source: Path, to: Path) -> None:
    if not source.is_file():
        raise StreamError(f"{source} {'is not a file' if source.exists() else 'does not exist'}.")
    family = next((each for each in _FAMILIES if source.suffix.lower() in each), None)
    if family is None:
        raise StreamError(
            f"{source} cannot be annotated. Unpack it, or save it as .csv, .tsv, .xlsx, .jsonl "
            "or .parquet."
        )
    if to.suffix.lower() not in family:
        raise StreamError(f"The copy keeps its file's format, so end {to} in {source.suffix}.")
    if to.is_dir():
        raise StreamError(f"{to} is a folder.")


def _copy_parquet(source: Path, to: Path, verdicts: ByNumber) -> list[str]:
    with pq.ParquetFile(source) as file:
        schema, done = file.schema_arrow, 0
        names = free_names(schema.names)
        for name, ours in zip(names, ADDED, strict=True):
            schema = schema.append(pa.field(name, SCHEMA.field(ours).type))
        with pq.ParquetWriter(to, schema, compression="zstd") as copy:
            for batch in file.iter_batches(_ROWS_AT_ONCE):
                found = (verdicts.take(done + row + 1) for row in range(len(batch)))
                rows = [each.cells if each else (None,) * len(ADDED) for each in found]
                added = map(list, zip(*rows, strict=True))
                copy.write_batch(pa.record_batch([*batch.columns, *added], schema=schema))
                done += len(batch)
    return names
