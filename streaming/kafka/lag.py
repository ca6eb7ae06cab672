"""How far a result table is behind its topic."""

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from deadpan.streaming.errors import StreamError
from deadpan.streaming.kafka.client import Topic, connect
from deadpan.streaming.results.table import ResultTable

Offsets = dict[int, int]
"""By partition."""


class LagMeter:
    def __init__(self, brokers: str, topic: Topic, table: ResultTable) -> None:
        self._brokers, self._topic, self._table = brokers, topic, table
        # The consumers' isolation level: an open transaction is not lag.
        self._consumer = connect(
            KafkaConsumer, brokers, isolation_level="read_committed", allow_auto_create_topics=False
        )

    def measure(self) -> tuple[Offsets, Offsets]:
        """Where the table stands, and where the topic ends."""
        try:
            numbers = self._consumer.partitions_for_topic(self._topic.name) or ()
            count = max(len(numbers), self._topic.partitions)
            partitions = [TopicPartition(self._topic.name, number) for number in range(count)]
            first = self._consumer.beginning_offsets(partitions, timeout_ms=5_000)
            last = self._consumer.end_offsets(partitions, timeout_ms=5_000)
        except KafkaError as error:
            raise StreamError(f"Kafka at {self._brokers} does not answer: {error}") from None
        self._table.refresh()
        stored = {}
        for partition in partitions:
            position = self._table.position(self._topic.lane(partition.partition))
            stored[partition.partition] = first[partition] if position is None else position
        return stored, {partition.partition: last[partition] for partition in partitions}

    def close(self) -> None:
        self._consumer.close(timeout_ms=1_000)


def distance(stored: Offsets, ends: Offsets) -> int:
    return sum(max(0, end - stored.get(partition, 0)) for partition, end in ends.items())
