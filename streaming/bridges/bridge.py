"""Keeps one platform's stream flowing into Kafka, at least once where the platform can resume."""

import asyncio
import hashlib
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

from platformdirs import user_state_path

from deadpan.errors import StreamError
from deadpan.inputs.formats import parse_message
from deadpan.records import Item, Rejected
from deadpan.streaming.bridges.connection import Frame, Note, Platform
from deadpan.streaming.bridges.position import Position, PositionFile, describe_gap
from deadpan.streaming.bridges.retry import Interrupted, Refused, Waits
from deadpan.streaming.kafka.client import describe_topic, ensure_topic
from deadpan.streaming.kafka.outbox import Outbox
from deadpan.streaming.kafka.settings import Brokers
from deadpan.streaming.selection.selector import Selector

_SAVE_SECONDS = 0.5
_FLUSH_SECONDS = 15
# A server that accepts connections only to drop them must still see the waits grow.
_STABLE_SECONDS = 60
_MAX_MESSAGE_CHARACTERS = 400


class Bridge:
    def __init__(self, platform: Platform, selector: Selector, note: Note) -> None:
        self._platform, self._selector = platform, selector
        self._note: Note = lambda message: note(self._presentable(message))
        self._connected_at: float | None = None
        self._has_connected = False
        self._received: Position | None = None
        """Where the next connection resumes. It runs ahead of what Kafka has confirmed."""

    def run(
        self,
        brokers: Brokers | str,
        topic: str,
        cursor_file: Path | None,
        stop: threading.Event,
        on_progress: Callable[[Counter[type[Item]]], None],
    ) -> Counter[type[Item]]:
        """Blocks until `stop` is set, and returns what Kafka has confirmed."""
        ensure_topic(brokers, topic)
        with PositionFile.claim(cursor_file or self._default_file(brokers, topic)) as file:
            self._received = file.saved
            self._outbox = Outbox[Position](brokers, topic)
            try:
                asyncio.run(self._supervise(file, stop, on_progress))
            except StreamError as error:
                raise StreamError(self._presentable(str(error))) from None
            finally:
                try:
                    self._outbox.close(_FLUSH_SECONDS)
                finally:
                    file.save(self._outbox.confirmed)
        return self._outbox.counts

    def _default_file(self, brokers: Brokers | str, topic: str) -> Path:
        # With the topic's id, so that a new topic of the same name starts from the present.
        route = f"{self._platform.url} {describe_topic(brokers, topic).id}"
        name = f"{self._platform.name.lower()}-{hashlib.sha256(route.encode()).hexdigest()[:16]}"
        return user_state_path("deadpan") / "bridges" / f"{name}.json"

    async def _supervise(
        self,
        file: PositionFile,
        stop: threading.Event,
        on_progress: Callable[[Counter[type[Item]]], None],
    ) -> None:
        reader = asyncio.create_task(self._stay_connected())  # asyncio.run cancels it at the end.
        while not stop.is_set():
            await asyncio.wait([reader], timeout=_SAVE_SECONDS)
            if reader.done():
                reader.result()
            self._outbox.collect()
            file.save(self._outbox.confirmed)
            on_progress(self._outbox.counts)

    async def _stay_connected(self) -> None:
        waits = Waits()
        while True:
            self._connected_at = None
            try:
                await self._read_connection()
            except Interrupted as error:
                self._fail_if_hopeless(error)
                if self._connected_at and time.monotonic() - self._connected_at > _STABLE_SECONDS:
                    waits = Waits()
                seconds = waits.seconds_after(error)
                self._note(
                    f"No connection to {self._platform.name}, next try in {seconds:.1f} s: {error}"
                )
                await asyncio.sleep(seconds)

    async def _read_connection(self) -> None:
        async with aclosing(self._platform.frames(self._received, self._note)) as frames:
            async for frame in frames:
                if self._connected_at is None:
                    self._announce(frame)
                self._forward(frame)
                while self._outbox.is_full:
                    await asyncio.sleep(0.05)
                    self._outbox.collect()
        raise Interrupted("the server ended the stream")

    def _announce(self, first: Frame) -> None:
        self._connected_at, self._has_connected = time.monotonic(), True
        platform, last = self._platform, self._received
        self._note(f"Connected to {platform.name} at {platform.url}.")
        if last and platform.can_resume:
            self._note(f"Resuming from {last.at:%Y-%m-%d %H:%M:%S} UTC.")
        elif last and first.position:
            self._note(describe_gap(last.at, first.position.at))

    def _forward(self, frame: Frame) -> None:
        for item in parse_message(frame.data):
            if self._platform.server and not isinstance(item, Rejected):
                item = replace(item, server=self._platform.server)
            if kept := self._selector.keep(item, ""):
                self._outbox.send(kept, f"a post from {self._platform.name}")
        if frame.position:
            self._received = frame.position
            self._outbox.mark(frame.position)

    def _fail_if_hopeless(self, error: Interrupted) -> None:
        """A request that has worked before and now gets, say, 404 has met a server in trouble."""
        if not isinstance(error, Refused) or not error.blames_request:
            return
        platform = self._platform
        refusal = f"{platform.name} at {platform.url} refused the bridge"
        if error.status in (401, 403) and platform.token.advice:
            raise StreamError(f"{refusal}. {platform.token.advice} It answered {error}")
        if not self._has_connected:
            raise StreamError(f"{refusal}: {error}")

    def _presentable(self, message: str) -> str:
        """Shortened only after scrubbing, so that no half of a token is left."""
        return self._platform.token.scrub(message)[:_MAX_MESSAGE_CHARACTERS]
