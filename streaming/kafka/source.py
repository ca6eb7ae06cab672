"""Kafka topics as a pipeline source. The table says where to read; the group only shares out."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass

from kafka import AsyncConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.admin import OffsetSpec
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import (
    IllegalStateError,
    KafkaError,
    KafkaTimeoutError,
    LogTruncationError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.records import Rejected
from deadpan.store.schema import Origin
from deadpan.store.table import ResultTable
from deadpan.streaming.kafka.bounded import bound
from deadpan.streaming.kafka.client import Topic, connect
from deadpan.streaming.kafka.reading import Kept, Message, Reader
from deadpan.streaming.kafka.topics import KafkaAway, Subscription, Topics
from deadpan.streaming.pipeline import GAP, Batch, Entry

SESSION_SECONDS = 10
"""A member that is silent for this long loses its partitions."""

_RECORDS_PER_POLL = 128
_GATHER_MS = 500  # On a quiet topic, the broker collects this long, so that posts come in batches.
_TOPIC_CHECK_SECONDS = 5
_REPAIR_CHECK_SECONDS = 5
_QUIET_SECONDS = 5
_JOIN_MS = 3_000
_READ_SECONDS = 2  # Messages that take longer hold up their own partition only.


@dataclass(frozen=True)
class _Fetched:
    """A partition's next messages, while they are being read."""

    messages: list[Message]
    kept: Future[list[Kept]]
    end: int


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

    def __init__(
        self,
        subscription: Subscription,
        reader: Reader,
        table: ResultTable,
        stay: Callable[[], bool] = lambda: True,
    ) -> None:
        """Once `stay` says no, it leaves the group and is exhausted."""
        self._subscription, self._reader, self._table = subscription, reader, table
        self._stay, self.exhausted = stay, False
        self._fetched: dict[TopicPartition, _Fetched] = {}
        self._cursors: dict[TopicPartition, int | None] = {}
        """The next offset to read, where the last batch ended. `None` is the beginning."""
        self._assignments = _Assignments()
        self._placed: set[TopicPartition] = set()
        self._directory = Topics(subscription)
        self._topics: dict[str, Topic] = {}
        self._checked_at = -float("inf")
        self._durable: dict[str, int] = {}
        """Each lane's position in the table, as last seen."""
        self._compared_at = time.monotonic()
        self._heard_at = time.monotonic()
        self._consumer = connect(
            KafkaConsumer,
            subscription.brokers,
            group_id=f"deadpan-{table.id}",
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            max_poll_records=_RECORDS_PER_POLL,
            fetch_min_bytes=256 << 10,
            fetch_max_wait_ms=_GATHER_MS,
            session_timeout_ms=1000 * SESSION_SECONDS,
            heartbeat_interval_ms=2_000,
            metadata_max_age_ms=10_000,
        )
        bound(self._consumer)

    def poll(self, room: bool) -> list[Batch]:
        if not self._stay():
            self.close()
            return []
        try:
            return self._poll(room)
        except (IllegalStateError, KafkaAway):  # The first: a rebalance between two calls.
            pass
        except StoreUnavailable:
            self._read_again()
            raise
        except KafkaError as error:
            if not error.retriable:
                brokers = self._subscription.brokers
                raise StreamError(f"Kafka at {brokers} failed: {error}") from error
        self._read_again()
        time.sleep(0.2)
        return []

    def stored(self, positions: Mapping[str, int]) -> None:
        self._durable.update(positions)
        committed = {
            partition: OffsetAndMetadata(positions[lane])
            for partition in self._cursors
            if (lane := self._lane(partition)) in positions
        }
        if committed:
            with suppress(KafkaError):  # Only lag tools read these.
                self._consumer.commit_async(committed)

    def refused(self, lane: str) -> None:
        self._cursors = {p: cursor for p, cursor in self._cursors.items() if self._lane(p) != lane}

    def close(self) -> None:
        if not self.exhausted:
            self.exhausted, self._cursors = True, {}
            self._consumer.close(autocommit=False, timeout_ms=3_000)
            self._directory.close()

    def _poll(self, room: bool) -> list[Batch]:
        if time.monotonic() - self._checked_at > _TOPIC_CHECK_SECONDS:
            self._check_topics()
        if not self._topics:
            raise KafkaAway
        self._finish_joining()
        if time.monotonic() - self._compared_at > _REPAIR_CHECK_SECONDS:
            self._notice_repairs()
        # Polling goes on when there is no room, or the group would evict this member.
        assigned = self._consumer.assignment()
        wanted = assigned - self._fetched.keys() if room else set()
        self._consumer.pause(*assigned - wanted)
        self._consumer.resume(*wanted)
        polled = {}
        try:
            with suppress(NoOffsetForPartitionError):  # A new partition, which is placed next.
                polled = self._consumer.poll(timeout_ms=self._patience_ms if room else 0)
            reached = {
                p: self._end(p, polled.get(p)) for p in self._cursors.keys() - self._fetched.keys()
            }
        except OffsetOutOfRangeError:
            return self._skip_gaps({})
        except LogTruncationError as error:
            return self._skip_gaps(error.divergent_offsets)
        ends = {partition: end for partition, end in reached.items() if end is not None}
        if ends:
            self._heard_at = time.monotonic()
            self._check_topics()
        misplaced = self._place()
        for partition in (self._cursors.keys() - misplaced) & ends.keys():
            self._read(partition, polled.get(partition, []), ends[partition])
        read = [partition for partition, one in self._fetched.items() if room and one.kept.done()]
        return [self._batch(partition, self._fetched.pop(partition)) for partition in read]

    @property
    def _patience_ms(self) -> int:
        """A message ends the wait at once, so a quiet feed can wake the loop less often."""
        return 1000 if time.monotonic() - self._heard_at > _QUIET_SECONDS else 250

    def _finish_joining(self) -> None:
        """kafka-python forgets a join that ends between two polls, and then reads nothing again."""
        coordinator = self._consumer._coordinator
        if coordinator.rejoining:
            if not coordinator.need_rejoin():
                coordinator.request_rejoin()
            with suppress(KafkaTimeoutError):
                coordinator.ensure_active_group(timeout_ms=_JOIN_MS)

    def _check_topics(self) -> None:
        """The client reads on, unasked, in a new topic of the same name.

        Ids never come back. So what was fetched between two checks that saw one id is that topic's.
        """
        topics = self._directory.current()
        kept = {name for name, old in self._topics.items() if old.id == topics.get(name, old).id}
        kept &= topics.keys()
        self._cursors = {p: cursor for p, cursor in self._cursors.items() if p.topic in kept}
        if topics and topics.keys() != self._consumer.subscription():
            self._consumer.subscribe(list(topics), listener=self._assignments)
        self._topics, self._checked_at = topics, time.monotonic()

    def _notice_repairs(self) -> None:
        """A repair moves lanes back. A quiet one makes no commit that the table could refuse."""
        self._compared_at = time.monotonic()
        with suppress(StoreUnavailable):
            self._table.refresh()
            for lane in [*map(self._lane, self._cursors)]:
                if (self._table.position(lane) or 0) < self._durable[lane]:
                    self.refused(lane)

    def _read_again(self) -> None:
        """What was fetched but not handed on."""
        self._assignments.fresh.update(self._cursors)

    def _place(self) -> set[TopicPartition]:
        """Seek the partitions that are new or were refused. What was just read of them is void."""
        fresh = set()
        while self._assignments.fresh:
            fresh.add(self._assignments.fresh.pop())
        assigned = {p for p in self._consumer.assignment() if p.topic in self._topics}
        self._cursors = {p: cursor for p, cursor in self._cursors.items() if p in assigned}
        if unknown := assigned - self._cursors.keys():
            self._table.refresh()
        for partition in unknown:
            lane = self._lane(partition)
            self._cursors[partition] = position = self._table.position(lane)
            self._durable[lane] = position or 0
        misplaced = (fresh & assigned) | unknown
        for partition in misplaced:
            if (offset := self._cursors[partition]) is None:
                self._consumer.seek_to_beginning(partition)
            else:
                self._consumer.seek(partition, offset)
        self._placed, going_on = misplaced, assigned - misplaced
        self._fetched = {p: fetched for p, fetched in self._fetched.items() if p in going_on}
        return misplaced

    def _end(
        self, partition: TopicPartition, records: Sequence[ConsumerRecord] | None
    ) -> int | None:
        """Where reading has got to, if it has moved."""
        if records:
            return records[-1].offset + 1
        if partition in self._assignments.fresh or partition not in self._consumer.assignment():
            return None
        # Transaction markers and compaction move the position without giving a record.
        end = self._consumer.position(partition, timeout_ms=0)
        return end if end is not None and end > (self._cursors[partition] or 0) else None

    def _read(self, partition: TopicPartition, records: Sequence[ConsumerRecord], end: int) -> None:
        is_only_topic = len(self._subscription.names) == 1
        lane, topic = self._lane(partition), "" if is_only_topic else partition.topic
        messages = [Message(lane, r.offset, r.key, r.value, topic) for r in records]
        kept = self._reader.read(messages)
        self._fetched[partition] = _Fetched(messages, kept, end)
        wait([kept], _READ_SECONDS)

    def _batch(self, partition: TopicPartition, fetched: _Fetched) -> Batch:
        entries, size = [], 0
        for message, kept in zip(fetched.messages, fetched.kept.result(), strict=True):
            size += message.size if kept else 0
            entries += [Entry(item, _origin(partition, message, n)) for n, item in kept.items()]
        return self._advance(partition, fetched.end, entries, size)

    def _skip_gaps(
        self, diverged: Mapping[TopicPartition, OffsetAndMetadata | None]
    ) -> list[Batch]:
        """Go on from where each partition now begins, and store a row about what is missing.

        A log that `diverged`, after an unclean election, has new records at offsets already read.
        """
        self._check_topics()
        # For a partition that was just placed, the client speaks of where it stood before.
        moved = self._placed | self._place()
        forks = {p: at.offset for p, at in diverged.items() if at and p not in moved}
        first = self._directory.offsets(self._cursors, OffsetSpec.EARLIEST)
        last = self._directory.offsets(self._cursors, OffsetSpec.LATEST)
        self._check_topics()
        self._read_again()
        batches = []
        for partition, cursor in list(self._cursors.items()):
            wanted = first[partition] if cursor is None else cursor
            resume = min(wanted, forks.get(partition, wanted), last[partition])
            resume = max(resume, first[partition])
            if resume != wanted:
                error = f"{GAP} {wanted}; reading went on from {resume}"
                origin = _origin(partition, Message(self._lane(partition), wanted), 0)
                gap = Entry(Rejected(error=error, raw=b""), origin)
                batches.append(self._advance(partition, resume, [gap], 0))
        return batches

    def _advance(
        self, partition: TopicPartition, end: int, entries: list[Entry], size: int
    ) -> Batch:
        start, self._cursors[partition] = self._cursors[partition], end
        return Batch(self._lane(partition), start, end, entries, size)

    def _lane(self, partition: TopicPartition) -> str:
        return self._topics[partition.topic].lane(partition.partition)


def _origin(partition: TopicPartition, message: Message, item: int) -> Origin:
    return Origin(partition.topic, partition.partition, message.offset, item, message.key_of(item))
