"""Workbooks, Parquet, Avro and Bluesky's repositories. Each library loads when it is needed."""

import bz2
import io
import lzma
import warnings
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, count, islice, starmap
from typing import IO, Any, cast

import orjson

from deadpan.inputs.archives.record import Found, NoPosts, Row, Table
from deadpan.inputs.archives.streams import Stream, zstd
from deadpan.inputs.archives.tables import table_records
from deadpan.inputs.formats.bluesky import POSTS
from deadpan.inputs.formats.decoding import Unreadable, dump_json
from deadpan.inputs.formats.limits import MAX_HELD_BYTES, MAX_RECORD_BYTES, MIB
from deadpan.inputs.formats.reading import Context
from deadpan.inputs.registry import FRAME_BYTES, FRAMED_JSON, Registry

# Columns that only a platform's own objects have, when someone has saved those as Parquet.
_OBJECT_COLUMNS = {"user", "account", "record", "commit", "legacy", "entities", "data", "post"}


def workbook_records(
    file: IO[bytes], stream: Stream, source: str, context: Context
) -> Iterator[Found]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    except Exception as error:  # openpyxl lets through whatever its parts raise.
        return stream.fail(f"it is a damaged workbook ({error})")
    refusals, visible = {}, [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    has_posts = False
    for sheet in visible:
        rows, table = _sheet_rows(sheet, stream), Table(sheet=sheet.title)
        try:
            for found in table_records(rows, table, f"{source} (sheet {sheet.title})", context):
                has_posts = True
                yield found
        except NoPosts as refusal:
            refusals[sheet.title] = refusal
    for name, first_refusal in refusals.items():
        if not has_posts:
            raise first_refusal
        context.note(f"the sheet {name} has no text column, and was passed over.")


def _sheet_rows(sheet: Any, stream: Stream) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Exporters often declare a sheet of one cell.
    try:
        for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
            yield Row(number, [unescape(cell) if isinstance(cell, str) else cell for cell in cells])
    except Exception as error:
        stream.fail(f"it is a damaged workbook ({error})")


def parquet_records(
    file: IO[bytes], stream: Stream, source: str, context: Context
) -> Iterator[Found]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def values(column: Any) -> Any:
        if pa.types.is_timestamp(column.type):  # pandas writes nanoseconds, which Python lacks.
            column = column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
        return column.to_pylist()

    def rows() -> Iterator[Any]:
        try:
            parquet = pq.ParquetFile(file, buffer_size=MIB, pre_buffer=False)
            yield parquet.schema_arrow
            for batch in parquet.iter_batches(256, use_threads=False):
                yield from zip(*map(values, batch.columns), strict=True)
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            stream.fail(f"it is damaged Parquet ({error})")

    schema = next(body := rows(), pa.schema([]))
    if any(pa.types.is_struct(c.type) and c.name in _OBJECT_COLUMNS for c in schema):
        for number, cells in enumerate(body, 1):
            record = zip(schema.names, cells, strict=True)
            yield Found(number, dump_json({key: v for key, v in record if v is not None}))
    else:
        table = starmap(Row, enumerate(chain([schema.names], body)))
        yield from table_records(table, Table(), source, context)


def avro_records(stream: Stream) -> Iterator[Found]:
    """fastavro's own reader would unpack a block of any size."""
    from fastavro import parse_schema, read, schemaless_reader

    numbers = count(1)
    try:
        header: Any = schemaless_reader(stream, read.HEADER_SCHEMA)
        schema = parse_schema(orjson.loads(header["meta"]["avro.schema"]))
        unpack = _AVRO_CODECS[header["meta"].get("avro.codec", b"null")]
        while stream.head(1):
            values, size = (cast(int, schemaless_reader(stream, "long")) for _ in range(2))
            fits = 0 <= size <= MAX_HELD_BYTES
            data = unpack(stream.read(size), MAX_HELD_BYTES + 1) if fits else None
            if data is None or max(len(data), values) > MAX_HELD_BYTES:
                return stream.fail(f"a block is past the limit of {MAX_HELD_BYTES // MIB} MiB")
            if stream.read(16) != header["sync"]:
                raise ValueError("a block is cut short")
            block = io.BytesIO(data)
            for number in islice(numbers, values):
                yield Found(number, dump_json(schemaless_reader(block, schema)))
    except Exception as error:  # Each codec and type has its own.
        stream.fail(f"it is damaged Avro, or has an unknown codec ({error})")


def _from_snappy(block: bytes, limit: int) -> bytes | None:
    from cramjam import snappy

    packed = block[:-4]  # Without its checksum.
    fits = snappy.decompress_raw_len(packed) < limit
    return bytes(snappy.decompress_raw(packed)) if fits else None


_AVRO_CODECS: dict[bytes, Callable[[bytes, int], bytes | None]] = {
    b"null": lambda block, limit: block,
    b"deflate": lambda block, limit: zlib.decompressobj(-15).decompress(block, limit),
    b"bzip2": lambda block, limit: bz2.BZ2Decompressor().decompress(block, limit),
    b"xz": lambda block, limit: lzma.LZMADecompressor().decompress(block, limit),
    b"zstandard": lambda block, limit: zstd.ZstdDecompressor().decompress(block, limit),
    b"snappy": _from_snappy,
}


def framed_records(stream: Stream, registry: Registry) -> Iterator[Found]:
    """A Schema Registry's values, one after another, as a console consumer saves them."""
    for number in count(1):
        while stream.head(1).isspace():
            stream.read(1)
        if not stream.head(1):
            return
        if FRAMED_JSON.match(stream.head(100)):
            # JSON has no NUL, so one begins the next value.
            sizes = (4096, MIB, MAX_RECORD_BYTES)
            ends = (stream.head(size).find(0, FRAME_BYTES) for size in sizes)
            end = next((end for end in ends if end > 0), MAX_RECORD_BYTES)
            yield Found(number, stream.read(end)[FRAME_BYTES:].strip())
            continue
        try:
            yield Found(number, dump_json(registry.read_avro(stream)))
        except Unreadable as error:  # Nothing says where the next value begins.
            return stream.fail(str(error))


def repository_records(stream: Stream) -> Iterator[Found]:
    """Bluesky's "export my data": a CAR file, with its records in a tree."""
    import libipld

    if len(data := stream.read(MAX_HELD_BYTES + 1)) > MAX_HELD_BYTES:
        raise NoPosts(f"It is a repository past the limit of {MAX_HELD_BYTES // MIB} MiB.")
    try:
        header, blocks = libipld.decode_car(data)
        commit = blocks[header["roots"][0]]
        waiting, number = [commit["data"]], 0
        while waiting:
            node, path = blocks.pop(waiting.pop()), b""
            waiting += filter(None, [node["l"], *(entry["t"] for entry in node["e"])])
            for entry in node["e"]:
                path = path[: entry["p"]] + entry["k"]
                collection, _, rkey = path.decode().partition("/")
                event = {"did": commit["did"], "collection": collection, "rkey": rkey}
                event["record"] = blocks[entry["v"]] if collection == POSTS else {}
                # Its only bytes are links to pictures.
                yield Found(number := number + 1, orjson.dumps(event, default=libipld.encode_cid))
    except (ValueError, LookupError, TypeError) as error:
        stream.fail(f"it is a damaged repository ({error!r})")
