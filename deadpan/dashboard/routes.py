"""The dashboard's HTTP routes."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Cookie, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from pydantic import BaseModel, Field, StrictBool
from starlette.exceptions import HTTPException

from deadpan.analytics import feedback
from deadpan.analytics.pages.templating import STYLE
from deadpan.analytics.pages.thumbnails import Thumbnails
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.dashboard import downloads, trial
from deadpan.dashboard.access import SECURITY_HEADERS, Access, cookie_name
from deadpan.dashboard.pages import Pages
from deadpan.dashboard.problems import describe
from deadpan.dashboard.reading import Reading
from deadpan.dashboard.view import View
from deadpan.errors import StreamError
from deadpan.store import checking
from deadpan.store.location import Where
from deadpan.streaming.pictures.settings import PictureSettings

ReadersZone = Annotated[str, Cookie(alias="deadpan_zone")]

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
    rule: SpikeSettings | None = None,
) -> FastAPI:
    reading = Reading(results, rule or SpikeSettings())
    access, thumbnails = Access(token), Thumbnails(pictures)
    pages = Pages(results, reading, has_token=token is not None)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        following = asyncio.create_task(reading.follow())
        yield
        following.cancel()
        await thumbnails.aclose()

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.include_router(_open_routes(access))
    app.include_router(_reading_routes(reading, pages, thumbnails))
    app.include_router(_writing_routes(results, api_token))

    async def explain(request: Request, error: Exception) -> Response:
        status, message = describe(error)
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
            if path not in ("/sign-in", "/sign-out") and not path.startswith("/static/"):
                access.check_signed_in(request)
            response = await route(request)
        except (HTTPException, StreamError) as error:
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
        name = cookie_name(request)
        response.set_cookie(name, access.cookie, httponly=True, samesite="lax", secure=secure)
        return response

    @routes.post("/sign-out")
    async def sign_out(request: Request) -> Response:
        response = JSONResponse({})
        response.delete_cookie(cookie_name(request))
        return response

    return routes


def _reading_routes(reading: Reading, pages: Pages, thumbnails: Thumbnails) -> APIRouter:
    routes, naming_failures = APIRouter(), checking.reading(reading.results)

    @routes.get("/")
    @naming_failures
    def overview(view: Annotated[View, Query()], zone: ReadersZone = "") -> Response:
        return HTMLResponse(*pages.overview(view, zone))

    @routes.get("/posts.{ending}")
    @naming_failures
    def posts(ending: Literal["csv", "xlsx"], view: Annotated[View, Query()]) -> Response:
        return downloads.posts(reading, view, ending)

    @routes.get("/report.html")
    async def report(view: Annotated[View, Query()]) -> Response:
        return await downloads.report(reading, view, thumbnails)

    @routes.get("/review")
    @naming_failures
    def review(zone: ReadersZone = "") -> Response:
        return HTMLResponse(pages.review(zone))

    @routes.get("/review/more")
    @naming_failures
    def more_to_review(zone: ReadersZone = "") -> Response:
        return HTMLResponse(pages.review(zone, only_posts=True))

    @routes.get("/pictures/{ticket}")
    async def picture(ticket: str) -> Response:
        if not (offered := pages.picture(ticket)):
            raise HTTPException(404, "No recent page showed this picture.")
        if not (content := await thumbnails.jpeg(offered)):
            return RedirectResponse("/static/no_picture.svg")
        return Response(content, 200, {"Cache-Control": "private, max-age=600"}, "image/jpeg")

    return routes


def _writing_routes(results: Where, api_token: str | None) -> APIRouter:
    routes = APIRouter()

    @routes.post("/feedback")
    def save(answer: Answer) -> Answer:
        feedback.record(results, answer.key, answer.label, reviewed=answer.reviewed)
        return answer

    @routes.post("/analyze")
    async def analyze(post: trial.Trial) -> dict[str, Any]:
        return await trial.analyze(results, post, api_token)

    return routes
