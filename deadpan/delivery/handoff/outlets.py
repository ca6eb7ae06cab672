"""The message that a post becomes, and the places it can go."""

from collections.abc import Iterator, Sequence

import orjson
import polars as pl
from kafka import KafkaProducer
from kafka.errors import KafkaError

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


def to_send(rows: pl.LazyFrame, wanted: pl.Expr) -> pl.DataFrame:
    # Inline pictures would outgrow a message, and a path means nothing to the receiver.
    links = pl.col("images").list.filter(pl.element().str.contains("^(?i)https?://"))
    posts = rows.select(*HANDED_OFF, withdrawn=~wanted).with_columns(links)
    return posts.collect(engine="streaming").sort("processed_at")


def erased(post: Row) -> Row:
    """Every field of a post is there, so that a receiver which expects one does not fail."""
    empty = {"text": "", "images": [], "hashtags": [], "mentions": [], "status": ERASED}
    own = post | {"watches": post["watches"] or [], "withdrawn": True}
    return dict.fromkeys(HANDED_OFF) | empty | own


def to_message(post: Row, truncated: bool = False) -> bytes:
    content = {"format_version": FORMAT_VERSION, **post, "truncated": truncated}
    message = orjson.dumps(content, option=orjson.OPT_UTC_Z)
    if truncated or len(message) <= _MAX_BYTES:
        return message
    return to_message({name: _cut(value) for name, value in post.items()}, truncated=True)


def _cut(value: object, length: int = _LONGEST_VALUE) -> object:
    if isinstance(value, list):
        return [_cut(element, 500) for element in value[:10]]
    return value[:length] if isinstance(value, str) else value


class WebhookOutlet(Webhook):
    state_name = "handoff-webhook"  # Not named for the URL, so a new one goes on where this was.
    at_once = 1

    def send(self, posts: Sequence[Row]) -> None:
        for post in posts:
            self.post(to_message(post))


class TopicOutlet:
    at_once = 500
    """How many posts `send` takes."""

    def __init__(self, brokers: Brokers | str, topic: str) -> None:
        self.name = f"the topic {topic}"
        self.state_name = f"handoff-topic-{topic[:200]}"
        self._brokers, self._topic = brokers, topic
        self._producer: KafkaProducer | None = None

    def send(self, posts: Sequence[Row]) -> None:
        """Returns once all have been acknowledged."""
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


Outlet = WebhookOutlet | TopicOutlet


def outlets(settings: HandoffSettings, brokers: Brokers | str | None) -> Iterator[Outlet]:
    if settings.handoff_topic:
        if not brokers:
            raise StreamError("handoff_topic needs Kafka's address. Give --brokers.")
        yield TopicOutlet(brokers, settings.handoff_topic)
    if url := settings.handoff_webhook:
        yield WebhookOutlet("the webhook", url, settings.handoff_auth, settings.handoff_secret)
