"""Who may ask: the host name, the token, and where a write comes from."""

import hmac
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Body, HTTPException, Request, Response
from fastapi.responses import JSONResponse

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
        # Derived from the token, so browsers never store the token itself.
        self._cookie = hmac.new((token or "").encode(), b"dashboard", "sha256").hexdigest()

    def check(self, request: Request) -> None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        # Any site can point its own name at 127.0.0.1. With a token, that gains it nothing.
        if self._token is None and not is_loopback(_name(host)):
            refusal = "Without a token, the dashboard answers only as localhost or 127.0.0.1."
            raise HTTPException(403, refusal)
        if request.method != "GET":
            _check_write(request, host)
        is_open = path in ("/sign-in", "/sign-out") or path.startswith("/static/")
        if self._token is not None and not is_open and not self._is_signed_in(request):
            raise HTTPException(401, "This dashboard needs its token.")

    def routes(self) -> APIRouter:
        routes = APIRouter()

        @routes.post("/sign-in")
        async def sign_in(request: Request, token: Annotated[str, Body(embed=True)]) -> Response:
            if not _same(token, self._token):
                raise HTTPException(401, "That is not the token.")
            response, name = JSONResponse({}), _cookie_name(request)
            secure = request.url.scheme == "https"
            response.set_cookie(name, self._cookie, httponly=True, samesite="lax", secure=secure)
            return response

        @routes.post("/sign-out")
        async def sign_out(request: Request) -> Response:
            response = JSONResponse({})
            response.delete_cookie(_cookie_name(request))
            return response

        return routes

    def _is_signed_in(self, request: Request) -> bool:
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        has_cookie = _same(request.cookies.get(_cookie_name(request), ""), self._cookie)
        return has_cookie or (scheme.lower() == "bearer" and _same(offered, self._token))


def _cookie_name(request: Request) -> str:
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


def _same(offered: str, secret: str | None) -> bool:
    own, other = (text.encode(errors="replace") for text in (secret or "", offered))
    return secret is not None and hmac.compare_digest(own, other)
