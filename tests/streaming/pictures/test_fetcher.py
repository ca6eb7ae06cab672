"""Every request here goes to the test's own server on loopback."""

import asyncio
import base64
import gzip
import os
import socket
import tracemalloc
from contextlib import aclosing

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from pydantic import ValidationError
from yarl import URL

from deadpan.errors import PictureUnavailable
from deadpan.streaming.pictures import fetcher as limits
from deadpan.streaming.pictures import retrying
from deadpan.streaming.pictures.fetcher import PictureFetcher
from deadpan.streaming.pictures.guard import is_public
from deadpan.streaming.pictures.renditions import renditions
from deadpan.streaming.pictures.settings import PictureSettings


class Site:
    """Serves a request's own path as its picture, unless the path asks for trouble."""

    def __init__(self):
        self.requests = []
        self.peers = set()
        self.active = self.most_active = 0
        self.compressed = b""

    async def answer(self, request):
        self.requests.append(request)
        self.peers.add(request.transport.get_extra_info("peername"))
        match request.path.split("/")[1:]:
            case ["status", code]:
                return web.Response(status=int(code))
            case ["redirect"]:
                target = request.query.get("to", "/redirect").replace("PORT", str(self.port))
                return web.Response(status=302, headers={"Location": target})
            case ["media_attachments", "files", "404", "small", _]:
                return web.Response(status=404)
            case ["once", trouble] if len(self.requests) == 1:
                if trouble.isdigit():
                    return web.Response(status=int(trouble), headers=request.query)
                return await self._misbehave(request, trouble)
            case ["slow"]:
                await asyncio.sleep(0.7)
            case ["compressed"]:
                return web.Response(body=self.compressed, headers={"Content-Encoding": "gzip"})
            case ["drip" | "flood" | "announced" | "cut" as trouble, *_]:
                return await self._misbehave(request, trouble)
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        await asyncio.sleep(0.02)
        self.active -= 1
        return web.Response(body=request.path.encode(), headers={"Set-Cookie": "seen=1"})

    async def _misbehave(self, request, trouble):
        response = web.StreamResponse()
        response.content_length = {"announced": 1 << 30, "cut": 100}.get(trouble)
        await response.prepare(request)
        while trouble != "cut":
            await response.write(bytes(1 << 20 if trouble == "flood" else 1))
            await asyncio.sleep(0 if trouble == "flood" else 0.05)
        request.transport.close()
        return response

    def fetch(self, *batches, **settings):
        """Each batch is fetched at once. Returns each picture's bytes, or its status."""
        fetcher = PictureFetcher(PictureSettings(**{"allow_host": ["127.0.0.1"]} | settings))

        async def outcome(image):
            if image.startswith("/") and "image_root" not in settings:
                image = f"http://127.0.0.1:PORT{image}"
            try:
                return await fetcher.fetch(image.replace(":PORT/", f":{self.port}/", 1))
            except PictureUnavailable as error:
                return error.status

        async def run():
            async with RawTestServer(self.answer) as server, aclosing(fetcher):
                self.port = server.port
                return [o for b in batches for o in await asyncio.gather(*map(outcome, b))]

        return asyncio.run(run())


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(retrying, "FIRST_PAUSE_SECONDS", 0.01)
    return Site()


@pytest.fixture
def lookups(monkeypatch):
    """Every name resolves to loopback."""
    names = []

    def resolve(host, port, *_):
        names.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


def test_pictures_come_concurrently_over_a_bounded_number_of_kept_connections(site):
    paths = [f"/{number}.jpg" for number in range(50)]
    assert site.fetch(paths) == [path.encode() for path in paths]
    assert 1 < site.most_active <= len(site.peers) <= limits.CONNECTIONS_PER_HOST


def test_a_repeated_picture_is_downloaded_once_until_the_cache_is_full(site, monkeypatch):
    monkeypatch.setattr(limits, "CACHE_BYTES", 500)  # Two entries.
    site.fetch(["/a"] * 5, ["/b"], ["/a"], ["/c"], ["/a"], ["/b"])
    assert [request.path for request in site.requests] == ["/a", "/b", "/c", "/b"]


@pytest.mark.parametrize(
    ("image", "status"),
    [
        ("/status/404", "gone"),
        ("/status/403", "gone"),
        ("/status/503", "unreachable"),
        ("/status/302", "unreachable"),
        ("/status/200", "unreadable"),
        ("/redirect", "unreachable"),
        ("/cut", "unreachable"),
        ("/announced", "too_large"),
        ("/flood", "too_large"),
        ("https://127.0.0.1:PORT/no-tls-here", "unreachable"),
        ("http://[broken", "unreachable"),
        ("http://", "blocked"),
    ],
)
def test_each_failure_has_its_status(site, image, status):
    assert site.fetch([image]) == [status]


@pytest.mark.parametrize("path", ["/once/503", "/once/429", "/once/cut", "/once/drip", "/slow"])
def test_a_failure_or_a_stall_is_tried_again_and_a_slow_answer_is_awaited(site, path):
    assert site.fetch([path], image_timeout=1.2) == [path.encode()]
    assert len(site.requests) == 2


@pytest.mark.parametrize(
    ("path", "requests"), [("/status/503", 3), ("/status/404", 1), ("/once/429?Retry-After=60", 1)]
)
def test_attempts_end_when_more_cannot_help(site, path, requests):
    site.fetch([path])
    assert len(site.requests) == requests


