"""Tokens for OAUTHBEARER. kafka-python asks at each connection and each re-authentication."""

import functools
import re
import ssl
import threading
import time
from urllib.parse import quote_plus

from kafka.net.sasl.oauth import AbstractTokenProvider

from deadpan.errors import StreamError
from deadpan.streaming.hosts import is_loopback
from deadpan.streaming.kafka.credentials import KafkaAccessError, read_secret, secret
from deadpan.streaming.kafka.settings import Security

# Before kafka-python re-authenticates, which is after 85% of what is left of a token's life.
_RENEW_AFTER = 0.75
_ASSUMED_LIFE_SECONDS = 60
# A request holds up its client's heartbeats, so it must end well within a session.
_REQUEST_SECONDS = 4
_RETRY_SECONDS = 10
_TOKEN = re.compile(r"[!-~]+")
# RFC 6749, 5.2. Nothing else of an answer is shown, because it may quote the secret.
_REFUSAL = re.compile("(invalid|unauthorized|unsupported)_(client|grant(_type)?|request|scope)")


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, security: Security) -> None:
        self._security = security
        self._lock = threading.Lock()
        self._token = ""
        self._renew_at = self._expires_at = 0.0

    def token(self) -> str:
        if path := self._security.kafka_token_file:
            token = read_secret(path, "kafka_token_file").strip()
            if not _TOKEN.fullmatch(token):
                raise KafkaAccessError("The file in kafka_token_file must hold only a token.")
            return token
        with self._lock:
            # The wall clock, as the token's own expiry is: it runs on while a machine sleeps.
            if (now := time.time()) >= self._renew_at:
                try:
                    self._token, life = _request_token(self._security)
                    self._renew_at, self._expires_at = now + life * _RENEW_AFTER, now + life
                except StreamError:
                    if time.time() >= self._expires_at:
                        raise
                    self._renew_at = min(now + _RETRY_SECONDS, self._expires_at)
            return self._token

    def extensions(self) -> dict[str, str]:
        return dict(pair.split("=", 1) for pair in self._security.kafka_oauth_extensions)


@functools.cache
def tokens(security: Security) -> Tokens:
    """One for all the clients of a process: token endpoints are often metered."""
    return Tokens(security)


def _request_token(security: Security) -> tuple[str, float]:
    """A token and its life in seconds, by the client credentials grant (RFC 6749, 4.4)."""
    import httpx

    try:
        url = httpx.URL(security.kafka_token_url or "")
    except httpx.InvalidURL:
        raise KafkaAccessError("kafka_token_url is not a valid address.") from None
    endpoint = f"The token endpoint at {url.netloc.decode()}"
    local = is_loopback(url.host)
    if url.scheme != "https" and not (local or security.kafka_allow_cleartext):
        raise KafkaAccessError(
            f"A client secret is not sent unencrypted to {url.host}. "
            "Use https in kafka_token_url, or set kafka_allow_cleartext."
        )
    trusted = ssl.create_default_context()
    if security.kafka_ca_file:
        trusted.load_verify_locations(security.kafka_ca_file)
    form = {"grant_type": "client_credentials"}
    if security.kafka_scope:
        form["scope"] = security.kafka_scope
    client = security.kafka_client_id or ""
    try:
        answer = httpx.post(
            url,
            data=form,
            auth=(quote_plus(client), quote_plus(secret(security, "kafka_client_secret"))),
            verify=trusted,
            timeout=_REQUEST_SECONDS,
            trust_env=not local,  # Or a proxy would see what was meant to stay on this machine.
        )
    except httpx.HTTPError as error:
        reason = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
        raise StreamError(f"{endpoint} cannot be reached: {reason}.") from None
    if answer.status_code in (400, 401, 403):
        reason = code[0] if (code := _REFUSAL.search(answer.text)) else str(answer.status_code)
        raise KafkaAccessError(f"{endpoint} refused the client {client}: {reason}.")
    try:
        content = answer.raise_for_status().json()
        if _TOKEN.fullmatch(token := content["access_token"]):
            return token, float(content.get("expires_in") or _ASSUMED_LIFE_SECONDS)
    except (httpx.HTTPStatusError, LookupError, TypeError, ValueError):
        pass
    raise StreamError(f"{endpoint} answered HTTP {answer.status_code}, with no token.")
