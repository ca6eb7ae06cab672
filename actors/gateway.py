"""The Gateway deployment: the HTTP API, on the same detector and explainer as the feed."""

from typing import Any

from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel, Field, ValidationError, model_validator
from ray import serve

from deadpan.actors.remote import Handle, RemoteModels
from deadpan.actors.sockets import bind_to_node_address
from deadpan.models.config import PictureConfig
from deadpan.models.verdicts import Result
from deadpan.streaming.formats.values import language
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.streaming.post import Post
from deadpan.streaming.scoring import Scorer

MAX_BODY_BYTES = 32 << 20


class Message(BaseModel):
    """deadpan's own message. Keys that play no part in scoring are let be."""

    text: str | None = None
    images: list[str] | None = Field(default=None, description="URLs or data URIs.")
    lang: str | None = Field(
        default=None,
        description="Only English is scored. Without this, other languages are detected.",
    )

    @model_validator(mode="before")
    @classmethod
    def _no_picture_is_overlooked(cls, body: Any) -> Any:
        if isinstance(body, dict) and body.get("image") and "images" not in body:
            raise ValueError('pictures go in "images", a list')
        return body

    @model_validator(mode="after")
    def _has_content(self) -> "Message":
        if not (self.text or "").strip() and not self.images:
            raise ValueError('a post needs "text" or "images"')
        return self


# Serve copies the ingress class when it is decorated, so what it calls comes first.
async def _read_message(request: Request) -> Message:
    """By hand, because FastAPI would read a body of any size."""
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"A request holds at most {MAX_BODY_BYTES >> 20} MiB.")
    try:
        return Message.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "body"
        raise HTTPException(
            422, f"{where}: {problem['msg'].removeprefix('Value error, ')}"
        ) from None


api = FastAPI(title="deadpan", version="1", docs_url=None, redoc_url=None)
_BODY = {"required": True, "content": {"application/json": {"schema": Message.model_json_schema()}}}


@serve.deployment(max_ongoing_requests=64)
@serve.ingress(api)
class Gateway:
    def __init__(
        self,
        settings: PictureSettings,
        pictures: PictureConfig,
        detector: Handle,
        explainer: Handle | None,
        consumer: Handle,
    ) -> None:
        """`consumer` is never called: Serve starts only the deployments that the ingress holds."""
        bind_to_node_address()
        self._scorer = Scorer(RemoteModels(detector, explainer, pictures), settings)

    @api.post("/v1/analyze", openapi_extra={"requestBody": _BODY})
    async def analyze(self, request: Request) -> Result:
        """Score one post, and explain it if it is sarcastic. Nothing is stored."""
        message = await _read_message(request)
        post = Post(
            text=message.text or "", images=tuple(message.images or ()), lang=language(message.lang)
        )
        [columns] = await self._scorer.score([(post, {})])
        return Result(**columns)
