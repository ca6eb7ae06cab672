"""A Mastodon server's streaming API, over a websocket."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urlencode

import orjson
from websockets.exceptions import ConnectionClosed

from deadpan.streaming.bridges.connection import Frame, Note, http, peek, websocket
from deadpan.streaming.bridges.position import Position
from deadpan.streaming.bridges.retry import Refused
from deadpan.streaming.bridges.tokens import Token
from deadpan.streaming.formats.values import text_at

_PATH = "/api/v1/streaming"


class Mastodon:
    name = "Mastodon"
    can_resume = False

    def __init__(self, url: str, streams: list[str], token: Token) -> None:
        self.url, self.token = url.removesuffix(_PATH), token
        self._subscriptions = [_subscription(stream) for stream in streams]

    async def frames(self, after: Position | None, note: Note) -> AsyncGenerator[Frame, None]:
        # Servers that only imitate Mastodon may read the URL but no subscribe messages.
        first, *others = self._subscriptions
        address = f"{await self._streaming_server()}{_PATH}?{urlencode(first)}"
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
