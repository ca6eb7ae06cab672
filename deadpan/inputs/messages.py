"""Reading a Kafka message."""

from collections.abc import Callable

from deadpan.errors import StreamError
from deadpan.inputs.formats import Context, parse_message
from deadpan.inputs.formats.columns import parse_choices
from deadpan.inputs.settings import InputSettings
from deadpan.records import Item


class RegistryAway(StreamError):
    """The registry does not answer. The message is fine: wait, and read it again."""


class MessageReader:
    def __init__(self, settings: InputSettings, note: Callable[[str], None] | None = None) -> None:
        columns = parse_choices(settings.column)
        self._context = Context(columns=columns, date_order=settings.date_order)

    def read(self, value: bytes | None, key: bytes | None = None) -> list[Item]:
        return parse_message(value or b"", self._context)
