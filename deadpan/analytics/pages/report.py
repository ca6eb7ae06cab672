"""The report as one self-contained page, and as JSON."""

import asyncio
import base64
import hashlib
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from deadpan.analytics.listing import ListedPost
from deadpan.analytics.pages.templating import STYLE, environment
from deadpan.analytics.pages.thumbnails import Picture, Thumbnails
from deadpan.analytics.summary import Summary
from deadpan.errors import StreamError
from deadpan.streaming.pictures.settings import PictureSettings

FORMAT_VERSION = 1


def write_html(summary: Summary, name: str, path: Path, settings: PictureSettings) -> None:
    """The page has no script, and opening it asks nothing of the network."""
    page = environment().get_template("report.html")
    html = page.render(
        summary=summary,
        name=name,
        written=datetime.now(UTC),
        pictures=asyncio.run(_inline_pictures(summary.posts, settings)),
        style=STYLE,
        style_hash=base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode(),
    )
    try:
        path.write_text(html, encoding="utf-8", errors="replace")
    except OSError as error:
        raise StreamError(f"Cannot write {path}: {error.strerror}.") from None


def as_json(summary: Summary) -> bytes:
    report: dict[str, Any] = {"format_version": FORMAT_VERSION, **asdict(summary)}
    timeline = report["timeline"]
    timeline["step_seconds"] = int(timeline.pop("step").total_seconds())
    for post in report["posts"]:
        del post["source"]
        post["pictures"] = len(post.pop("images") or ())
    return orjson.dumps(report, option=orjson.OPT_INDENT_2 | orjson.OPT_UTC_Z)


async def _inline_pictures(posts: list[ListedPost], settings: PictureSettings) -> dict[str, str]:
    wanted = {post.key: picture for post in posts if (picture := Picture.of(post))}
    thumbnails = Thumbnails(settings)
    try:
        contents = await asyncio.gather(*map(thumbnails.jpeg, wanted.values()))
    finally:
        await thumbnails.aclose()
    return {
        key: f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
        for key, content in zip(wanted, contents, strict=True)
        if content
    }
