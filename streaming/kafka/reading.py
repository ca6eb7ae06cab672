"""From messages to the items that a run keeps. One that kills or hangs its reader is rejected."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from deadpan.inputs import MessageReader, RegistryAway
from deadpan.inputs.settings import InputSettings
from deadpan.records import Item, Rejected
from deadpan.streaming.selection.selector import Selector
from deadpan.streaming.workers import Broke, Workers, seconds_to_read

_MOST_WORKERS = 4  # One does it all, unless it is held up.
_REGISTRY_PAUSE_SECONDS = 2


class Message(NamedTuple):
    lane: str
    offset: int
    key: bytes | None = None
    value: bytes | None = None
    topic: str = ""
    """Only where several are read, since each may count its ids from 1."""

    @property
    def size(self) -> int:
        return len(self.value or b"")

    def key_of(self, number: int) -> str:
        """For an item of it that has no key of its own."""
        return f"{self.lane}:{self.offset}:{number}"


Kept = dict[int, Item]
"""The wanted items of one message, by their number in it."""


class Reader:
    def __init__(self, inputs: InputSettings, selector: Selector) -> None:
        self._workers = Workers("reading", partial(_Reading, inputs, selector), _MOST_WORKERS)
        self._closed = threading.Event()
        self._waiting: dict[int, str] = {}

    @property
    def waiting(self) -> str | None:
        """Why the Schema Registry cannot be used, while any message waits for it."""
        return next(iter(self._waiting.copy().values()), None)

    def read(self, messages: Sequence[Message]) -> Future[list[Kept]]:
        return self._workers.threads.submit(self._read, messages)

    def close(self) -> None:
        self._closed.set()
        self._workers.close()

    def _read(self, messages: Sequence[Message]) -> list[Kept]:
        seconds = seconds_to_read(sum(one.size for one in messages))
        while isinstance(answer := self._workers.do(messages, seconds), RegistryAway):
            self._waiting[threading.get_ident()] = str(answer)
            if self._closed.wait(_REGISTRY_PAUSE_SECONDS):
                raise answer
        self._waiting.pop(threading.get_ident(), None)
        if not isinstance(answer, Broke):
            return answer
        if len(messages) > 1:
            return [kept for message in messages for kept in self._read([message])]
        error = f"the record broke its reader each time that it was read alone: {answer.reason}"
        return [{0: Rejected(error=error, raw=messages[0].value or b"")}]


class _Reading:
    """Runs in the worker."""

    def __init__(self, inputs: InputSettings, selector: Selector) -> None:
        self._reader, self._selector = MessageReader(inputs), selector

    def __call__(self, messages: Sequence[Message]) -> list[Kept] | RegistryAway:
        try:
            return [self._kept(message) for message in messages]
        except RegistryAway as away:
            return away

    def _kept(self, message: Message) -> Kept:
        items = enumerate(self._reader.read(message.value, message.key, message.topic))
        return {
            number: kept
            for number, item in items
            if (kept := self._selector.keep(item, message.key_of(number))) is not None
        }
