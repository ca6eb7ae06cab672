"""The rows of xlsx workbooks and Parquet files. Their libraries load only when one is met."""

import warnings
from collections.abc import Iterator
from itertools import chain, starmap
from typing import IO, Any

from deadpan.inputs.archives.chunks import Damaged
from deadpan.inputs.archives.record import Found
from deadpan.inputs.archives.tables import Row, table_records
from deadpan.inputs.formats import Context
from deadpan.inputs.formats.decoding import dump_json

# Columns that only a platform's own objects have, when someone has saved those as Parquet.
_OBJECT_COLUMNS = {"user", "account", "record", "commit", "legacy", "entities", "data", "post"}


def sheets(file: IO[bytes]) -> Iterator[tuple[str, Iterator[Row]]]:
    """The name and rows of each visible sheet."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    except Exception as error:  # openpyxl lets through whatever its parts raise.
        raise Damaged(f"it is a damaged workbook ({error})") from None
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            yield sheet.title, _sheet_rows(sheet)


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Exporters often declare a sheet of one cell.
    try:
        for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
            yield Row(number, [unescape(cell) if isinstance(cell, str) else cell for cell in cells])
    except Exception as error:
        raise Damaged(f"it is a damaged workbook ({error})") from None


def parquet_records(file: IO[bytes], source: str, context: Context) -> Iterator[Found]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        schema = parquet.schema_arrow
        rows = (
            row
            for batch in parquet.iter_batches(256, use_threads=False)
            for row in zip(*map(_values, batch.columns), strict=True)
        )
        if any(pa.types.is_struct(c.type) and c.name in _OBJECT_COLUMNS for c in schema):
            for number, cells in enumerate(rows, 1):
                record = zip(schema.names, cells, strict=True)
                yield Found(number, dump_json({key: v for key, v in record if v is not None}))
        else:
            table = starmap(Row, enumerate(chain([schema.names], rows)))
            yield from table_records(table, source, context)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Damaged(f"it is damaged Parquet ({error})") from None


def _values(column: Any) -> list[Any]:
    import pyarrow as pa

    if pa.types.is_timestamp(column.type):
        # pandas writes nanoseconds, which Python lacks. Without its zone, a time is in UTC.
        column = column.cast(pa.timestamp("us"), safe=False)
    return column.to_pylist()
