"""The report as one self-contained page."""

import asyncio
import base64
import hashlib
from contextlib import aclosing
from datetime import UTC, datetime
from pathlib import Path

from deadpan.analytics.pages.templating import STYLE, environment
from deadpan.analytics.pages.thumbnails import Picture, Thumbnails
from deadpan.analytics.report import Report
from deadpan.analytics.wording import Clock
from deadpan.errors import StreamError
from deadpan.streaming.pictures.settings import PictureSettings


async def as_html(report: Report, thumbnails: Thumbnails) -> bytes:
    """The page has no script, and opening it asks nothing of the network.

    It is mailed, and cannot cover a sensitive picture from its reader, so it leaves those out.
    """
    safe = (post for post in report.strongest if not post.sensitive)
    wanted = {post.key: picture for post in safe if (picture := Picture.of(post))}
    contents = await asyncio.gather(*map(thumbnails.jpeg, wanted.values()))
    page = environment().get_template("report.html")
    return page.render(
        report=report,
        summary=report.summary,
        clock=Clock(report.summary.timeline.zone),
        link=None,
        written=datetime.now(UTC),
        pictures={
            key: f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
            for key, content in zip(wanted, contents, strict=True)
            if content
        },
        style=STYLE,
        style_hash=base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode(),
    ).encode(errors="replace")


def write_html(report: Report, path: Path, settings: PictureSettings) -> None:
    async def render() -> bytes:
        async with aclosing(Thumbnails(settings)) as thumbnails:
            return await as_html(report, thumbnails)

    page = asyncio.run(render())
    try:
        path.write_bytes(page)
    except OSError as error:
        raise StreamError(f"Cannot write {path}: {error.strerror}.") from None
