"""Trying a post on the run that is writing these results."""

import asyncio
from typing import Annotated, Any

import httpx
from fastapi import HTTPException
from pydantic import BaseModel, Field

from deadpan.store.heartbeat import Heartbeat
from deadpan.store.location import Where
from deadpan.streaming.hosts import is_loopback

_PATIENCE_SECONDS = 90


class Trial(BaseModel):
    text: str = Field(default="", max_length=10_000)
    images: list[Annotated[str, Field(pattern="^data:")]] = Field(default=[], max_length=4)
    """Uploads only, so the dashboard cannot make the run open a path or URL."""


async def analyze(results: Where, trial: Trial, token: str | None = None) -> dict[str, Any]:
    if not trial.text.strip() and not trial.images:
        raise HTTPException(422, "Write a post, or choose a picture.")
    run = await asyncio.to_thread(Heartbeat.read, results)
    if not run or not run.api_url:
        raise HTTPException(503, "No run is up. Start `deadpan run`, or use `deadpan analyze`.")
    try:
        url = httpx.URL(f"{run.api_url}/v1/analyze")
        is_private = url.scheme == "https" or is_loopback(url.host)
        headers = {"Authorization": f"Bearer {token}"} if token and is_private else {}
        async with httpx.AsyncClient(timeout=_PATIENCE_SECONDS, trust_env=False) as client:
            response = await client.post(url, json=trial.model_dump(), headers=headers)
    except httpx.TimeoutException:
        raise HTTPException(502, f"The run at {run.api_url} did not answer in time.") from None
    except (httpx.HTTPError, httpx.InvalidURL):
        raise HTTPException(502, f"The run at {run.api_url} cannot be reached.") from None
    if response.status_code == 401 and not headers:
        remedy = (
            "Give the dashboard the run's DEADPAN_API_TOKEN."
            if is_private
            else "The dashboard sends it only over https or to this machine."
        )
        raise HTTPException(502, f"The run at {run.api_url} needs a token. {remedy}")
    try:
        answer = dict(response.json())
    except (ValueError, TypeError):
        answer = {}
    if not response.is_success or not answer:
        detail = answer.get("detail") or f"HTTP {response.status_code}"
        raise HTTPException(502, f"The run could not score this post: {detail}")
    return answer
