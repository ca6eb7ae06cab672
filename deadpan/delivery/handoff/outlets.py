"""The message that a post becomes, and the places it can go."""

from collections.abc import Sequence
from typing import Protocol

import orjson
from kafka import KafkaProducer
from kafka.errors import KafkaError
from pydantic import SecretStr

from deadpan.delivery.handoff.cursor import Erasure
from deadpan.delivery.handoff.settings import HandoffSettings
from deadpan.delivery.webhook import DeliveryError, Webhook
from deadpan.errors import StreamError
from deadpan.store.schema import ERASED, HANDED_OFF, Row
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from deadpan.streaming.kafka.settings import Brokers

FORMAT_VERSION = 1

_MAX_BYTES = 500_000
"""Well under the 1 MiB at which most topics and web servers stop."""
_LONGEST_VALUE = 3000
_ACKNOWLEDGE_SECONDS = 30


class Outlet(Protocol):
    name: str
    state_name: str
    at_once: int
    """How many posts `send` takes."""

    def send(self, posts: Sequence[Row]) -> None:
        """Returns once all have been acknowledged."""

    def close(self) -> None: ...


def outlets(settings: HandoffSettings, brokers: Brokers | str | None) -> list[Outlet]:
    found: list[Outlet] = []
    if settings.handoff_topic:
        if not brokers:
            raise StreamError("handoff_topic needs Kafka's address. Give --brokers.")
        found.append(TopicOutlet(brokers, settings.handoff_topic))
    if settings.handoff_webhook:
        found.append(
            WebhookOutlet(settings.handoff_webhook, settings.handoff_auth, settings.handoff_secret)
        )
    return found


def erased(erasure: Erasure) -> Row:
    """Every field of a post is there, so that a receiver which expects one does not fail."""
    empty = {"text": "", "images": [], "hashtags": [], "mentions": [], "status": ERASED}
    return dict.fromkeys(HANDED_OFF) | empty | vars(erasure) | {"watches": erasure.watches or []}


def to_message(post: Row) -> bytes:
    message = _dump(post, truncated=False)
    if len(message) > _MAX_BYTES:
        return _dump({name: _cut(value) for name, value in post.items()}, truncated=True)
    return message


def _dump(post: Row, *, truncated: bool) -> bytes:
    content = {"format_version": FORMAT_VERSION, **post, "truncated": truncated}
    return orjson.dumps(content, option=orjson.OPT_UTC_Z)


def _cut(value: object, length: int = _LONGEST_VALUE) -> object:
    if isinstance(value, list):
        return [_cut(element, 500) for element in value[:10]]
    return value[:length] if isinstance(value, str) else value


class WebhookOutlet:
    name = "the webhook"
    state_name = "handoff-webhook"  # Not named for the URL, so a new one goes on where this was.
    at_once = 1

    def __init__(
        self, url: SecretStr, auth: SecretStr | None = None, secret: SecretStr | None = None
    ) -> None:
        self._webhook = Webhook(self.name, url, auth, secret)

    def send(self, posts: Sequence[Row]) -> None:
        for post in posts:
            self._webhook.post(to_message(post))

    def close(self) -> None:
        self._webhook.close()


class TopicOutlet:
    at_once = 500

    def __init__(self, brokers: Brokers | str, topic: str) -> None:
        self.name = f"the topic {topic}"
        self.state_name = f"handoff-topic-{topic[:200]}"
        self._brokers, self._topic = brokers, topic
        self._producer: KafkaProducer | None = None

    def send(self, posts: Sequence[Row]) -> None:
        if self._producer is None:
            ensure_topic(self._brokers, self._topic)
            self._producer = open_producer(self._brokers)
        try:
            sends = [
                self._producer.send(
                    self._topic, to_message(post), post["key"][:_LONGEST_VALUE].encode()
                )
                for post in posts
            ]
            for sent in sends:
                sent.get(_ACKNOWLEDGE_SECONDS)
        except KafkaError as error:
            self.close()
            raise DeliveryError(f"Kafka did not take posts for {self.name}: {error}") from None

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close(timeout=1)
