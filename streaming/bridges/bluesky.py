"""Bluesky's Jetstream. The URL's path says which of its two wire formats a server speaks."""

import asyncio
import re
from collections.abc import AsyncGenerator
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlencode, urlsplit

from deadpan.inputs.formats.times import time_or_none
from deadpan.inputs.formats.values import Json, object_at, text_at
from deadpan.streaming.bridges.connection import MAX_FRAME_BYTES, Frame, Note, peek, websocket
from deadpan.streaming.bridges.position import Position, describe_gap
from deadpan.streaming.bridges.retry import Interrupted, Refused
from deadpan.streaming.bridges.tokens import Token

SILENCE_SECONDS = 60.0
"""The whole network never rests this long. A filtered stream may, so there only pings decide."""

_V2_PATH = "/xrpc/network.bsky.jetstream.subscribeEvents"
_FILTERS = {"dids", "wantedDids", "collections", "wantedCollections", "kinds"}
_POSTS = "app.bsky.feed.post"
_EPOCH = datetime.fromtimestamp(0, UTC)
# Servers' clocks differ, so a move to another server overlaps a little.
_OVERLAP = timedelta(seconds=5)
_REMEMBERED = timedelta(hours=36)
_STILL_NEW = timedelta(days=1)
_TID_DIGITS = "234567abcdefghijklmnopqrstuvwxyz"
_TID = re.compile("[2-7a-b][2-7a-z]{12}")


class Bluesky:
    name = "Bluesky"
    token = Token()
    can_resume = True
    server: str | None = None

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        scheme = parts.scheme.replace("http", "ws")
        self.url = parts._replace(scheme=scheme, path=parts.path or _V2_PATH, query="").geturl()
        self._is_v1 = parts.path.endswith("/subscribe")
        self._query = parse_qs(parts.query)
        self._expired: Position | None = None
        self._silence = None if self._query.keys() & _FILTERS else SILENCE_SECONDS
        self._resyncing = ""

    async def frames(self, after: Position | None, note: Note) -> AsyncGenerator[Frame, None]:
        cursor = self._cursor(after)
        try:
            async with websocket(self._address(cursor), self.token) as connection:
                yield Frame()
                while True:
                    try:
                        async with asyncio.timeout(self._silence):
                            data = await connection.recv(decode=False)
                    except TimeoutError:
                        raise Interrupted(f"nothing came for {SILENCE_SECONDS:g} s") from None
                    event = _event(data, note)
                    if cursor is not None and event.get("seq") == cursor:
                        continue  # The cursor is inclusive.
                    position = self._position(event)
                    if position and after:
                        if self._has_skipped(after, position):
                            note(describe_gap(after.at, position.at))
                        after = None
                    if not self._is_v1 and position and _is_history(event, position.at):
                        self._mention_resync(text_at(event, "did"), note)
                        data = b""
                    yield Frame(data, position)
        except Refused as error:
            if after is None or after == self._expired or "CursorTooOld" not in error.body:
                raise
            self._expired = after
            raise Interrupted("the saved cursor is older than the server remembers") from None

    def _has_skipped(self, after: Position, first: Position) -> bool:
        """A cursor older than the server's memory is moved forward, often without a word."""
        if self._silence:
            return first.at - after.at > timedelta(seconds=self._silence)
        return after == self._expired or first.at - after.at > _REMEMBERED

    def _mention_resync(self, account: str, note: Note) -> None:
        if account != self._resyncing:
            self._resyncing = account
            note(f"Leaving out old posts of {account}, which Bluesky sends as if they were new.")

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


def _is_history(event: Json, at: datetime) -> bool:
    """When version 2 reads an account anew, it sends each of its posts as just created.

    A client's clock may be wrong, so the time in the record's key must agree.
    """
    commit = object_at(event, "commit") or event
    if commit.get("operation") != "create":
        return False
    created = time_or_none(text_at(commit, "record", "createdAt"))
    times = [time for time in (created, _time_in_key(text_at(commit, "rkey"))) if time]
    return bool(times) and at - max(times) > _STILL_NEW


def _time_in_key(key: str) -> datetime | None:
    """A timestamp identifier is microseconds in base 32, then two digits that name a clock."""
    if not _TID.fullmatch(key):
        return None
    places = enumerate(reversed(key[:-2]))
    return _EPOCH + timedelta(microseconds=sum(_TID_DIGITS.index(d) * 32**n for n, d in places))
