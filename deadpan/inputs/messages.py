"""Reading a Kafka message, which has no neighbours to go by."""

import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from deadpan.inputs.formats.decoding import Unreadable, load_json
from deadpan.inputs.formats.links import UNIQUE_ANYWHERE, with_digest
from deadpan.inputs.formats.reading import Notes, or_rejected
from deadpan.inputs.formats.recognition import parse_message, understand
from deadpan.inputs.registry import FRAME_BYTES, FRAMED_JSON, Registry, is_framed
from deadpan.inputs.settings import InputSettings
from deadpan.records import Item, Rejected


class MessageReader:
    def __init__(self, settings: InputSettings, note: Callable[[str], None] | None = None) -> None:
        """`note` is told, once each, what was taken for a field and what is in doubt."""
        notes = Notes(note or (lambda _: None))
        self.context = replace(settings.context(), note=notes.add)
        self._registry = Registry(settings)

    def read(self, value: bytes | None, key: bytes | None = None, topic: str = "") -> list[Item]:
        """What is unreadable comes back `Rejected`. Raises only `RegistryAway`.

        Give the `topic` if several are read: each may count its ids from 1.
        """
        if value is None:
            items = or_rejected(lambda: self._tombstone(key or b""), key or b"")
        elif is_framed(value):
            items = or_rejected(lambda: understand(self._load(value), self.context), value)
        else:
            items = parse_message(value, self.context)
        return [_within(topic, item) for item in items] if topic else items

    def _load(self, data: bytes) -> Any:
        if FRAMED_JSON.match(data):
            return load_json(data[FRAME_BYTES:])
        return self._registry.read_avro(io.BytesIO(data)) if is_framed(data) else load_json(data)

    def _tombstone(self, key: bytes) -> list[Item]:
        """It deletes a post if its key names the post's id. A bare key could be anything's."""
        with suppress(Unreadable):
            if isinstance(fields := self._load(key), dict):
                return understand(fields, replace(self.context, is_deleting=True))
        return understand(None, self.context)


def _within(topic: str, item: Item) -> Item:
    if isinstance(item, Rejected) or not item.id or item.key != item.id:
        return item
    key = item.id if UNIQUE_ANYWHERE.fullmatch(item.id) else with_digest(item.id, topic)
    return replace(item, key=key)
