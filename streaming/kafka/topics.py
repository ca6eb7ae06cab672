"""Which topics a run reads, and which incarnation of each the brokers hold now."""

import re
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError

from deadpan.errors import StreamError
from deadpan.streaming.kafka.client import Topic, connect, describe_topic, existing_topics
from deadpan.streaming.kafka.settings import Brokers


class KafkaAway(StreamError):
    """The brokers do not answer just now."""


@contextmanager
def unless_away(brokers: Brokers | str) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise KafkaAway(f"Kafka at {brokers} does not answer ({type(error).__name__}).") from None


@dataclass(frozen=True)
class Subscription:
    brokers: Brokers | str
    names: tuple[str, ...] = ()
    pattern: str | None = None
    """Matched against whole names. Topics made later count too."""
    never: str | None = None
    """The run's own hand-off topic, which a pattern must not feed back in."""

    def __str__(self) -> str:
        return f"the topics like {self.pattern}" if self.pattern else ", ".join(self.names)

    def includes(self, name: str) -> bool:
        internal = name.startswith("__") or name == self.never
        return self.pattern is None or (not internal and bool(re.fullmatch(self.pattern, name)))

    def check(self) -> list[Topic]:
        """Raises unless there is something to read."""
        if self.pattern is None:
            return [describe_topic(self.brokers, name) for name in self.names]
        with closing(Topics(self)) as topics:
            if found := topics.current():
                return [*found.values()]
        raise StreamError(f"Kafka at {self.brokers} has none of {self}.")


class Topics:
    """Each question may raise `KafkaAway`."""

    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self._admin = connect(KafkaAdminClient, subscription.brokers, request_timeout_ms=5_000)

    def current(self) -> dict[str, Topic]:
        """Those that exist, by name."""
        with unless_away(self._subscription.brokers):
            return existing_topics(
                self._admin, self._subscription.names, self._subscription.includes
            )

    def lanes(self) -> dict[TopicPartition, str]:
        topics = self.current().values()
        return {TopicPartition(t.name, n): t.lane(n) for t in topics for n in range(t.partitions)}

    def offsets(
        self, partitions: Collection[TopicPartition], which: OffsetSpec
    ) -> dict[TopicPartition, int]:
        """As consumers see them: a partition ends where a transaction is open."""
        with unless_away(self._subscription.brokers):
            asked = dict.fromkeys(partitions, which)
            found = self._admin.list_partition_offsets(asked, "read_committed")
        return {partition: place.offset for partition, place in found.items()}

    def close(self) -> None:
        self._admin.close()
