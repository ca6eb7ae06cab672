"""A consumer that holds few bytes at a time, however well its records were compressed.

kafka-python bounds what it fetches, but then inflates a whole batch and hands out records by
number. It has no setting for either, so this replaces two private parts of it.
"""

import gzip
import io
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import lz4.frame
import zstandard
from kafka import KafkaConsumer, TopicPartition
from kafka.codec import snappy_decode
from kafka.consumer.fetcher import ConsumerRecord, Fetcher
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.memory_records import MemoryRecords
from kafka.record.util import decode_varint

from deadpan.inputs.formats.limits import MAX_RECORD_BYTES

BYTES_PER_POLL = 4 << 20
"""A poll ends with the record that reaches this."""

_KEPT_BYTES = MAX_RECORD_BYTES + 1  # Enough of a record to tell that it is too large.
_SKIPPED_AT_ONCE = 1 << 20
_SNAPPY_BLOCKS = b"\x82SNAPPY\0"  # And eight bytes of versions.

_Records = dict[TopicPartition, list[ConsumerRecord]]


def bound(consumer: KafkaConsumer) -> None:
    """Afterwards its records have no time or headers, which deadpan does not read."""
    consumer._fetcher.__class__ = _BoundedFetcher


class _BoundedFetcher(Fetcher):  # type: ignore[misc]
    def fetched_records(
        self, max_records: int, update_offsets: bool = True
    ) -> tuple[_Records, bool]:
        found: _Records = {}
        size = 0
        for _ in range(max_records):
            one, more_is_waiting = super().fetched_records(1, update_offsets)
            for partition, [record] in one.items():
                found.setdefault(partition, []).append(record)
                size += len(record.key or b"") + len(record.value or b"")
            if not one or size >= BYTES_PER_POLL:
                break
        return found, more_is_waiting

    class PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
        def _unpack_records(
            self, partition: TopicPartition, records: MemoryRecords, *deserializers: None
        ) -> Iterator[ConsumerRecord]:
            return super()._unpack_records(partition, _StreamedBatches(records), *deserializers)


class _StreamedBatches:
    def __init__(self, records: MemoryRecords) -> None:
        self._records = records

    def next_batch(self) -> DefaultRecordBatch | None:
        batch = self._records.next_batch()
        if isinstance(batch, DefaultRecordBatch) and not batch.is_control_batch:
            batch.__class__ = _StreamedBatch
        return batch


class _StreamedBatch(DefaultRecordBatch):  # type: ignore[misc]
    __slots__ = ()

    def __iter__(self) -> Iterator[DefaultRecord]:
        with self._inflating() as stream:
            for _ in range(self.records_count):
                yield _Fields(stream).record(self.base_offset)

    def _inflating(self) -> BinaryIO:
        packed = io.BytesIO(memoryview(self._buffer)[self._pos :])
        match self.compression_type:
            case self.CODEC_GZIP:
                return cast(BinaryIO, gzip.open(packed))
            case self.CODEC_LZ4:
                return lz4.frame.open(packed)
            case self.CODEC_ZSTD:
                reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
                return io.BufferedReader(cast(io.RawIOBase, reader))
            case self.CODEC_SNAPPY if packed.read(16).startswith(_SNAPPY_BLOCKS):
                return io.BufferedReader(_SnappyBlocks(packed))
            case self.CODEC_SNAPPY:  # One block, as librdkafka writes. It packs 21 to 1 at most.
                return io.BytesIO(snappy_decode(packed.getvalue()))
        return packed


class _SnappyBlocks(io.RawIOBase):
    """As Java's and Python's producers write them, each after its length."""

    def __init__(self, packed: BinaryIO) -> None:
        self._packed, self._block = packed, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._block.readinto(buffer)) and (length := self._packed.read(4)):
            self._block = io.BytesIO(snappy_decode(self._packed.read(int.from_bytes(length))))
        return size


class _Fields:
    """Reads one record, laid out as kafka.apache.org/documentation/#record says."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._left = stream, 0

    def record(self, base_offset: int) -> DefaultRecord:
        self._left = length = self._number()
        self._read(1)  # Attributes.
        self._number()  # Time.
        offset = base_offset + self._number()
        key, value = self._bytes(), self._bytes()
        self._skip(self._left)  # Headers.
        return DefaultRecord(length, offset, -1, 0, key, value, [])

    def _number(self) -> int:
        packed = self._read(1)
        while packed[-1] & 0x80:
            packed += self._read(1) or b"\0"
        return decode_varint(packed)[0]

    def _bytes(self) -> bytes | None:
        if (length := self._number()) < 0:
            return None
        kept = self._read(min(length, _KEPT_BYTES))
        self._skip(length - len(kept))
        return kept

    def _skip(self, count: int) -> None:
        for done in range(0, count, _SKIPPED_AT_ONCE):
            self._read(min(count - done, _SKIPPED_AT_ONCE))

    def _read(self, count: int) -> bytes:
        self._left -= count
        return self._stream.read(count)
