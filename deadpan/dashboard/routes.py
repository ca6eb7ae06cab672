"""The dashboard's HTTP routes."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from pydantic import BaseModel, Field, StrictBool
from starlette.exceptions import HTTPException

from deadpan.analytics import feedback
from deadpan.analytics.pages.templating import STYLE
from deadpan.analytics.pages.thumbnails import Thumbnails
from deadpan.dashboard import trial
from deadpan.dashboard.access import COOKIE, SECURITY_HEADERS, Access
from deadpan.dashboard.pages import Pages
from deadpan.dashboard.reading import READ_ERRORS, Reading
from deadpan.dashboard.view import View
from deadpan.errors import StreamError
from deadpan.store.location import Where
from deadpan.streaming.pictures.settings import PictureSettings

_ASSET_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


class Answer(BaseModel):
    key: str = Field(min_length=1, max_length=2048)
    label: StrictBool | None
    reviewed: bool = False


def create_app(
    results: Where,
    pictures: PictureSettings,
    token: str | None = None,
    api_token: str | None = None,
) -> FastAPI:
    reading = Reading(results)
    pages, access, thumbnails = Pages(results, reading), Access(token), Thumbnails(pictures)
    pages.overview(View())  # Loads the latest day now, and not at the first visit.

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        following = asyncio.create_task(reading.follow())
        yield
        following.cancel()
        await thumbnails.aclose()

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.include_router(_open_routes(access))
    app.include_router(_guarded_routes(results, pages, thumbnails, api_token))

    async def explain(request: Request, error: Exception) -> Response:
        status, message = _describe(error)
        if "text/html" not in request.headers.get("accept", ""):
            return JSONResponse({"detail": message}, status)
        template = "sign_in.html" if status == 401 else "error.html"
        return HTMLResponse(pages.render(template, message=message), status)

    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, explain)

    @app.middleware("http")
    async def guard(request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            access.check_request(request)
            path = request.scope["path"]
            if path != "/sign-in" and not path.startswith("/static/"):
                access.check_signed_in(request)
            response = await route(request)
        except (HTTPException, *READ_ERRORS) as error:
            response = await explain(request, error)
        response.headers.update(SECURITY_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return app


def _open_routes(access: Access) -> APIRouter:
    routes = APIRouter()
    folder = files("deadpan.dashboard") / "static"
    assets = {file.name: file.read_bytes() for file in folder.iterdir()}
    assets["page.css"] = STYLE.encode()

    @routes.get("/static/{name}")
    async def asset(name: str) -> Response:
        if name not in assets:
            raise HTTPException(404)
        return Response(assets[name], media_type=_ASSET_TYPES[name.rpartition(".")[2]])

    @routes.post("/sign-in")
    async def sign_in(request: Request, token: Annotated[str, Body(embed=True)]) -> Response:
        if not access.accepts(token):
            raise HTTPException(401, "That is not the token.")
        response = JSONResponse({})
        secure = request.url.scheme == "https"
        response.set_cookie(COOKIE, access.cookie, httponly=True, samesite="lax", secure=secure)
        return response

    return routes


def _guarded_routes(
    results: Where, pages: Pages, thumbnails: Thumbnails, api_token: str | None
) -> APIRouter:
    routes = APIRouter()

    @routes.get("/")
    def overview(view: Annotated[View, Query()]) -> Response:
        return HTMLResponse(*pages.overview(view))

    @routes.get("/review")
    def review() -> Response:
        return HTMLResponse(pages.review())

    @routes.get("/review/estimates")
    def estimates() -> Response:
        return HTMLResponse(pages.estimates())

    @routes.get("/pictures/{ticket}")
    async def picture(ticket: str) -> Response:
        if not (offered := pages.picture(ticket)):
            raise HTTPException(404, "No recent page showed this picture.")
        if not (content := await thumbnails.jpeg(offered)):
            return RedirectResponse("/static/no_picture.svg")
        return Response(content, 200, {"Cache-Control": "private, max-age=600"}, "image/jpeg")

    @routes.post("/feedback")
    def save(answer: Answer) -> Answer:
        feedback.record(results, answer.key, answer.label, reviewed=answer.reviewed)
        return answer

    @routes.post("/analyze")
    async def analyze(post: trial.Trial) -> dict[str, Any]:
        return await trial.analyze(results, post, api_token)

    return routes


def _describe(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"][1:])) or "body"
        return 422, f"{where}: {problem['msg']}."
    if isinstance(error, StreamError):
        return 503, str(error)
    first_line = str(error).partition("\n")[0]
    return 503, f"Cannot read the results: {first_line}"
