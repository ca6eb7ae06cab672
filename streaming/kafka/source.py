"""A Kafka topic as a pipeline source. The table says where to read; the group only shares out."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from kafka import AsyncConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import (
    IllegalStateError,
    KafkaError,
    LogTruncationError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)

from deadpan.streaming.errors import StreamError
from deadpan.streaming.formats import parse_message
from deadpan.streaming.kafka.client import Topic, connect, describe_topic
from deadpan.streaming.pipeline import Batch, Entry
from deadpan.streaming.post import Rejected
from deadpan.streaming.results.schema import Origin
from deadpan.streaming.results.table import ResultTable
from deadpan.streaming.selection.selector import Selector

_RECORDS_PER_POLL = 32
_TOPIC_CHECK_SECONDS = 5


class _Assignments(AsyncConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the heartbeat's thread, so it only takes note."""

    def __init__(self) -> None:
        self.fresh: set[TopicPartition] = set()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.fresh.update(assigned)

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Work in flight goes on: the table refuses it if the next owner is quicker."""


class KafkaSource:
    """One member of the table's consumer group. Use it from one thread."""

    exhausted = False

    def __init__(self, brokers: str, topic: Topic, selector: Selector, table: ResultTable) -> None:
        self._brokers, self._topic, self._selector, self._table = brokers, topic, selector, table
        self._cursors: dict[TopicPartition, int | None] = {}
        """The next offset to read, where the last batch ended. `None` is the beginning."""
        self._assignments = _Assignments()
        self._checked_at = time.monotonic()
        self._consumer = connect(
            KafkaConsumer,
            brokers,
            group_id=f"deadpan-{table.id}",
            enable_auto_commit=False,
            auto_offset_reset="none",
            allow_auto_create_topics=False,
            isolation_level="read_committed",
            max_poll_records=_RECORDS_PER_POLL,
            session_timeout_ms=20_000,
            metadata_max_age_ms=30_000,
        )
        self._consumer.subscribe([topic.name], listener=self._assignments)

    def poll(self, room: bool) -> list[Batch]:
        try:
            return self._poll(room)
        except IllegalStateError:  # A rebalance took a partition away between two calls.
            self._cursors.clear()
            return []
        except KafkaError as error:
            if not error.retriable:
                raise StreamError(f"Kafka at {self._brokers} failed: {error}") from error
            self._cursors.clear()
            return []

    def stored(self, positions: Mapping[str, int]) -> None:
        offsets = {
            partition: OffsetAndMetadata(positions[lane])
            for partition in self._cursors
            if (lane := self._topic.lane(partition.partition)) in positions
        }
        if offsets:
            with suppress(KafkaError):  # Only lag tools read these.
                self._consumer.commit_async(offsets)

    def refused(self, lane: str) -> None:
        self._cursors = {
            partition: cursor
            for partition, cursor in self._cursors.items()
            if self._topic.lane(partition.partition) != lane
        }

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=3_000)

    def _poll(self, room: bool) -> list[Batch]:
        # Polling goes on when there is no room, or the group would evict this member.
        (self._consumer.resume if room else self._consumer.pause)(*self._consumer.assignment())
        polled = {}
        try:
            polled = self._consumer.poll(timeout_ms=200 if room else 0)
        except NoOffsetForPartitionError:
            pass  # A new partition, which is placed next.
        except (OffsetOutOfRangeError, LogTruncationError):
            return self._skip_gaps()
        if polled and time.monotonic() - self._checked_at > _TOPIC_CHECK_SECONDS:
            self._check_topic()
        misplaced = self._place()
        batches = [
            self._batch(partition, polled.get(partition, []))
            for partition in self._cursors.keys() - misplaced
        ]
        return [batch for batch in batches if batch]

    def _place(self) -> set[TopicPartition]:
        """Seek the partitions that are new or were refused. What was just read of them is void."""
        fresh = set()
        while self._assignments.fresh:
            fresh.add(self._assignments.fresh.pop())
        assigned = self._consumer.assignment()
        self._cursors = {p: cursor for p, cursor in self._cursors.items() if p in assigned}
        if unknown := assigned - self._cursors.keys():
            self._table.refresh()
        for partition in unknown:
            self._cursors[partition] = self._table.position(self._topic.lane(partition.partition))
        misplaced = (fresh & assigned) | unknown
        for partition in misplaced:
            if (offset := self._cursors[partition]) is None:
                self._consumer.seek_to_beginning(partition)
            else:
                self._consumer.seek(partition, offset)
        return misplaced

    def _batch(self, partition: TopicPartition, records: list[Any]) -> Batch | None:
        if records:
            end = records[-1].offset + 1
        else:
            # Transaction markers and compaction move the position without giving a record.
            end = self._consumer.position(partition, timeout_ms=0)
            moved = end is not None and end > (self._cursors[partition] or 0)
            if not moved or partition in self._assignments.fresh:
                return None
        entries = []
        for record in records:
            for number, item in enumerate(parse_message(record.value) if record.value else ()):
                origin = self._origin(partition, record.offset, number)
                if (kept := self._selector.keep(item, origin.key)) is not None:
                    entries.append(Entry(kept, origin))
        return self._advance(partition, end, entries, sum(len(r.value or b"") for r in records))

    def _check_topic(self) -> None:
        """The client reads on, unasked, in a new topic of the same name."""
        try:
            same = describe_topic(self._brokers, self._topic.name).id == self._topic.id
        except StreamError:
            return  # Away for now. The next records bring another check.
        if not same:
            raise StreamError(f"The topic {self._topic.name} was made anew. Start the run again.")
        self._checked_at = time.monotonic()

    def _skip_gaps(self) -> list[Batch]:
        """Go on from where each partition now begins, and store a row about what is missing."""
        self._check_topic()
        self._place()
        partitions = list(self._cursors)
        first = self._consumer.beginning_offsets(partitions)
        last = self._consumer.end_offsets(partitions)
        batches = []
        for partition, cursor in list(self._cursors.items()):
            wanted = first[partition] if cursor is None else cursor
            resume = min(max(wanted, first[partition]), last[partition])
            self._consumer.seek(partition, resume)
            if resume != wanted:
                error = f"Kafka no longer holds offset {wanted}; reading went on from {resume}"
                gap = Entry(Rejected(error=error, raw=b""), self._origin(partition, wanted, 0))
                batches.append(self._advance(partition, resume, [gap], 0))
        return batches

    def _advance(
        self, partition: TopicPartition, end: int, entries: list[Entry], size: int
    ) -> Batch:
        start, self._cursors[partition] = self._cursors[partition], end
        return Batch(self._topic.lane(partition.partition), start, end, entries, size)

    def _origin(self, partition: TopicPartition, offset: int, item: int) -> Origin:
        key = f"{self._topic.lane(partition.partition)}:{offset}:{item}"
        return Origin(self._topic.name, partition.partition, offset, item, key)
