"""A topic's latest messages, to show how they would be read. It joins no consumer group."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress

from kafka import KafkaConsumer
from kafka.admin import OffsetSpec

from deadpan.errors import SettingsError
from deadpan.inputs import InputSettings, MessageReader, RegistryAway
from deadpan.records import Item, Rejected
from deadpan.streaming.kafka.client import connect
from deadpan.streaming.kafka.topics import KafkaAway, Subscription, Topics, unless_away

LATEST_MESSAGES = 200
_MOST_SECONDS = 10


def preview(subscription: Subscription, inputs: InputSettings, *, is_new: bool) -> list[str]:
    """What to tell the user before a run. Only a new one is refused: others must restart."""
    notes: list[str] = []
    reader, errors, items = MessageReader(inputs, notes.append), [], 0
    with suppress(KafkaAway, RegistryAway):  # The run waits for them, and says so.
        for _, item in latest_items(subscription, reader):
            items += 1
            errors += [item.error] if isinstance(item, Rejected) else []
        if items and (unmet := reader.context.unmet_choices()):
            notes.append(f"{unmet} names nothing in the latest messages.")
            if is_new:
                raise SettingsError(f"{subscription}: {notes[-1]} `deadpan inspect` shows them.")
        elif len(errors) > items / 2:
            notes.append(f"most of the latest messages cannot be read: {errors[-1]}.")
    return [f"{subscription}: {note}" for note in notes]


def latest_items(subscription: Subscription, reader: MessageReader) -> Iterator[tuple[str, Item]]:
    """Each item with its topic, partition and offset. Raises `KafkaAway` or `RegistryAway`."""
    with closing(Topics(subscription)) as topics:
        first = topics.offsets(topics.lanes(), OffsetSpec.EARLIEST)
        last = topics.offsets(first, OffsetSpec.LATEST)
    if not (ends := {partition: end for partition, end in last.items() if end > first[partition]}):
        return
    options = {"isolation_level": "read_committed", "max_poll_records": 8, "fetch_max_wait_ms": 100}
    consumer = connect(KafkaConsumer, subscription.brokers, enable_auto_commit=False, **options)
    with closing(consumer), unless_away(subscription.brokers):
        consumer.assign(list(ends))
        share = max(LATEST_MESSAGES // len(ends), 1)
        for partition, end in ends.items():
            consumer.seek(partition, max(first[partition], end - share))
        deadline = time.monotonic() + _MOST_SECONDS
        while time.monotonic() < deadline and any(consumer.position(p) < ends[p] for p in ends):
            for partition, messages in consumer.poll(timeout_ms=200).items():
                for message in (m for m in messages if m.offset < ends[partition]):
                    place = f"{partition.topic}:{partition.partition}:{message.offset}"
                    yield from ((place, item) for item in reader.read(message.value, message.key))
