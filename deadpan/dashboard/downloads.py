"""A view as a file: its posts as a spreadsheet, or its report as one page."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import HTTPException, Response
from fastapi.responses import StreamingResponse

from deadpan.analytics import feedback
from deadpan.analytics.filters import Filters
from deadpan.analytics.pages.rendering import as_html
from deadpan.analytics.periods import UNITS
from deadpan.analytics.report import read_report
from deadpan.dashboard.reading import Reading
from deadpan.dashboard.snapshot import FROM_DISK, Listed, Snapshot
from deadpan.dashboard.view import View
from deadpan.delivery.export.files import write_posts
from deadpan.errors import StreamError
from deadpan.store.view import scan
from deadpan.streaming.pictures.settings import PictureSettings


def posts(reading: Reading, view: View, ending: str) -> Response:
    """Every post of the list, on all its pages, with each repost as a row of its own."""
    _, filters = _open(reading, view)
    show = view.show or "all"
    listed = Listed(filters, show, frozenset(feedback.answers(reading.results).marks))
    name = f"{_name(view, filters, 'posts' if show == 'all' else show)}.{ending}"
    # The file is gone from the disk before it is sent, whatever becomes of the download.
    with FROM_DISK, TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        chosen = listed.select(scan(reading.results, filters.since))
        write_posts(chosen.sort("created_at", "key", nulls_last=True), Path(folder, name))
        file = Path(folder, name).open("rb")  # noqa: SIM115

    def content() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(1 << 20), b"")

    return StreamingResponse(content(), headers=_attached(name))


def report(reading: Reading, view: View, pictures: PictureSettings) -> Response:
    reading.find_spikes()
    snapshot, filters = _open(reading, view)
    with snapshot.turn(filters.since):
        found = read_report(snapshot, filters, view.zone, UNITS.get(view.per))
    name = f"{_name(view, filters, 'report')}.html"
    return Response(as_html(found, pictures), headers=_attached(name))


def _attached(name: str) -> dict[str, str]:
    kind = "text/csv; charset=utf-8" if name.endswith(".csv") else "application/octet-stream"
    return {"Content-Disposition": f'attachment; filename="{name}"', "Content-Type": kind}


def _open(reading: Reading, view: View) -> tuple[Snapshot, Filters]:
    snapshot = reading.catch_up()
    try:
        return snapshot, view.completed("all").filters(snapshot.contents)
    except StreamError as error:
        raise HTTPException(400, str(error)) from None


def _name(view: View, filters: Filters, what: str) -> str:
    day = [f"{filters.since.astimezone(view.zone):%Y-%m-%d}"] if filters.since else []
    return re.sub("[^A-Za-z0-9]+", "-", "-".join(["deadpan", *filters.watches[:3], what, *day]))
