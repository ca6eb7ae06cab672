"""Which topics a run reads, and which incarnation of each the brokers hold now."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import KafkaError, LeaderNotAvailableError, UnknownTopicOrPartitionError, for_code

from deadpan.errors import StreamError
from deadpan.streaming.kafka.client import Topic, check_topic_name, connect, describe_topic
from deadpan.streaming.kafka.settings import Brokers


class KafkaAway(StreamError):
    """The brokers do not answer just now."""

    @classmethod
    def at(cls, brokers: Brokers | str, error: KafkaError) -> "KafkaAway":
        return cls(f"Kafka at {brokers} does not answer ({type(error).__name__}).")


def offsets(ask: Callable[..., Any], partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
    """`ask` is a consumer's `beginning_offsets` or `end_offsets`."""
    try:
        return ask(partitions, timeout_ms=5_000) if partitions else {}
    except KeyError as error:  # How kafka-python reports a partition that is still being made.
        raise LeaderNotAvailableError(str(error)) from None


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
        if self.pattern is None:
            return name in self.names
        internal = name.startswith("__") or name == self.never
        return not internal and re.fullmatch(self.pattern, name) is not None

    def check(self) -> None:
        """Raises unless there is something to read."""
        for name in self.names:
            check_topic_name(name)
            describe_topic(self.brokers, name)
        if self.pattern:
            with closing(Topics(self)) as topics:
                if not topics.current():
                    raise StreamError(f"Kafka at {self.brokers} has none of {self}.")


class Topics:
    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self._admin = connect(KafkaAdminClient, subscription.brokers, request_timeout_ms=5_000)

    def current(self) -> dict[str, Topic]:
        """Those that exist, by name. Raises `KafkaAway`."""
        subscription, found = self._subscription, {}
        try:
            for topic in self._admin.describe_topics(list(subscription.names) or None):
                code, name = topic["error_code"], topic["name"]
                if code == UnknownTopicOrPartitionError.errno or not subscription.includes(name):
                    continue
                if code:
                    raise for_code(code)(name)
                # Brokers before 2.8 give topics no id.
                found[name] = Topic(
                    name, str(topic.get("topic_id") or name), len(topic["partitions"])
                )
        except KafkaError as error:
            raise KafkaAway.at(subscription.brokers, error) from None
        return found

    def close(self) -> None:
        self._admin.close()
