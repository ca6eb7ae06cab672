"""Bluesky's Jetstream. The URL's path says which of its two wire formats a server speaks."""

import asyncio
from collections.abc import AsyncGenerator
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlencode, urlsplit

from deadpan.streaming.bridges.connection import MAX_FRAME_BYTES, Frame, Note, peek, websocket
from deadpan.streaming.bridges.position import Position, describe_gap
from deadpan.streaming.bridges.retry import Interrupted, Refused
from deadpan.streaming.bridges.tokens import Token
from deadpan.streaming.formats.times import time_or_none
from deadpan.streaming.formats.values import Json, object_at, text_at

SILENCE_SECONDS = 60.0
"""The network never rests this long, so a server that only answers pings has stalled."""

_V2_PATH = "/xrpc/network.bsky.jetstream.subscribeEvents"
_POSTS = "app.bsky.feed.post"
_EPOCH = datetime.fromtimestamp(0, UTC)
# Servers' clocks differ, so a move to another server overlaps a little.
_OVERLAP = timedelta(seconds=5)


class Bluesky:
    name = "Bluesky"
    token = Token()
    can_resume = True

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        scheme = parts.scheme.replace("http", "ws")
        self.url = parts._replace(scheme=scheme, path=parts.path or _V2_PATH, query="").geturl()
        self._is_v1 = parts.path.endswith("/subscribe")
        self._query = parse_qs(parts.query)
        self._expired: Position | None = None

    async def frames(self, after: Position | None, note: Note) -> AsyncGenerator[Frame, None]:
        cursor = self._cursor(after)
        try:
            async with websocket(self._address(cursor), self.token) as connection:
                yield Frame()
                while True:
                    try:
                        async with asyncio.timeout(SILENCE_SECONDS):
                            data = await connection.recv(decode=False)
                    except TimeoutError:
                        raise Interrupted(f"nothing came for {SILENCE_SECONDS:g} s") from None
                    event = _event(data, note)
                    if cursor is not None and event.get("seq") == cursor:
                        continue  # The cursor is inclusive.
                    position = self._position(event)
                    if position and after:
                        # A cursor older than the server's memory is moved forward.
                        if position.at - after.at > timedelta(seconds=SILENCE_SECONDS):
                            note(describe_gap(after.at, position.at))
                        after = None
                    yield Frame(data, position)
        except Refused as error:
            if after is None or after == self._expired or "CursorTooOld" not in error.body:
                raise
            self._expired = after
            raise Interrupted("the saved cursor is older than the server remembers") from None

    def _cursor(self, after: Position | None) -> int | None:
        if after is None:
            return None
        if after.url == self.url and after.cursor is not None and after != self._expired:
            return after.cursor
        # Both formats take a time, and start from the oldest event they have if it is too old.
        return (after.at - _OVERLAP - _EPOCH) // timedelta(microseconds=1)

    def _address(self, cursor: int | None) -> str:
        query: Json = (
            {"wantedCollections": _POSTS}
            if self._is_v1
            else {"collections": _POSTS, "kinds": ["commit", "account"]}
        )
        # The server skips larger events. One would otherwise end every connection that resumes.
        query |= {"maxMessageSizeBytes": MAX_FRAME_BYTES} | self._query
        if cursor is not None:
            query["cursor"] = cursor
        return f"{self.url}?{urlencode(query, doseq=True)}"

    def _position(self, event: Json) -> Position | None:
        cursor = event.get("time_us" if self._is_v1 else "seq")
        if type(cursor) is not int:
            return None
        at = time_or_none(event.get("time_us") or event.get("time")) or datetime.now(UTC)
        return Position(url=self.url, at=at, cursor=cursor)


def _event(data: bytes, note: Note) -> Json:
    frame = peek(data)
    if frame.get("$type") == "error":
        raise Interrupted(f"{text_at(frame, 'error')} {text_at(frame, 'message')}".strip())
    event = object_at(frame, "payload") or frame
    if text_at(event, "$type").endswith("#info"):
        note(f"Bluesky says: {text_at(event, 'name')} {text_at(event, 'message')}")
    return event
