"""A Mastodon server's streaming API, over a websocket."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urlencode, urlsplit

import orjson
from websockets.exceptions import ConnectionClosed

from deadpan.inputs.formats.values import Json, object_at, text_at
from deadpan.streaming.bridges.connection import Frame, Note, http, peek, websocket
from deadpan.streaming.bridges.position import Position
from deadpan.streaming.bridges.retry import Interrupted, Refused
from deadpan.streaming.bridges.tokens import Token

_PATH = "/api/v1/streaming"


class Mastodon:
    name = "Mastodon"
    can_resume = False

    def __init__(self, url: str, streams: list[str], token: Token) -> None:
        self.url, self.token = url.removesuffix(_PATH), token
        self.server: str | None = urlsplit(url).netloc.lower()
        self._streams = streams

    async def frames(self, after: Position | None, note: Note) -> AsyncGenerator[Frame, None]:
        # Servers that only imitate Mastodon may read the URL but no subscribe messages.
        first, *others = map(_subscription, self._streams)
        address = f"{await self._streaming_server()}{_PATH}?{urlencode(first)}"
        await self._mention_disabled_feeds(note)
        async with websocket(address, self.token) as connection:
            with suppress(ConnectionClosed):  # What arrived before that is still to be read.
                for other in others:
                    await connection.send(orjson.dumps({"type": "subscribe"} | other), text=True)
            data = b""
            while True:
                yield Frame(data, Position(url=self.url, at=datetime.now(UTC)))
                data = await connection.recv(decode=False)
                message = peek(data)
                if "error" in message:  # A subscription was refused; the socket would stay silent.
                    status = message.get("status")
                    raise Refused(status if type(status) is int else 400, {}, str(message["error"]))

    async def _mention_disabled_feeds(self, note: Note) -> None:
        """A disabled feed still takes subscribers, and sends them nothing but deletions."""
        if self.url.startswith("ws"):
            return
        with suppress(Interrupted):  # Servers before 4.0 have no such description.
            async with http(self.url, self.token) as client:
                description = peek((await client.get("/api/v2/instance")).content)
            access = object_at(description, "configuration", "timelines_access")
            for stream in self._streams:
                if origins := _disabled(stream, access):
                    note(
                        f"{self.url} has disabled {' and '.join(origins)} posts in the stream "
                        f"{stream}. They will not arrive, unless your role there may view feeds. "
                        "Choose another --mastodon-stream, or another server."
                    )

    async def _streaming_server(self) -> str:
        """Large servers stream from another host, which they name in their description."""
        if self.url.startswith("ws"):
            return self.url
        own = "ws" + self.url.removeprefix("http")
        try:
            async with http(self.url, self.token) as client:
                description = peek((await client.get("/api/v1/instance")).content)
        except Refused as error:
            if not error.blames_request:
                raise
            return own
        named = text_at(description, "urls", "streaming_api").rstrip("/").removesuffix(_PATH)
        return named if named.startswith(("wss://", "ws://")) else own


def _subscription(stream: str) -> dict[str, str]:
    if stream.startswith("#"):
        return {"stream": "hashtag", "tag": stream[1:]}
    if stream.startswith("list:"):
        return {"stream": "list", "list": stream.removeprefix("list:")}
    return {"stream": stream}


def _disabled(stream: str, access: Json) -> list[str]:
    if stream.startswith("#"):
        feeds = object_at(access, "hashtag_feeds")
    else:
        feeds = object_at(access, "live_feeds") if stream.startswith("public") else {}
    origins = ["local", "remote"]
    wanted = [origin for origin in origins if origin in stream.split(":")[1:]] or origins
    return [origin for origin in wanted if feeds.get(origin) == "disabled"]
