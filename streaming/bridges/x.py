"""X's filtered stream (API v2): one long HTTP response, with a post on each line."""

from collections.abc import AsyncGenerator, AsyncIterator
from datetime import UTC, datetime

from deadpan.errors import StreamError
from deadpan.inputs.formats.values import objects_at
from deadpan.streaming.bridges.connection import MAX_FRAME_BYTES, Frame, Note, http, peek
from deadpan.streaming.bridges.position import Position
from deadpan.streaming.bridges.retry import Interrupted
from deadpan.streaming.bridges.tokens import Token
from deadpan.streaming.bridges.x_rules import describe_error, set_rules, to_rule
from deadpan.streaming.selection.watch import Watch

# X leaves out every field that is not asked for.
_FIELDS = {
    "tweet.fields": "attachments,author_id,created_at,entities,lang,note_tweet,"
    "possibly_sensitive,public_metrics,referenced_tweets",
    "expansions": "attachments.media_keys,author_id,referenced_tweets.id,"
    "referenced_tweets.id.attachments.media_keys",
    "media.fields": "preview_image_url,type,url",
}


class X:
    name = "X"
    can_resume = False
    server: str | None = None

    def __init__(self, url: str, watches: list[Watch], token: Token) -> None:
        if not token.secret:
            raise StreamError(f"X needs an app's bearer token. {token.advice}")
        self.url, self.token = url.removesuffix("/2"), token
        self._rules = {to_rule(watch): watch.name for watch in watches}
        self._rules_are_set = False

    async def frames(self, after: Position | None, note: Note) -> AsyncGenerator[Frame, None]:
        async with http(self.url, self.token) as client:
            if not self._rules_are_set:
                await set_rules(client, self._rules, note)
                self._rules_are_set = True
            async with client.stream("GET", "/2/tweets/search/stream", params=_FIELDS) as response:
                yield self._frame(b"")
                async for line in _lines(response.aiter_bytes()):
                    message = peek(line)
                    if "data" not in message:
                        for error in objects_at(message, "errors"):
                            note(f"X says: {describe_error(error)}")
                    yield self._frame(line)

    def _frame(self, data: bytes) -> Frame:
        return Frame(data, Position(url=self.url, at=datetime.now(UTC)))


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Whole lines only. httpx's own would also split at a U+2028 within a post."""
    pending = bytearray()
    async for chunk in chunks:
        *endings, rest = chunk.split(b"\n")
        for ending in endings:
            yield bytes(pending + ending).strip()
            pending.clear()
        pending += rest
        if len(pending) > MAX_FRAME_BYTES:
            raise Interrupted(f"a line is longer than {MAX_FRAME_BYTES >> 20} MiB")
