"""What a bridge needs of a platform, and the two transports that platforms use."""

import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import httpx
import orjson
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from deadpan.streaming.bridges.position import Position
from deadpan.streaming.bridges.retry import Interrupted, Refused
from deadpan.streaming.bridges.tokens import Token

MAX_FRAME_BYTES = 4 << 20
PING_SECONDS = 20.0
READ_SECONDS = 30.0
"""X sends a keep-alive every 20 seconds."""

Note = Callable[[str], None]

# Outside the logging tree: at DEBUG, websockets logs request headers.
_SILENT = logging.Logger("deadpan.bridge", logging.CRITICAL)


@dataclass(frozen=True, slots=True)
class Frame:
    data: bytes = b""
    """One message for `parse_message`. Empty for a mere sign of life."""
    position: Position | None = None


class Platform(Protocol):
    name: str
    url: str
    token: Token
    can_resume: bool
    server: str | None
    """Where a platform has many, each with ids of its own."""

    def frames(self, after: Position | None, note: Note) -> AsyncGenerator[Frame, None]:
        """The frames of one connection, starting with an empty one once it is open.

        Raises `Interrupted` when connecting again may help, and `StreamError` when not.
        """


@asynccontextmanager
async def websocket(url: str, token: Token) -> AsyncIterator[ClientConnection]:
    try:
        async with connect(
            url,
            additional_headers=token.headers(url),
            user_agent_header="deadpan",
            ping_interval=PING_SECONDS,
            ping_timeout=PING_SECONDS,
            close_timeout=2,
            max_size=MAX_FRAME_BYTES,
            logger=_SILENT,
        ) as connection:
            yield connection
    except InvalidStatus as error:
        response = error.response
        body = response.body.decode(errors="replace")
        raise Refused(response.status_code, dict(response.headers.raw_items()), body) from None
    except (WebSocketException, OSError, EOFError) as error:
        raise Interrupted(str(error) or type(error).__name__) from None


@asynccontextmanager
async def http(url: str, token: Token) -> AsyncIterator[httpx.AsyncClient]:
    """A client for paths under `url`. It follows no redirects, and raises `Refused` for errors."""
    try:
        async with httpx.AsyncClient(
            base_url=url,
            headers={"User-Agent": "deadpan"} | token.headers(url),
            timeout=httpx.Timeout(30, read=READ_SECONDS),
            event_hooks={"response": [_raise_refusal]},
        ) as client:
            yield client
    except httpx.ReadTimeout:
        raise Interrupted(f"nothing came for {READ_SECONDS:g} s") from None
    except httpx.HTTPError as error:
        raise Interrupted(str(error) or type(error).__name__) from None


async def _raise_refusal(response: httpx.Response) -> None:
    if not response.is_success:
        await response.aread()
        raise Refused(response.status_code, response.headers, response.text)


def peek(data: bytes) -> dict[str, Any]:
    """A message's fields, or none if it is no JSON object. `parse_message` says what is wrong."""
    try:
        fields = orjson.loads(data)
    except orjson.JSONDecodeError:
        return {}
    return fields if isinstance(fields, dict) else {}
