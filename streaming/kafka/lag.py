"""How far a result table is behind its topics."""

from collections import Counter
from dataclasses import dataclass

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from deadpan.store.table import ResultTable
from deadpan.streaming.kafka.client import connect
from deadpan.streaming.kafka.topics import KafkaAway, Subscription, Topics, offsets

Offsets = dict[str, int]
"""By lane."""


@dataclass(frozen=True)
class Lag:
    stored: Offsets
    ends: Offsets
    partitions: dict[str, TopicPartition]

    @property
    def total(self) -> int:
        return self.short_of(self.ends)

    @property
    def by_topic(self) -> dict[str, int]:
        records = Counter[str]()
        for lane, partition in self.partitions.items():
            records[partition.topic] += max(0, self.ends[lane] - self.stored[lane])
        return dict(records)

    def short_of(self, goal: Offsets) -> int:
        """The records still to store. Those of a deleted topic no longer count."""
        return sum(max(0, end - self.stored.get(lane, end)) for lane, end in goal.items())


def advance(earlier: Offsets, later: Offsets) -> int:
    return sum(max(0, offset - earlier.get(lane, offset)) for lane, offset in later.items())


class LagMeter:
    def __init__(self, subscription: Subscription, table: ResultTable) -> None:
        self._brokers, self._table = subscription.brokers, table
        self._topics = Topics(subscription)
        # The consumers' isolation level: an open transaction is not lag.
        self._consumer = connect(
            KafkaConsumer,
            self._brokers,
            isolation_level="read_committed",
        )

    def measure(self) -> Lag:
        """Raises `KafkaAway` or `StoreUnavailable`."""
        lanes = {
            TopicPartition(name, number): topic.lane(number)
            for name, topic in self._topics.current().items()
            for number in range(topic.partitions)
        }
        self._table.refresh()
        stored = {partition: self._table.position(lane) for partition, lane in lanes.items()}
        try:
            unread = [partition for partition, offset in stored.items() if offset is None]
            stored |= offsets(self._consumer.beginning_offsets, unread)
            ends = offsets(self._consumer.end_offsets, list(lanes))
        except KafkaError as error:
            raise KafkaAway.at(self._brokers, error) from None
        return Lag(
            {lane: stored[partition] or 0 for partition, lane in lanes.items()},
            {lane: ends[partition] for partition, lane in lanes.items()},
            {lane: partition for partition, lane in lanes.items()},
        )

    def close(self) -> None:
        self._consumer.close(timeout_ms=1_000)
        self._topics.close()
