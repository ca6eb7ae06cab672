"""Which posts are handed off, and where to."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from deadpan.delivery.credentials import AuthHeader, SigningSecret, WebhookUrl
from deadpan.records import Sentiment


def _check_topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise ValueError("a topic's name has only letters, digits and . _ -")
    return name


class HandoffSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    handoff_topic: Annotated[str, AfterValidator(_check_topic)] | None = None
    handoff_webhook: WebhookUrl | None = None
    handoff_auth: AuthHeader | None = None
    handoff_secret: SigningSecret | None = None
    handoff_watch: list[str] = []
    handoff_sentiment: list[Sentiment] = []
    handoff_min_score: float | None = Field(default=None, ge=0, le=1)
    handoff_complaints: bool = False

    @field_validator("handoff_watch", "handoff_sentiment", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value
