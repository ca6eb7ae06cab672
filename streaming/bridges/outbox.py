"""Messages on their way to Kafka, and the position up to which it has confirmed them all."""

from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kafka.errors import KafkaError

from deadpan.streaming.bridges.connection import Note
from deadpan.streaming.bridges.position import Position
from deadpan.streaming.errors import StreamError
from deadpan.streaming.formats import to_message
from deadpan.streaming.kafka.client import largest_message, open_producer
from deadpan.streaming.kafka.settings import Brokers
from deadpan.streaming.post import Item, Rejected

_MAX_WAITING = 5_000
_MAX_WAITING_BYTES = 32 << 20
_FLUSH_SECONDS = 15


@dataclass(slots=True)
class _Sent:
    future: Any
    kind: type[Item]
    size: int
    position: Position | None = None
    """Reached once this message and all before it are confirmed."""


class Outbox:
    def __init__(self, brokers: Brokers | str, topic: str, note: Note) -> None:
        self._brokers, self._topic, self._note = brokers, topic, note
        self._largest = largest_message(brokers, topic)
        self._producer = open_producer(brokers)
        self._waiting: deque[_Sent] = deque()
        self._waiting_bytes = 0
        self.confirmed: Position | None = None
        self.counts: Counter[type[Item]] = Counter()
        """Confirmed messages."""

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= _MAX_WAITING or self._waiting_bytes >= _MAX_WAITING_BYTES

    def send(self, item: Item) -> None:
        message = to_message(item)
        if len(message) > self._largest:
            self._note(f"Skipped a message of {len(message):,} bytes: too large for the topic.")
            return
        # The id, not the key: a Mastodon deletion has nothing else in common with its post.
        key = None if isinstance(item, Rejected) else item.id or item.author
        try:
            future = self._producer.send(self._topic, message, key.encode() if key else None)
        except KafkaError as error:
            raise self._refusal(error) from None
        self._waiting.append(_Sent(future, type(item), len(message)))
        self._waiting_bytes += len(message)

    def mark(self, position: Position) -> None:
        """Everything up to `position` has been sent."""
        if self._waiting:
            self._waiting[-1].position = position
        else:
            self.confirmed = position

    def collect(self) -> None:
        """Take in Kafka's answers so far. `confirmed` never passes a message that failed."""
        while self._waiting and (sent := self._waiting[0]).future.is_done:
            if sent.future.failed():
                raise self._refusal(sent.future.exception)
            self.counts[sent.kind] += 1
            self._waiting.popleft()
            self._waiting_bytes -= sent.size
            self.confirmed = sent.position or self.confirmed

    def close(self) -> None:
        """Blocks while Kafka confirms what is left."""
        with suppress(KafkaError):
            self._producer.close(_FLUSH_SECONDS)
        self.collect()
        if self._waiting:
            raise self._refusal(f"{len(self._waiting):,} were unconfirmed at the end")

    def _refusal(self, cause: object) -> StreamError:
        return StreamError(f"Kafka at {self._brokers} did not take a message: {cause}")