def test_the_deadline_covers_a_dripping_body_and_the_wait_for_a_connection(site):
    images = [f"/drip/{number}" for number in range(3 * limits.CONNECTIONS_PER_HOST)]
    assert set(site.fetch(images, image_timeout=0.3)) == {"timeout"}


def test_a_compression_bomb_is_refused_without_being_unpacked(site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1 << 20)
    site.compressed = gzip.compress(bytes(50 << 20))
    tracemalloc.start()
    try:
        assert site.fetch(["/compressed"]) == ["too_large"]
        assert tracemalloc.get_traced_memory()[1] < 15 << 20
    finally:
        tracemalloc.stop()


def test_loopback_is_refused_however_it_is_written(site, lookups):
    hosts = ["127.0.0.1", "127.0.0.1.", "2130706433", "127.1", "0x7f.1", "[::ffff:127.0.0.1]"]
    hosts += ["pictures.test", "public.test@127.0.0.1"]
    assert set(site.fetch([f"http://{h}:PORT/a" for h in hosts], allow_host=[])) == {"blocked"}
    assert site.requests == []


def test_a_redirect_is_checked_like_the_first_url(site, lookups):
    targets = ["/a", "http://127.0.0.1:PORT/b", "http://other.test:PORT/c", "ftp://cdn.test:PORT/d"]
    images = [f"http://cdn.test:PORT/redirect?to={target}" for target in targets]
    assert site.fetch(images, allow_host=["CDN.test"]) == [b"/a", "blocked", "blocked", "blocked"]
    assert {request.path for request in site.requests} == {"/redirect", "/a"}


def test_a_host_allowed_on_one_port_is_refused_on_another(site):
    assert site.fetch(["/a"], allow_host=["127.0.0.1:1"]) == ["blocked"]


def test_a_name_is_resolved_once_and_gets_no_cookie_back(site, lookups):
    images = [["http://cdn.test:PORT/a"], ["http://cdn.test:PORT/b"]]
    assert site.fetch(*images, allow_host="cdn.test") == [b"/a", b"/b"]
    assert lookups == ["cdn.test"]
    assert "Cookie" not in site.requests[1].headers


def test_only_global_addresses_are_public():
    internal = """0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.2 169.254.0.1 172.16.0.1 192.0.0.100
        192.168.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1
        2001::1 2002:a00:1:: fc00::1 fe80::1%1 fec0::1 ff0e::1"""
    assert not any(map(is_public, internal.split()))
    assert all(map(is_public, ["11.0.0.1", "2a00::1", "64:ff9b::b00:1"]))


@pytest.mark.parametrize(
    ("large", "small"),
    [
        ("pbs.twimg.com/media/A-b.png:orig", "pbs.twimg.com/media/A-b?format=png&name=small"),
        ("pbs.twimg.com/media/A?format=webp", "pbs.twimg.com/media/A?format=webp&name=small"),
        ("cdn.bsky.app/img/feed_fullsize/d:p/c@jpeg", "cdn.bsky.app/img/feed_thumbnail/d:p/c@jpeg"),
        ("other.test/media/original/a.jpg", "other.test/media/original/a.jpg"),
    ],
)
def test_the_small_rendition_is_tried_first(large, small):
    assert str(renditions(URL(f"https://{large}"))[0]) == f"https://{small}"


def test_the_original_is_fetched_when_a_server_has_no_small_rendition(site):
    images = [f"/media_attachments/files/{number}/original/a.png" for number in (1, 404)]
    assert site.fetch(images) == [b"/media_attachments/files/1/small/a.png", images[1].encode()]


def test_data_uris_are_read_as_different_tools_write_them(site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    data = bytes(range(156, 256))
    bodies = [base64.encodebytes(data), base64.urlsafe_b64encode(data).rstrip(b"=")]
    bodies += [base64.b64encode(data + b"!"), b"not base64!", b""]
    uris = [f"DATA:image/png;base64,{body.decode()}" for body in bodies] + ["data:,%89PNG"]
    assert site.fetch(uris) == [data, data, "too_large", "unreadable", "unreadable", b"\x89PNG"]


def test_a_path_is_read_only_under_the_image_root(site, tmp_path):
    root, secret = tmp_path / "root", tmp_path / "root-secret.jpg"
    root.mkdir()
    secret.write_bytes(b"secret")
    (root / "a.jpg").write_bytes(b"picture")
    (root / "link.jpg").symlink_to(secret)
    os.mkfifo(root / "pipe")
    with (root / "huge.jpg").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    expected = {
        "a.jpg": b"picture",
        str(root / "a.jpg"): b"picture",
        str(secret): "blocked",
        "../root-secret.jpg": "blocked",
        "link.jpg": "blocked",
        secret.as_uri(): "blocked",
        "missing.jpg": "gone",
        "huge.jpg": "too_large",
        "pipe": "unreadable",
        "nul\0.jpg": "unreadable",
    }
    assert site.fetch(expected, image_root=root) == list(expected.values())
    assert site.fetch([str(root / "a.jpg")], image_root=None) == ["blocked"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"allow_host": ["http://cdn.test"]}, "not a host"), ({"image_root": "?"}, "not a folder")],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        PictureSettings(**settings)
