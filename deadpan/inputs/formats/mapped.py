"""A post from a table's row, or from JSON in no platform's format, by its `Layout`."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import Any

from deadpan.inputs.formats import links, names, native, times, values
from deadpan.inputs.formats.decoding import Unreadable, storable, valid_unicode
from deadpan.inputs.formats.envelopes import flatten, named_items, picked
from deadpan.inputs.formats.layout import SPREADSHEET_DAY, Layout, layout_of
from deadpan.inputs.formats.links import AT_URI, exact_id, has_lost_digits, linked_post, whole_id
from deadpan.inputs.formats.pictures import PICTURE_LINK, pictures_in
from deadpan.inputs.formats.reading import EMPTY, ROUNDED_IDS, Context, make_post
from deadpan.inputs.formats.text import joined, plain_text, with_title
from deadpan.inputs.formats.values import Json, identifier, is_blank, list_at, loose, text_at
from deadpan.languages import language_code
from deadpan.records import Deletion, Item, is_local_path, make_key

_PLATFORMS = {"twitter": "x", "x (twitter)": "x", "twitter/x": "x", "bsky": "bluesky"}
_FROM_TWARC = ("attachmentsmedia", "referencedtweetsretweetedid")
_FROM_X = {"tweetid", "inreplytotweetid", "inreplytostatusid", "inreplytostatusidstr"}
_REDDIT_KIND = re.compile("^t[13]_")
_ERASED = ("[deleted]", "[removed]")
_QUARTER_HOUR = 900
_NO_ID = "the deletion names no post; name its id with --column id=KEY"


class NoText(Unreadable):
    """Nothing in a record is known to be a post's text."""


def chosen_values(record: Json, context: Context) -> Json:
    """By field, what the user's choices name in a record or in the envelopes around it."""
    if not context.chosen:
        return {}
    paths = {name: path.split(".") for name, path in context.chosen.items() if path}
    values = {name: picked(record, path, name == "images") for name, path in paths.items()}
    return context.envelope | {name: value for name, value in values.items() if value is not None}


def read_object(record: Json, context: Context) -> list[Item]:
    chosen = {context.chosen[name]: v for name, v in chosen_values(record, context).items()}
    columns = flatten(record) | chosen
    if not context.chosen and "text" in columns and columns.keys() <= set(native.FIELDS):
        layout = _native_layout(tuple(columns))
    else:
        layout = layout_of(columns, context)
    if context.is_deleting and layout.paths.keys().isdisjoint(("id", "url")):
        raise NoText(_NO_ID)
    if not context.is_deleting and "text" not in context.chosen:
        _mind_nested_posts(columns, layout, context)
    if not context.is_deleting and not _is_post(record, set(layout.paths), context):
        keys = ", ".join(map(values.shown, list(columns)[:12])) or "none"
        wanted = repr(choice) if (choice := context.chosen.get("text")) else "text"
        raise NoText(f"the record has no {wanted} (its keys: {keys}); see --column text=KEY")
    row = Mapped(columns, layout, context)
    if row.is_native:
        native.check_types(record | columns, context)
    layout.tell(context)
    own = {name for name in native.FIELDS if layout.paths.get(name, [name])[0] == name}
    taken = own | layout.content_keys
    return row.items({key: value for key, value in record.items() if key not in taken})


@lru_cache
def _native_layout(fields: tuple[str, ...]) -> Layout:
    return Layout({name: [name] for name in fields})


def _mind_nested_posts(columns: Json, layout: Layout, context: Context) -> None:
    """A product or a thread gives way to the posts that it lists. A post keeps its comments."""
    text = layout.first("text")
    is_bare = layout.paths.keys() <= {"text"} and text != "text"  # As in "message": "OK".
    for path, value in columns.items():
        if not (type(value) is list and value and type(value[0]) is dict):
            continue
        keys = {field: key for key, _ in named_items(value[0]) for field in names.suggested(key)}
        if "text" in keys and ("author" in keys or (is_bare and {"id", "created_at"} & {*keys})):
            has_text = not is_bare and "text" in names.suggested(text.rpartition(".")[2])
            if not has_text and (names.analyse(path).is_own or "author" not in layout.paths):
                raise NoText(f"the posts in {path!r} have no text")
            choice = f"--column text={path}.{keys['text']}"
            context.note(f"the posts within {path!r} go to extra. {choice} reads those instead.")


