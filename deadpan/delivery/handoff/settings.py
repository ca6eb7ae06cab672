"""Where flagged posts are sent."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, SecretStr


def _check_url(secret: SecretStr) -> SecretStr:
    url = secret.get_secret_value().strip()
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # Its message would quote the URL.
        usable = False
    if not usable or " " in url or not url.isprintable():
        raise ValueError("a webhook is a whole URL, starting with https:// or http://")
    return SecretStr(url)


def _check_topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise ValueError("a topic's name has only letters, digits and . _ -")
    return name


WebhookUrl = Annotated[SecretStr, AfterValidator(_check_url)]
"""Whoever knows the URL can post to it, so it is never shown."""


class HandoffSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    handoff_topic: Annotated[str, AfterValidator(_check_topic)] | None = None
    handoff_webhook: WebhookUrl | None = None
