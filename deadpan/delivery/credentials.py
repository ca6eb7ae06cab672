"""The settings of a webhook that are secrets. No message about them quotes them."""

import base64
import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr

_HEADER = re.compile(r"(?:([\w-]+): *)?([!-~][ -~]*)", re.ASCII)
_ENCODED_KEY = "whsec_"


def auth_header(secret: SecretStr) -> tuple[str, str]:
    if not (header := _HEADER.fullmatch(secret.get_secret_value().strip())):
        raise ValueError("write one line of ASCII: 'Bearer TOKEN', or 'Header-Name: VALUE'")
    return header[1] or "Authorization", header[2]


def signing_key(secret: SecretStr) -> bytes:
    text = secret.get_secret_value().strip()
    key = text.encode()
    if text.startswith(_ENCODED_KEY):
        try:
            key = base64.b64decode(text.removeprefix(_ENCODED_KEY) + "==")
        except ValueError:
            raise ValueError(f"what follows {_ENCODED_KEY} must be base64") from None
    if not key:
        raise ValueError("a signing secret cannot be empty")
    return key


def _check_header(secret: SecretStr) -> SecretStr:
    auth_header(secret)
    return secret


def _check_key(secret: SecretStr) -> SecretStr:
    signing_key(secret)
    return secret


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


WebhookUrl = Annotated[SecretStr, AfterValidator(_check_url)]
"""Whoever knows the URL can post to it, so it is never shown."""
AuthHeader = Annotated[SecretStr, AfterValidator(_check_header)]
SigningSecret = Annotated[SecretStr, AfterValidator(_check_key)]
