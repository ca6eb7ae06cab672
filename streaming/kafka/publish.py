"""Archives into Kafka, as deadpan's own messages."""

import base64
import mimetypes
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime

from deadpan.inputs.archives import Record
from deadpan.records import Item, Post
from deadpan.streaming.chunks import local_pictures
from deadpan.streaming.kafka.client import ensure_topic
from deadpan.streaming.kafka.outbox import Outbox
from deadpan.streaming.kafka.settings import Brokers

_CONFIRM_SECONDS = 60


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
        self.pictures_left_out = 0

    def publish(
        self,
        records: Iterable[Record],
        speed: float | None = None,
        on_record: Callable[[Counter[type[Item]]], None] = lambda _: None,
    ) -> Counter[type[Item]]:
        """Returns once Kafka has confirmed every message. Unreadable records are sent too."""
        pace = _Pace(speed) if speed else None
        outbox = Outbox[None](self._brokers, self._topic)
        try:
            for record in records:
                for item in record.parse():
                    if isinstance(item, Post):
                        if pace and item.created_at:
                            pace.wait_for(item.created_at)
                        item = self._with_pictures(item, record, outbox)
                    outbox.send(item, f"record {record.offset} of {record.source}")
                outbox.collect()
                while outbox.is_full:
                    time.sleep(0.01)
                    outbox.collect()
                on_record(outbox.counts)
        finally:
            outbox.close(_CONFIRM_SECONDS)
        return outbox.counts

    def _with_pictures(self, post: Post, record: Record, outbox: Outbox[None]) -> Post:
        """A consumer cannot see this machine's files, so local pictures become data URIs."""
        if not (pictures := local_pictures(post, record)):
            return post
        uris = {
            path: _data_uri(path, data)
            for path, data in pictures.items()
            if isinstance(data, bytes)
        }
        inlined = replace(post, images=tuple(uris.get(image, image) for image in post.images))
        if not outbox.fits(inlined):
            inlined, uris = post, {}
        self.pictures_left_out += len(pictures) - len(uris)
        return inlined


def _data_uri(path: str, data: bytes) -> str:
    kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
