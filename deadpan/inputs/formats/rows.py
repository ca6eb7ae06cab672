"""One row of a table from a spreadsheet, a listening tool or a script."""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import Any

from deadpan.inputs.formats.columns import Columns
from deadpan.inputs.formats.decoding import Unreadable, load_json, storable, valid_unicode
from deadpan.inputs.formats.reading import Context, make_post
from deadpan.inputs.formats.text import unescape
from deadpan.inputs.formats.times import parse_time
from deadpan.inputs.formats.values import count, identifier, is_rounded, language, loose, text_at
from deadpan.inputs.formats.x_tweet import status_url, trailing_short_link
from deadpan.inputs.formats.x_v2 import still_of
from deadpan.records import Item, make_key

_MISSING = {"", "-", "n/a", "#n/a", "na", "nan", "nat", "none", "null", "[]"}
_X_URL = re.compile(
    r"(?:https?://)?(?:\w+\.)?(?:twitter|x)\.com/[\w/]+?/status(?:es)?/(\d+)", re.IGNORECASE
)
_BLUESKY_URL = re.compile(r"https?://bsky\.app/profile/(did:[^/]+)/post/([\w.~-]+)")
_MASTODON_URL = re.compile(r"(https?://[^/]+)/(?:@|users/)(\w+)/(?:statuses/)?(\d{17,19})$")
# A spreadsheet keeps 15 digits of a number.
_RUINED_ID = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d\d|\d{15}0+|\d{16,}[.,]0+")
_CLOCK = re.compile(r"\d\d?:\d\d.{0,20}")
_SPREADSHEET_DAY = re.compile(r"[3-6]\d{4}([.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
# A comma may also be part of an address, as in a data URI.
_IMAGE_SEPARATOR = re.compile(r"(?<=\.\w{3})[,;]|(?<=\.\w{4})[,;]|[,;\s](?=https?://)|[|\n]")
_IMAGE_LIKE = re.compile(r"[/\\]|\.\w{3,4}$")
_PLATFORMS = {"twitter": "x", "x (twitter)": "x", "twitter/x": "x", "bsky": "bluesky"}


class RowReader:
    def __init__(self, columns: Columns, context: Context) -> None:
        self._columns, self._context = columns, context
        names = {loose(header) for header in columns.headers}
        self._from_twarc = bool(names & {"attachmentsmedia", "referencedtweetsretweetedid"})
        self._from_x = self._from_twarc or "tweetid" in names
        self._warned_of_times = False

    def read(self, cells: Sequence[Any]) -> list[Item]:
        headers, fields = self._columns.headers, self._columns.fields
        if any(not is_blank(cell) for cell in cells[len(headers) :]):
            raise Unreadable(
                f"the row has {len(cells)} cells and the header {len(headers)}; "
                "text that holds the separator needs quotation marks"
            )
        row = {field: cells[at] for field, at in fields.items() if at < len(cells)}
        text = row.pop("text", None)  # Text such as "N/A" is still text.
        row = {field: value for field, cell in row.items() if (value := _value(cell)) is not None}
        created_at = self._take_time(row)
        images = _images(row.pop("images", None))
        lang = language(row.get("lang"))
        counts = {field: _count(row.get(field)) for field in ("likes", "reposts")}
        unused = {field for field, value in (counts | {"lang": lang}).items() if value is None}
        unused |= {"created_at", "time"}
        taken = {at for field, at in fields.items() if field not in unused or field not in row}
        extra = {
            header: cell
            for at, (header, cell) in enumerate(zip(headers, cells, strict=False))
            if at not in taken and not is_blank(cell)
        }
        identity = self._identity(row)
        post = make_post(
            text=self._text(text, bool(images), identity["platform"]),
            images=images,
            created_at=created_at,
            lang=lang,
            repost_of=_exact_id(row.get("repost_of")),
            reply_to=_exact_id(row.get("reply_to")),
            extra=storable(extra),
            **identity,
            likes=counts["likes"],
            reposts=counts["reposts"],
        )
        return [post]

    def _text(self, cell: Any, has_images: bool, platform: str | None) -> str:
        text = "" if is_blank(cell) else str(storable(cell)).replace("\r\n", "\n").strip()
        if re.match(r"'[=+@-]", text):  # The apostrophe kept a spreadsheet from seeing a formula.
            text = text[1:]
        if self._from_twarc:
            text = text.replace("\\n", "\n")
        if has_images and (link := trailing_short_link(text)):
            text = text.removesuffix(link)
        return text if platform == "bluesky" else unescape(text)

    def _identity(self, row: dict[str, Any]) -> dict[str, Any]:
        url, author = text_at(row, "url"), (identifier(row.get("author")) or "").removeprefix("@")
        post_id, exact = identifier(row.get("id")), _exact_id(row.get("id"))
        platform = text_at(row, "platform").lower() or ("x" if self._from_x else None)
        platform = _PLATFORMS.get(platform or "", platform)
        if status := _X_URL.match(url) or _X_URL.match(post_id or ""):
            # An id that is whole and not the link's is the table's own, such as a row number.
            exact = exact if exact and not _X_URL.match(exact) else status[1]
            platform, unique = "x", status[1]
        elif post := _BLUESKY_URL.match(url):
            platform, unique = "bluesky", f"at://{post[1]}/app.bsky.feed.post/{post[2]}"
            exact = exact or unique
        elif status := _MASTODON_URL.match(url):
            platform, unique = "mastodon", f"{status[1]}/users/{status[2]}/statuses/{status[3]}"
            exact = exact or status[3]
        else:
            unique = exact or ""
            platform = "bluesky" if unique.startswith("at://") else platform
        return {
            "id": exact or post_id,
            "key": make_key(platform, unique) if unique else None,
            "platform": platform,
            "author": author or None,
            "url": url or (status_url(author, exact) if platform == "x" else None),
        }

    def _take_time(self, row: dict[str, Any]) -> datetime | None:
        """Removes from `row` the cells that it could use."""
        if (value := row.get("created_at")) is None:
            return None
        clock = row.get("time")
        has_clock = isinstance(clock, time) or bool(_CLOCK.fullmatch(text_at(clock)))
        if _SPREADSHEET_DAY.fullmatch(str(value)):
            seconds = round(float(str(value).replace(",", ".")) * 86400)
            value = _SPREADSHEET_EPOCH + timedelta(seconds=seconds)
        try:
            moment = parse_time(value, self._context.date_order)
            if has_clock and moment.time() == time():
                moment = parse_time(f"{moment.date()} {row['time']}")
                del row["time"]
        except Unreadable as error:
            if not self._warned_of_times:
                self._context.note(f"{error}. Such rows have no time, and keep the cell in extra.")
            self._warned_of_times = True
            return None
        del row["created_at"]
        return moment


def is_blank(cell: Any) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


def _value(cell: Any) -> Any:
    if not isinstance(cell, str):
        return None if is_blank(cell) else cell
    text = valid_unicode(cell).strip()
    # Two ways to make a spreadsheet leave digits alone.
    text = text[2:-1] if text.startswith('="') and text.endswith('"') else text.removeprefix("'")
    return None if len(text) < 5 and text.lower() in _MISSING else text


def _exact_id(cell: Any) -> str | None:
    text = identifier(cell)
    if text is None or is_rounded(cell) or _RUINED_ID.fullmatch(text):
        return None
    return re.sub(r"^(\d+)\.0$", r"\1", text)


def _count(cell: Any) -> int | None:
    if isinstance(cell, str) and re.fullmatch(r"\d{1,3}([,.'\s]\d{3})+", cell):
        return count(re.sub(r"\D", "", cell))
    return count(re.sub(r"[.,]0+$", "", cell) if isinstance(cell, str) else cell)


def _images(cell: Any) -> list[str]:
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        # twarc-csv writes JSON, and pandas writes Python's own lists.
        with suppress(Unreadable):
            cell = load_json((cell if '"' in cell else cell.replace("'", '"')).encode())
    if not isinstance(cell, str):
        return [
            image
            for entry in (cell if isinstance(cell, list) else [cell])
            if (image := _image(entry))
        ]
    if cell.startswith("data:"):
        return [cell]
    parts = (part.strip(" \r\t,;[]'\"") for part in _IMAGE_SEPARATOR.split(cell))
    return [part for part in parts if _IMAGE_LIKE.search(part)]


def _image(entry: Any) -> str:
    if isinstance(entry, dict):  # A medium of X's, or a picture in a Hugging Face data set.
        entry = entry.get("bytes") or still_of(entry) or entry.get("path")
    if isinstance(entry, bytes):
        return f"data:image/*;base64,{base64.b64encode(entry).decode()}"
    return text_at(entry).strip()
