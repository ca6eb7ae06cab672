"""Archives into Kafka, as deadpan's own messages."""

import base64
import mimetypes
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from typing import Any

from kafka.errors import KafkaError

from deadpan.streaming.archives import Record
from deadpan.streaming.errors import StreamError
from deadpan.streaming.formats import to_message
from deadpan.streaming.kafka.client import ensure_topic, largest_message, open_producer
from deadpan.streaming.kafka.settings import Brokers
from deadpan.streaming.post import Deletion, Item, Post, Rejected
from deadpan.streaming.replay import local_pictures

_MOST_UNCONFIRMED = 2_000
_MOST_BYTES = 32 << 20
_CONFIRM_SECONDS = 60
_KINDS = {Post: "post", Deletion: "delete", Rejected: "rejected"}


class _Pace:
    """Waits so that posts leave at `speed` times the pace they were written at."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._first: tuple[datetime, float] | None = None

    def wait_for(self, created_at: datetime) -> None:
        self._first = self._first or (created_at, time.monotonic())
        first_created, first_sent = self._first
        due = first_sent + (created_at - first_created).total_seconds() / self._speed
        time.sleep(max(0.0, due - time.monotonic()))


class Publisher:
    def __init__(self, brokers: Brokers | str, topic: str, partitions: int = 4) -> None:
        ensure_topic(brokers, topic, partitions)
        self._brokers, self._topic = brokers, topic
        self._largest = largest_message(brokers, topic)
        self.counts: Counter[str] = Counter()
        """Messages by kind, and `picture_failed` for the pictures left out."""

    def publish(
        self,
        records: Iterable[Record],
        speed: float | None = None,
        on_record: Callable[[], None] = lambda: None,
    ) -> None:
        """Returns once Kafka has confirmed every message. Unreadable records are sent too."""
        pace = _Pace(speed) if speed else None
        unconfirmed: deque[tuple[Any, int]] = deque()
        waiting_bytes = 0
        try:
            with closing(open_producer(self._brokers)) as producer:
                for record in records:
                    for item in record.parse():
                        if pace and isinstance(item, Post) and item.created_at:
                            pace.wait_for(item.created_at)
                        message = self._message(item, record)
                        sent = producer.send(self._topic, message, _key(item))
                        unconfirmed.append((sent, len(message)))
                        waiting_bytes += len(message)
                    while len(unconfirmed) > _MOST_UNCONFIRMED or waiting_bytes > _MOST_BYTES:
                        sent, size = unconfirmed.popleft()
                        sent.get(_CONFIRM_SECONDS)
                        waiting_bytes -= size
                    on_record()
                for sent, _ in unconfirmed:
                    sent.get(_CONFIRM_SECONDS)
        except KafkaError as error:
            raise StreamError(f"Kafka at {self._brokers} stopped taking posts: {error}") from None

    def _message(self, item: Item, record: Record) -> bytes:
        if isinstance(item, Post) and (pictures := local_pictures(item, record)):
            # A consumer cannot see this machine's files, so local pictures become data URIs.
            inlined = {
                path: _data_uri(path, data)
                for path, data in pictures.items()
                if isinstance(data, bytes)
            }
            images = tuple(inlined.get(image, image) for image in item.images)
            message = to_message(replace(item, images=images))
            if len(message) > self._largest:
                message, inlined = to_message(item), {}
            self.counts["picture_failed"] += len(pictures) - len(inlined)
        else:
            message = to_message(item)
        if len(message) > self._largest:
            error = f"record {record.offset} of {record.source} is too large for the topic"
            item = Rejected(error=error, raw=message[: self._largest // 8])
            message = to_message(item)
        self.counts[_KINDS[type(item)]] += 1
        return message


def _data_uri(path: str, data: bytes) -> str:
    kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _key(item: Item) -> bytes | None:
    """Keyed by id, a post, its edits and its deletion stay in order."""
    return None if isinstance(item, Rejected) or not item.id else item.id[:200].encode()
