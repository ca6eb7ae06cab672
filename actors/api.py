"""The HTTP API. It knows nothing of Ray."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import generate_latest
from pydantic import BaseModel

from deadpan.actors.admission import RateLimit, check_token
from deadpan.actors.metrics import Metrics
from deadpan.actors.requests import MAX_POSTS, Message, Messages, read_json, read_upload
from deadpan.actors.settings import ApiSettings
from deadpan.actors.status import RunStatus
from deadpan.records import EXPLANATION_PENDING, Result, ToScore
from deadpan.streaming.blame import Blamed
from deadpan.streaming.scoring import Scorer

MOST_AT_ONCE = 32
ANSWER_SECONDS = 80

_MESSAGE = Message.model_json_schema()
_BATCH = {
    "type": "object",
    "required": ["posts"],
    "properties": {"posts": {"type": "array", "items": _MESSAGE, "maxItems": MAX_POSTS}},
}
_UPLOAD = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "lang": {"type": "string"},
        "reply_to_text": {"type": "string"},
        "image": {"type": "array", "items": {"type": "string", "format": "binary"}},
    },
}


class Results(BaseModel):
    results: list[Result]


def create_api(settings: ApiSettings, scorer: Scorer, status: Callable[[], RunStatus]) -> FastAPI:
    limit, requests, in_hand = RateLimit(settings.api_rate), Counter[int](), set[Request]()

    async def signed_in(
        request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]
    ) -> None:
        check_token(settings, request)

    async def admitted(request: Request) -> AsyncIterator[None]:
        try:
            check_token(settings, request)
            if len(in_hand) >= MOST_AT_ONCE:
                reason = f"The API takes {MOST_AT_ONCE} requests at once."
                raise HTTPException(429, reason, {"Retry-After": "1"})
            limit.take(1)  # Before the body is read.
            in_hand.add(request)
            yield
            requests[200] += 1
        except HTTPException as refusal:
            requests[refusal.status_code] += 1
            raise
        finally:
            in_hand.discard(request)

    async def results(posts: Sequence[ToScore]) -> list[Result]:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return [*map(_result, await scorer.score(posts))]
        except TimeoutError:
            reason = f"No detector answered within {ANSWER_SECONDS} s."
            raise HTTPException(503, reason, {"Retry-After": "10"}) from None

    api = FastAPI(title="deadpan", version="1", docs_url=None, redoc_url=None)
    scoring = APIRouter(dependencies=[Depends(admitted), Depends(signed_in)])
    watching = APIRouter(dependencies=[Depends(signed_in)])

    @scoring.post("/v1/analyze", openapi_extra=_body("application/json", _MESSAGE))
    async def analyze(request: Request) -> Result:
        """Score one post, and explain it if it is sarcastic. Nothing is stored."""
        return (await results([ToScore((await read_json(request, Message)).post)]))[0]

    @scoring.post("/v1/analyze/batch", openapi_extra=_body("application/json", _BATCH))
    async def analyze_batch(request: Request) -> Results:
        """The same for many posts. The results are in their order."""
        messages = (await read_json(request, Messages)).posts
        limit.take(max(0, len(messages) - 1))
        return Results(results=await results([ToScore(message.post) for message in messages]))

    @scoring.post("/v1/analyze/upload", openapi_extra=_body("multipart/form-data", _UPLOAD))
    async def analyze_upload(request: Request) -> Result:
        """The same for one post whose pictures are files."""
        return (await results([await read_upload(request)]))[0]

    @watching.get("/v1/status")
    async def run_status() -> dict[str, object]:
        """Lag, rate, replicas, and what the run is waiting for."""
        return status().summary()

    @watching.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """The same and more, for Prometheus."""
        text = generate_latest(Metrics(status(), requests))
        return Response(text, media_type="text/plain; version=0.0.4")

    @api.get("/healthz")
    async def alive() -> str:
        """Answers while the gateway is up."""
        return "ok"

    @api.get("/readyz")
    async def ready() -> str:
        """503 while there is no detector, or the feed stands still."""
        if not status().replicas.get("Detector"):
            raise HTTPException(503, "No detector is up.")
        if waiting := status().waiting:  # This route needs no token, so it names no address.
            raise HTTPException(503, f"The feed is stalled ({', '.join(waiting)}). See /v1/status.")
        return "ok"

    api.include_router(scoring)
    api.include_router(watching)
    return api


def _body(media_type: str, schema: object) -> dict[str, object]:
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


def _result(result: Result | Blamed) -> Result:
    if isinstance(result, Blamed):
        return Result(status="scoring_failed")
    if result.status == EXPLANATION_PENDING:  # Nothing is stored, so none will follow.
        return replace(result, status="explanation_failed")
    return result
