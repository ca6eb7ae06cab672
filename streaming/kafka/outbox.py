"""Items on their way to Kafka, and how far it has confirmed them all."""

from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from kafka.errors import KafkaError
from kafka.producer.future import FutureRecordMetadata

from deadpan.errors import StreamError
from deadpan.inputs.formats import to_message
from deadpan.records import Item, Rejected
from deadpan.streaming.kafka.client import largest_message, open_producer
from deadpan.streaming.kafka.settings import Brokers

_MAX_WAITING = 5_000
_MAX_WAITING_BYTES = 32 << 20
_MAX_KEY_CHARACTERS = 200

Mark = TypeVar("Mark")


@dataclass(slots=True)
class _Sent(Generic[Mark]):
    future: FutureRecordMetadata
    kind: type[Item]
    size: int
    mark: Mark | None = None
    """Reached once this message and all before it are confirmed."""


class Outbox(Generic[Mark]):
    def __init__(self, brokers: Brokers | str, topic: str) -> None:
        self._brokers, self._topic = brokers, topic
        self._largest = largest_message(brokers, topic)
        self._producer = open_producer(brokers)
        self._waiting: deque[_Sent[Mark]] = deque()
        self._waiting_bytes = 0
        self.confirmed: Mark | None = None
        self.counts: Counter[type[Item]] = Counter()
        """Confirmed messages."""

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= _MAX_WAITING or self._waiting_bytes >= _MAX_WAITING_BYTES

    def fits(self, item: Item) -> bool:
        return len(to_message(item)) <= self._largest

    def send(self, item: Item, origin: str) -> None:
        """What is too large for the topic goes as a rejected record that names its `origin`."""
        message = to_message(item)
        if len(message) > self._largest:
            if isinstance(item, Rejected):
                item = replace(item, raw=item.raw[: self._largest // 2])  # Base64 adds a third.
            else:
                error = f"{origin} is too large for the topic, at {len(message):,} bytes"
                # Not the post's words: its deletion could not find them in a rejected row.
                item = Rejected(error=error, raw=_key(item) or b"")
            message = to_message(item)
        try:
            future = self._producer.send(self._topic, message, _key(item))
        except KafkaError as error:
            raise self._refusal(error) from None
        self._waiting.append(_Sent(future, type(item), len(message)))
        self._waiting_bytes += len(message)

    def mark(self, mark: Mark) -> None:
        """Everything up to `mark` has been sent."""
        if self._waiting:
            self._waiting[-1].mark = mark
        else:
            self.confirmed = mark

    def collect(self) -> None:
        """Take in Kafka's answers so far. `confirmed` never passes a message that failed."""
        while self._waiting and (sent := self._waiting[0]).future.is_done:
            if sent.future.failed():
                raise self._refusal(sent.future.exception)
            self.counts[sent.kind] += 1
            self._waiting.popleft()
            self._waiting_bytes -= sent.size
            self.confirmed = sent.mark or self.confirmed

    def close(self, seconds: float) -> None:
        """Blocks for up to `seconds`, while Kafka confirms what is left."""
        with suppress(KafkaError):
            self._producer.close(seconds)
        self.collect()
        if self._waiting:
            raise self._refusal(f"{len(self._waiting):,} were unconfirmed at the end")

    def _refusal(self, cause: object) -> StreamError:
        return StreamError(f"Kafka at {self._brokers} did not take a message: {cause}")


def _key(item: Item) -> bytes | None:
    """The id keeps a post, its edits and its deletion in order. Mastodon's deletion has no more."""
    name = None if isinstance(item, Rejected) else item.id or item.author
    return name[:_MAX_KEY_CHARACTERS].encode() if name else None
