"""How far a result table is behind its topics."""

from collections import Counter
from dataclasses import dataclass

from kafka import TopicPartition
from kafka.admin import OffsetSpec

from deadpan.store.table import ResultTable
from deadpan.streaming.kafka.topics import Subscription, Topics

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
        self._topics, self._table = Topics(subscription), table

    def measure(self) -> Lag:
        """Raises `KafkaAway` or `StoreUnavailable`."""
        lanes = self._topics.lanes()
        self._table.refresh()
        stored = {partition: self._table.position(lane) for partition, lane in lanes.items()}
        unread = [partition for partition, offset in stored.items() if offset is None]
        stored |= self._topics.offsets(unread, OffsetSpec.EARLIEST)
        ends = self._topics.offsets(lanes, OffsetSpec.LATEST)
        return Lag(
            {lane: stored[partition] or 0 for partition, lane in lanes.items()},
            {lane: ends[partition] for partition, lane in lanes.items()},
            {lane: partition for partition, lane in lanes.items()},
        )

    def close(self) -> None:
        self._topics.close()
