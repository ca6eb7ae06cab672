"""Trying a post on the run that is writing these results."""

from pathlib import Path
from typing import Annotated, Any

import httpx
from fastapi import HTTPException
from pydantic import BaseModel, Field

from deadpan.streaming.results.heartbeat import Heartbeat

_PATIENCE_SECONDS = 90


class Trial(BaseModel):
    text: str = Field(default="", max_length=10_000)
    images: list[Annotated[str, Field(pattern="^data:")]] = Field(default=[], max_length=4)
    """Uploads only, so the dashboard cannot make the run open a path or URL."""


async def analyze(results: Path, trial: Trial) -> dict[str, Any]:
    if not trial.text.strip() and not trial.images:
        raise HTTPException(422, "Write a post, or choose a picture.")
    run = Heartbeat.read(results)
    if not run or not run.api_url:
        raise HTTPException(503, "No run is up. Start `deadpan run`, or use `deadpan analyze`.")
    try:
        async with httpx.AsyncClient(timeout=_PATIENCE_SECONDS, trust_env=False) as client:
            response = await client.post(f"{run.api_url}/v1/analyze", json=trial.model_dump())
    except httpx.HTTPError as error:
        reason = type(error).__name__
        raise HTTPException(502, f"The run at {run.api_url} did not answer ({reason}).") from None
    try:
        answer = dict(response.json())
    except (ValueError, TypeError):
        answer = {}
    if not response.is_success or not answer:
        detail = answer.get("detail") or f"HTTP {response.status_code}"
        raise HTTPException(502, f"The run could not score this post: {detail}")
    return answer
