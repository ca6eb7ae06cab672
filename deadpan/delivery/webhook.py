"""Posting JSON to a URL that is itself a secret."""

import base64
import hashlib
import hmac
import logging
import time

import httpx
from pydantic import SecretStr

from deadpan.backoff import retry_after
from deadpan.delivery.credentials import auth_header, signing_key
from deadpan.errors import StreamError

_TIMEOUT_SECONDS = 10
_MAX_REPLY_BYTES = 1 << 16
_LONGEST_RETRY_AFTER = 3600
# These can be about one message: a filter in front of the receiver may dislike its text.
_REFUSALS = (400, 403, 406, 409, 413, 422, 451)


class DeliveryError(StreamError):
    """A message may not have arrived. `retry_after` is the pause that the receiver asked for."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Refused(DeliveryError):
    """The receiver is up, and turned this message down."""


class Webhook:
    def __init__(
        self,
        name: str,
        url: SecretStr,
        auth: SecretStr | None = None,
        secret: SecretStr | None = None,
    ) -> None:
        """`name` stands for the URL in messages, as in "the alert webhook"."""
        self.name = name
        try:
            self._url = httpx.URL(url.get_secret_value())
        except (httpx.InvalidURL, ValueError):
            raise StreamError(f"The URL of {name} is not valid.") from None
        self._headers = httpx.Headers({"Content-Type": "application/json", "User-Agent": "deadpan"})
        if auth:
            self._headers.update([auth_header(auth)])
        self._key = signing_key(secret) if secret else None
        self._client: httpx.Client | None = None

    def post(self, body: bytes) -> None:
        """Returns once the receiver has answered 2xx. Redirects are not followed."""
        headers = {**self._headers, **(_signed(body, self._key) if self._key else {})}
        try:
            with self._connect().stream("POST", self._url, content=body, headers=headers) as reply:
                for _ in reply.iter_raw():  # A reply read to its end keeps the connection open.
                    if reply.num_bytes_downloaded > _MAX_REPLY_BYTES:
                        break
        except (httpx.HTTPError, UnicodeError) as error:  # Their texts can quote the URL.
            raise DeliveryError(f"Cannot reach {self.name} ({type(error).__name__}).") from None
        if not reply.is_success:
            failure = Refused if reply.status_code in _REFUSALS else DeliveryError
            raise failure(
                f"Got HTTP {reply.status_code} from {self.name}.",
                min(retry_after(reply.headers.get("Retry-After")), _LONGEST_RETRY_AFTER),
            )

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None
            logging.getLogger("httpx").removeFilter(self._keeps_the_secret)

    def _connect(self) -> httpx.Client:
        if not self._client:
            self._client = httpx.Client(timeout=_TIMEOUT_SECONDS)
            logging.getLogger("httpx").addFilter(self._keeps_the_secret)
        return self._client

    def _keeps_the_secret(self, record: logging.LogRecord) -> bool:
        """httpx logs the URL of each request."""
        return str(self._url) not in record.getMessage()


def _signed(body: bytes, key: bytes) -> dict[str, str]:
    """The headers of Standard Webhooks, which has a checker in most languages."""
    identity, now = f"msg_{hashlib.sha256(body).hexdigest()[:32]}", str(int(time.time()))
    digest = hmac.digest(key, f"{identity}.{now}.".encode() + body, "sha256")
    signature = f"v1,{base64.b64encode(digest).decode()}"
    return {"webhook-id": identity, "webhook-timestamp": now, "webhook-signature": signature}
