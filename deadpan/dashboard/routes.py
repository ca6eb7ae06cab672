"""The dashboard's HTTP routes."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Cookie, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field, StrictBool
from starlette.exceptions import HTTPException

from deadpan.analytics import feedback
from deadpan.analytics.pages import rendering
from deadpan.analytics.pages.thumbnails import Thumbnails
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.dashboard import downloads, trial
from deadpan.dashboard.access import SECURITY_HEADERS, Access
from deadpan.dashboard.pages import Pages
from deadpan.dashboard.problems import describe
from deadpan.dashboard.reading import Reading
from deadpan.dashboard.view import View
from deadpan.errors import StreamError
from deadpan.store import checking
from deadpan.store.location import Where
from deadpan.streaming.pictures.settings import PictureSettings

ReadersZone = Annotated[str, Cookie(alias="deadpan_zone")]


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
    pages = Pages(reading, has_token=token is not None)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        following = asyncio.create_task(reading.follow())
        yield
        following.cancel()
        await thumbnails.aclose()

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    folders = [(package, "static") for package in ("deadpan.dashboard", rendering.PACKAGE)]
    app.mount("/static", StaticFiles(packages=[*folders]))
    app.include_router(access.routes())
    app.include_router(_reading_routes(reading, pages, thumbnails, pictures))

    @app.post("/feedback")
    def save(answer: Answer) -> Answer:
        feedback.record(results, answer.key, answer.label, reviewed=answer.reviewed)
        return answer

    @app.post("/analyze")
    async def analyze(post: trial.Trial) -> dict[str, Any]:
        return await trial.analyze(results, post, api_token)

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
            access.check(request)
            response = await route(request)
        except (HTTPException, StreamError) as error:
            response = await explain(request, error)
        response.headers.update(SECURITY_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return app


def _reading_routes(
    reading: Reading, pages: Pages, thumbnails: Thumbnails, pictures: PictureSettings
) -> APIRouter:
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
    @naming_failures
    def report(view: Annotated[View, Query()]) -> Response:
        return downloads.report(reading, view, pictures)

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
