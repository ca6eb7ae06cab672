"""Who may ask: the host name, the token, and where a write comes from."""

import hmac
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from deadpan.streaming.hosts import is_loopback

MAX_BODY_BYTES = 16 << 20
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Access:
    def __init__(self, token: str | None) -> None:
        self._token = token

    @property
    def cookie(self) -> str:
        """Derived from the token, so browsers never store the token itself."""
        return hmac.new((self._token or "").encode(), b"dashboard", "sha256").hexdigest()

    def accepts(self, token: str) -> bool:
        return self._token is not None and _same(token, self._token)

    def check_request(self, request: Request) -> None:
        """For every route, signed in or not."""
        host = request.headers.get("host", "")
        # Any site can point its own name at 127.0.0.1. With a token, that gains it nothing.
        if self._token is None and not is_loopback(_name(host)):
            raise HTTPException(
                403, "Without a token, the dashboard answers only as localhost or 127.0.0.1."
            )
        if request.method != "GET":
            _check_write(request, host)

    def check_signed_in(self, request: Request) -> None:
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if not (
            self._token is None
            or _same(request.cookies.get(cookie_name(request), ""), self.cookie)
            or (scheme.lower() == "bearer" and self.accepts(offered))
        ):
            raise HTTPException(401, "This dashboard needs its token.")


def cookie_name(request: Request) -> str:
    """A browser shares its cookies among all of a host's ports."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"deadpan_dashboard_{port if port.isascii() and port.isdecimal() else ''}"


def _check_write(request: Request, host: str) -> None:
    headers = request.headers
    if site := headers.get("sec-fetch-site"):  # Unlike Origin, this holds behind any proxy.
        own = site == "same-origin"
    else:
        own = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    if not own:
        raise HTTPException(403, "Other sites cannot write to the dashboard.")
    # Another site's form cannot send this type, and its script would need our permission.
    if headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise HTTPException(415, "Send application/json.")
    length = headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in headers:
        raise HTTPException(411, "Send a Content-Length.")
    if int(length) > MAX_BODY_BYTES:
        raise HTTPException(413, f"A request holds at most {MAX_BODY_BYTES >> 20} MiB.")


def _name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode(errors="replace"))
