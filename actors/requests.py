"""Reading the API's requests, within limits. By hand, as FastAPI would read a body of any size."""

import asyncio
import time
from collections.abc import AsyncGenerator
from typing import TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, Field, ValidationError, model_validator
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from deadpan.languages import language_code
from deadpan.records import Post, ToScore

MAX_BODY_BYTES = 32 << 20
MAX_POSTS = 256
_MAX_FILES = 16
_SILENCE_SECONDS = 10
"""A body may pause for this long, and fall this far behind the slowest rate."""
_SLOWEST_BYTES_PER_SECOND = 64 << 10

Body = TypeVar("Body", bound=BaseModel)


class Message(BaseModel):
    """deadpan's own message. Keys that play no part in scoring are let be."""

    text: str | None = None
    images: list[str] | None = Field(default=None, description="URLs or data URIs.", fail_fast=True)
    lang: str | None = Field(
        default=None,
        description="Only English is scored. Without this, other languages are detected.",
    )
    reply_to_text: str | None = Field(default=None, description="The text that this post answers.")

    @model_validator(mode="before")
    @classmethod
    def _no_picture_is_overlooked(cls, body: object) -> object:
        if isinstance(body, dict) and body.get("image") and "images" not in body:
            raise ValueError('pictures go in "images", a list')
        return body

    @model_validator(mode="after")
    def _has_content(self) -> "Message":
        if not (self.text or "").strip() and not self.images:
            raise ValueError('a post needs "text" or "images"')
        return self

    @property
    def post(self) -> Post:
        return Post(
            text=self.text or "",
            images=tuple(self.images or ()),
            lang=language_code(self.lang),
            reply_to_text=self.reply_to_text,
        )


class Messages(BaseModel):
    posts: list[Message] = Field(max_length=MAX_POSTS, fail_fast=True)


async def read_json(request: Request, schema: type[Body]) -> Body:
    body = b"".join([part async for part in _limited(request)])
    try:
        return schema.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise _refusal(error) from None


async def read_upload(request: Request) -> ToScore:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise HTTPException(415, "An upload is multipart/form-data, with `text` and `image`.")
    parser = MultiPartParser(
        request.headers, _limited(request), max_files=_MAX_FILES, max_fields=16
    )
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(422, f"body: {error}") from None
    try:
        pictures: dict[str, bytes] = {}
        for name, part in form.multi_items():
            if isinstance(part, UploadFile) != (name == "image"):
                raise HTTPException(422, f"{name:.40}: `image` is a file, and nothing else is.")
            if isinstance(part, UploadFile):
                pictures[f"upload-{len(pictures)}"] = await part.read()
        fields = {name: form.get(name) for name in ("text", "lang", "reply_to_text")}
        return ToScore(Message.model_validate({**fields, "images": [*pictures]}).post, pictures)
    except ValidationError as error:
        raise _refusal(error) from None
    finally:
        await form.close()


async def _limited(request: Request) -> AsyncGenerator[bytes, None]:
    too_large = HTTPException(413, f"A request holds at most {MAX_BODY_BYTES >> 20} MiB.")
    declared, size = request.headers.get("content-length", ""), 0
    if declared.isdecimal() and int(declared) > MAX_BODY_BYTES:
        raise too_large
    parts, started = request.stream(), time.monotonic()
    while True:
        behind = max(0.0, time.monotonic() - started - size / _SLOWEST_BYTES_PER_SECOND)
        try:
            async with asyncio.timeout(_SILENCE_SECONDS - behind):
                part = await anext(parts, None)
        except (TimeoutError, ClientDisconnect):
            reason = "The request's body did not arrive in time."
            raise HTTPException(408, reason, {"Connection": "close"}) from None
        if part is None:
            return
        if (size := size + len(part)) > MAX_BODY_BYTES:
            raise too_large
        yield part


def _refusal(error: ValidationError) -> HTTPException:
    problem = error.errors()[0]
    if problem["type"] == "too_long":
        return HTTPException(413, f"A batch holds at most {MAX_POSTS} posts.")
    where = ".".join(map(str, problem["loc"])) or "body"
    return HTTPException(422, f"{where}: {problem['msg'].removeprefix('Value error, ')}")
