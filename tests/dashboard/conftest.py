"""Headless Chromium, which can resolve no address but 127.0.0.1."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.analytics import airline
from tests.dashboard.serving import running
from tests.support import store

PATIENCE_MS = 45_000
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright is open, its thread cannot call asyncio.run."""
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def new_page(browser):
    """Fails its test on a script error, a dialog, or anything that a page's policy blocks."""
    problems = []

    def open_page(**options):
        page = stack.enter_context(
            browser.new_context(**{"timezone_id": "UTC"} | options)
        ).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        return page

    with ExitStack() as stack:
        yield open_page
    assert not problems


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """The address of a dashboard on the airlines' week."""
    with running(store(tmp_path_factory.mktemp("airlines"), airline.week()).folder) as dashboard:
        yield dashboard.url
