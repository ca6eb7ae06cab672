"""Every request here goes to the test's own server on loopback."""

import asyncio
from contextlib import closing

import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from deadpan.errors import PictureUnavailable
from deadpan.streaming.pictures.isolated import IsolatedFetcher
from deadpan.streaming.pictures.settings import PictureSettings

pytestmark = pytest.mark.slow


def outcomes(paths):
    """In the order that they end."""
    others, quick_one_is_back = set(psutil.Process().children()), asyncio.Event()

    async def answer(request):
        if request.path == "/fatal":
            port = request.transport.get_extra_info("peername")[1]
            for child in set(psutil.Process().children()) - others:
                if child.status() != psutil.STATUS_ZOMBIE and port in local_ports(child):
                    child.kill()
        if request.path == "/slow":
            await quick_one_is_back.wait()
        return web.Response(body=request.path.encode(), status=404 if "no" in request.path else 200)

    async def story():
        settings = PictureSettings(allow_host=["127.0.0.1"], image_timeout=60)
        with closing(IsolatedFetcher(settings)) as fetcher:
            async with RawTestServer(answer) as server:
                asked = [asyncio.create_task(fetcher.fetch(str(server.make_url(p)))) for p in paths]
                ended = []
                for next_one in asyncio.as_completed(asked):
                    try:
                        ended.append(await next_one)
                    except PictureUnavailable as failure:
                        ended.append(failure.detail)
                    quick_one_is_back.set()
                return ended

    return asyncio.run(story())


def local_ports(process):
    return {connection.laddr.port for connection in process.net_connections()}


def test_a_slow_picture_holds_up_no_other():
    assert outcomes(["/slow", "/none"]) == ["HTTP 404", b"/slow"]


def test_a_picture_that_kills_the_fetcher_costs_no_other():
    assert set(outcomes(["/slow", "/fatal", "/a"])) == {
        b"/slow",
        b"/a",
        "it broke the fetcher: it died",
    }
