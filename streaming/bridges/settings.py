"""Settings of the bridges. Tokens are not settings, so they never travel with them."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

_MASTODON_STREAM = re.compile(r"public(:local|:remote)?(:media)?|user|list:\w+|#[^\s#]+")


class BridgeSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    bluesky_url: str = "wss://jetstream.us-east.bsky.network"
    mastodon_url: str | None = None
    mastodon_stream: list[str] = ["public"]
    mastodon_token_file: Path | None = None
    x_url: str = "https://api.x.com"
    x_token_file: Path | None = None
    cursor_file: Path | None = None

    @field_validator("bluesky_url", "mastodon_url", "x_url")
    @classmethod
    def _check_url(cls, url: str | None, field: ValidationInfo) -> str | None:
        """No message repeats the URL, in case a token was pasted into it."""
        if url is None:
            return None
        url = (url if "://" in url else f"https://{url}").strip().rstrip("/")
        schemes = (
            ("https", "http") if field.field_name == "x_url" else ("https", "http", "wss", "ws")
        )
        try:
            parts = urlsplit(url)
            is_valid = bool(parts.hostname and parts.hostname.encode("idna")) and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or parts.scheme not in schemes or re.search(r"[\x00-\x20#]", url):
            raise ValueError(f"expected a server's name, or a URL that starts {'/'.join(schemes)}")
        if "@" in parts.netloc or (parts.query and field.field_name != "bluesky_url"):
            raise ValueError("give only the server's address, with no account, token or query")
        return url

    @field_validator("mastodon_stream", mode="before")
    @classmethod
    def _check_streams(cls, value: Any) -> list[str]:
        streams = list(value) if isinstance(value, list | tuple) else [value]
        for stream in streams or [None]:
            if not _MASTODON_STREAM.fullmatch(str(stream)):
                raise ValueError(
                    f"{stream!r} is not public, public:local, public:remote, user, list:ID "
                    "or a '#hashtag' in quotes"
                )
        return streams