def _is_post(record: Json, fields: set[str], context: Context) -> bool:
    """Errors, settings and lists of accounts have messages and pictures too."""
    is_trusted = not context.is_member or "text" in context.taken
    is_stamped = bool(fields & {"author", "created_at"})
    if "text" in fields:
        is_error = not record.keys().isdisjoint(("error", "errors", "code"))
        is_named = "text" in record or "text" in context.chosen
        return is_named or is_stamped or (is_trusted and not is_error)
    if "images" in fields and ("images" in record or (is_trusted and "created_at" in fields)):
        return True
    return is_stamped and fields >= {"id", "title"} and "text" not in context.chosen


class Mapped:
    def __init__(self, columns: Json, layout: Layout, context: Context) -> None:
        self._columns, self._layout, self._context = columns, layout, context
        clean = _table_cell if layout.is_table else lambda cell: None if is_blank(cell) else cell
        self._cells = {name: clean(columns.get(paths[0])) for name, paths in layout.paths.items()}
        self.is_native = not layout.is_table and all(
            name == paths[0] for name, paths in layout.paths.items()
        )
        """Whether it is deadpan's own message, whose values are taken as they are."""
        self._unused: Json = {}
        self._is_from_twarc = layout.is_table and not self._layout.headers.isdisjoint(_FROM_TWARC)

    def items(self, extra: Json) -> list[Item]:
        context, identity = self._context, self._identity()
        text = self._text("text", identity["platform"])
        if context.is_deleting or (
            text in _ERASED and identity["id"] and not self._cells.get("title")
        ):
            if not identity["id"]:
                raise Unreadable(_NO_ID)
            named = {name: identity[name] for name in ("platform", "id", "key")}
            return context.mind_rounding([Deletion(**named)])
        if text == "__debezium_unavailable_value":
            return context.skip("updates that leave the text as it was")
        images = self._images()
        text = self._text("repost_text", identity["platform"]) or ("" if text in _ERASED else text)
        if images and not self.is_native:
            text = text.removesuffix(links.trailing_short_link(text))
        text = with_title(self._text("title", identity["platform"]), text)
        if not text and not images and not self.is_native and "text" in self._cells:
            raise Unreadable(f"{EMPTY}: {self._layout.paths['text'][0]!r} is empty")
        created_at = self._time(identity)
        if identity["key"] and identity["key"] == identity["id"] and self._is_id_a_guess():
            is_exact = identity["author"] and created_at and created_at.time() != time()
            stamp = [identity["author"], created_at, None if is_exact else text or images]
            identity["key"] = links.with_digest(identity["id"], stamp)
        parent_text = self._text("reply_to_text", identity["platform"])
        post = make_post(
            unique=None,
            text=text,
            images=images,
            created_at=created_at,
            edited_at=self._cells.get("edited_at"),
            lang=self._converted("lang", lambda cell: language_code((list_at(cell) or [0])[0])),
            likes=self._converted("likes", _count),
            reposts=self._converted("reposts", _count),
            repost_of=self._pointer("repost_of"),
            reply_to=self._parent(identity["id"], bool(parent_text)),
            quote_of=self._pointer("quote_of"),
            reply_to_text=parent_text or self._text("quote_text", identity["platform"]),
            sensitive=self._cells.get("sensitive"),
            extra=storable(extra | self._unused),
            **identity,
        )
        return context.mind_rounding([post])

    def _converted(self, name: str, convert: Any) -> Any:
        """A table's cell that is of no use stays in `extra`."""
        value = None if (cell := self._cells.get(name)) is None else convert(cell)
        if cell is not None and value is None and self._layout.is_table:
            self._unused[self._layout.paths[name][0]] = cell
        return value

    def _text(self, name: str, platform: str | None) -> str:
        if name not in self._cells:
            return ""
        cells = (self._columns.get(path) for path in self._layout.paths[name])
        cell = next((cell for cell in cells if not is_blank(cell)), None)
        if cell is None or (name != "text" and values.is_missing(cell)):  # A post may say "N/A".
            return ""
        text = joined(cell) or ("" if isinstance(cell, list) else str(storable(cell)))
        if self.is_native or platform == "bluesky":
            return text.strip()
        text = text.replace("\r\n", "\n").strip()
        if self._layout.is_table and text[:2] in ("'=", "'+", "'@", "'-"):  # To be no formula.
            text = text[1:]
        if self._is_from_twarc:
            text = text.replace("\\n", "\n")
        text = plain_text(text).strip()
        return links.expanded(text, self._link_targets()) if "//t.co/" in text else text

    def _link_targets(self) -> dict[str, str]:
        """From whichever of the record's values list short links with their targets."""
        entities = (entity for cell in self._columns.values() for entity in values.objects_at(cell))
        named = ({loose(key): text_at(v) for key, v in entity.items()} for entity in entities)
        targets = {entity.get("url", ""): entity.get("expandedurl", "") for entity in named}
        return {link: url for link, url in targets.items() if not links.MEDIA_PAGE.search(url)}

    def _images(self) -> list[str]:
        name = "repost_images" if self._cells.get("repost_images") else "images"
        if not (paths := self._layout.paths.get(name, [])) and "thumbnails" not in self._cells:
            link = text_at(self._cells.get("url"))  # On Reddit, that of the post's picture.
            return [link] * bool(PICTURE_LINK.match(link) and "images" not in self._context.chosen)
        cells = [self._columns.get(path) for path in paths]
        is_own = paths == ["images"] and not self._layout.is_table
        if is_own and all(isinstance(image, str | None) for image in list_at(cells[0])):
            return [text_at(image).strip() for image in list_at(cells[0])]
        images = pictures_in(cells, self._cells.get("thumbnails"))
        if paths and paths[0].endswith((".candidates", ".sizes")):  # Of one picture.
            images = images[:1]
        return images if self._layout.is_table else list(map(self._from_export_root, images))

    def _from_export_root(self, image: str) -> str:
        """An account's export gives paths from its top folder, wherever the posts lie."""
        paths = ("../" * steps + image for steps in range(4) if is_local_path(image))
        return next(filter(self._context.has_file, paths), image)

    def _identity(self) -> Json:
        is_table, cell = self._layout.is_table, self._cells.get("id")
        if isinstance(cell, str) and not self.is_native:
            cell = _REDDIT_KIND.sub("", cell)
        post_id = whole_id(cell) or identifier(cell)
        post_id = post_id or (str(cell) if isinstance(cell, float) else None)
        exact = exact_id(cell) if is_table else whole_id(post_id)
        if self.is_native and not is_table and isinstance(cell, str):  # Taken at its word.
            post_id = exact = identifier(cell)
        author = identifier(self._cells.get("author")) if self.is_native else self._id("author")
        platform = identifier(self._cells.get("platform"))
        url, unique = text_at(self._cells.get("url")), exact
        if not self.is_native:
            author = None if author in _ERASED else (author or "").lstrip("@")
            platform = platform or self._platform_by_names(post_id)
        if is_table and platform:
            platform = _PLATFORMS.get(platform.lower(), platform.lower())
        link = linked_post(post_id or "") or linked_post(url)
        exact = None if linked_post(exact or "") else exact
        if link and "url" not in self._layout.repeating:
            is_authors = (author or "").lower() == (link.author or "?").lower()
            # A table's own id, such as a row number, is short. A long one is some other post's.
            is_own = is_table and link.platform and not links.UNIQUE_ANYWHERE.fullmatch(exact or "")
            if exact == link.id or is_own or (not exact and (is_table or is_authors)):
                platform, unique = link.platform or platform, link.unique
                exact, author = exact or link.id, author or link.author
        key = make_key(platform, unique) if unique else None
        if is_table and platform == "x" and len(unique or "") < 8:
            key = unique  # No post of X's has had such an id since 2006.
        return {
            "id": exact or post_id or (link and not self._layout.repeating and link.id) or None,
            "key": None if "id" in self._layout.repeating and unique == exact else key,
            "platform": platform,
            "author": author or None,
            "url": url
            or (links.status_url(author, exact) if platform == "x" and is_table else None),
        }

    def _platform_by_names(self, post_id: str | None) -> str | None:
        if AT_URI.fullmatch(post_id or ""):
            return "bluesky"
        return "x" if self._is_from_twarc or self._layout.headers & _FROM_X else None

    def _is_id_a_guess(self) -> bool:
        """A `post_id` or an `item_id` may be that of the post or the product above."""
        is_plain = loose(self._layout.paths.get("id", ["id"])[0].split(".")[-1]) == "id"
        return not is_plain and "id" not in self._context.chosen

    def _id(self, name: str) -> str | None:
        """Of another post or of an account. One that has lost digits stays in `extra`."""
        if has_lost_digits(cell := self._cells.get(name)):
            self._context.note(ROUNDED_IDS)
            self._unused[self._layout.first(name)] = cell
        return whole_id(cell)

    def _pointer(self, name: str) -> str | None:
        if (pointer := self._id(name)) is None:
            return None
        pointer = exact_id(pointer) if self._layout.is_table else pointer
        if link := linked_post(pointer or ""):
            return link.id
        is_none = pointer is None or re.fullmatch(r"-1|0|root|[Ff]alse|[Tt]rue|\[.*", pointer)
        return None if is_none else _REDDIT_KIND.sub("", pointer or "")

    def _parent(self, post_id: str | None, has_its_text: bool) -> str | None:
        youtube_reply = re.fullmatch(r"(Ug[\w-]{18,})\.[\w-]+", post_id or "")
        parent = self._pointer("reply_to") or (youtube_reply[1] if youtube_reply else None)
        parent = parent or (self._pointer("above") if has_its_text else None)
        return None if parent == post_id else parent

    def _time(self, identity: Json) -> datetime | None:
        if (cell := self._cells.get("created_at")) is None:
            return None
        context, clock = self._context, self._cells.get("time")
        zone = context.zone or self._layout.zone
        zone = zone or times.parse_zone(text_at(self._cells.get("zone"))[:99])
        try:
            written = _spreadsheet_day(cell) or times.as_written(cell, context.date_order, zone)
            if clock is not None and written.time() == time():
                with suppress(Unreadable):
                    written = times.as_written(f"{written.date()} {clock}", zone=zone)
            moment = times.parse_time(written, zone=zone)
        except Unreadable as error:
            if "unreadable times" not in context.taken:
                context.taken["unreadable times"] = set()
                context.note(f"{error}. Such posts have no time, and keep the value in extra.")
            self._unused[self._layout.paths["created_at"][0]] = cell
            return None
        is_tweet = identity["platform"] == "x" and re.fullmatch(r"\d{17,19}", identity["id"] or "")
        if is_tweet and identity["key"] and not (written.tzinfo or zone or self.is_native):
            return self._corrected(moment, times.time_within(identity["id"]))
        return moment

    def _corrected(self, moment: datetime, issued: datetime) -> datetime:
        """Tools write their user's local time and name no zone. X's ids show which it was."""
        seconds = (moment - issued).total_seconds()
        quarters = round(seconds / _QUARTER_HOUR)
        is_zone = 0 < abs(quarters) <= 14 * 4 and abs(seconds - quarters * _QUARTER_HOUR) <= 61
        if not is_zone or moment.time() == time():
            return moment
        self._context.note(
            f"times with no zone are read as UTC{quarters / 4:+g}, going by the times within "
            "their X ids. --timezone changes that."
        )
        return moment - timedelta(seconds=quarters * _QUARTER_HOUR)


def _table_cell(cell: Any) -> Any:
    if not isinstance(cell, str):
        return None if is_blank(cell) else cell
    # Two ways to make a spreadsheet leave digits alone.
    text = valid_unicode(cell).strip()
    text = text[2:-1] if text.startswith('="') and text.endswith('"') else text.removeprefix("'")
    return None if values.is_missing(text) else text


def _spreadsheet_day(cell: Any) -> datetime | None:
    if not SPREADSHEET_DAY.fullmatch(str(cell)):
        return None
    seconds = round(float(str(cell).replace(",", ".")) * 86400)
    return datetime(1899, 12, 30) + timedelta(seconds=seconds)


def _count(cell: Any) -> int | None:
    if isinstance(cell, str) and re.fullmatch(r"\d{1,3}([,.'\s]\d{3})+", cell):
        return values.count(re.sub(r"\D", "", cell))
    with suppress(ValueError):
        cell = float(cell.replace(",", ".")) if isinstance(cell, str) else cell
    return values.count(cell)
