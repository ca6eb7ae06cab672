"""Rendering pages. Everything is escaped, and no template marks a post's text as safe."""

import asyncio
import base64
import hashlib
import re
from contextlib import aclosing
from datetime import UTC, datetime
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from deadpan.analytics import wording
from deadpan.analytics.pages.chart import Chart, legend
from deadpan.analytics.pages.thumbnails import Picture, Thumbnails
from deadpan.analytics.periods import UNITS
from deadpan.analytics.report import Report
from deadpan.streaming.pictures.settings import PictureSettings

PACKAGE = "deadpan.analytics.pages"
_WEB_ADDRESS = re.compile(r"https?://[^\s\x00-\x1f]+\Z", re.IGNORECASE)


def environment(*packages: str) -> Environment:
    """With the shared templates, and those of `packages`."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, PACKAGE)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(wording=wording, Chart=Chart, legend=legend, UNITS=UNITS)
    templates.filters.update(number="{:,}".format, percent="{:.0%}".format, place="{:.2f}%".format)
    templates.tests["web_address"] = lambda url: bool(url and _WEB_ADDRESS.match(url))
    return templates


def as_html(report: Report, settings: PictureSettings) -> bytes:
    """One self-contained page. It has no script, and opening it asks nothing of the network."""
    style = (files(PACKAGE) / "static" / "page.css").read_text(encoding="utf-8")
    page = environment().get_template("report.html")
    return page.render(
        report=report,
        summary=report.summary,
        clock=wording.Clock(report.summary.timeline.zone),
        link=None,
        written=datetime.now(UTC),
        pictures=asyncio.run(_embedded_pictures(report, settings)),
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    ).encode(errors="replace")


async def _embedded_pictures(report: Report, settings: PictureSettings) -> dict[str, str]:
    """A page that is mailed cannot cover a sensitive picture from its reader, so it has none."""
    safe = (post for post in report.strongest if not post.sensitive)
    wanted = {post.key: picture for post in safe if (picture := Picture.of(post))}
    async with aclosing(Thumbnails(settings)) as thumbnails:
        contents = await asyncio.gather(*map(thumbnails.jpeg, wanted.values()))
    return {
        key: f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
        for key, content in zip(wanted, contents, strict=True)
        if content
    }
