"""Which column holds which field, by names and by values. A JSON record is a table of one row."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, tzinfo
from functools import cached_property, lru_cache
from typing import Any

from deadpan.inputs.formats import names
from deadpan.inputs.formats.links import AT_URI, exact_id, linked_post
from deadpan.inputs.formats.pictures import PICTURE_LINK, is_portrait_link, pictures_in
from deadpan.inputs.formats.reading import Context
from deadpan.inputs.formats.text import joined, mentions_in
from deadpan.inputs.formats.times import is_time, parse_zone
from deadpan.inputs.formats.values import Json, identifier, is_blank, is_missing, loose, text_at

_Test = Callable[[Any], object]
_Evidence = list[tuple[_Test, str, bool]]

SPREADSHEET_DAY = re.compile(r"[3-6]\d{4}([.,]\d+)?")

_EXCERPTS = re.compile("text|content|body|selftext|caption|openingtext|(content)?snippet")
_OTHER_TIMES = re.compile(
    r"\b(updat|edit|modif|index|scrap|collect|retriev|crawl|fetch|ingest|process|import|export"
    r"|receiv|insert|load|sync|emit|delet|join|birth|expir|last|repl)"
)
_UNIX_TIME = re.compile(r"1[2-9]\d{8}(\d{3}|\.\d+)?")
_TIME_WORDS = re.compile(r"\b(at|on|ts|when|epoch|unix|utc)\b|time|date")
_ABOVE = re.compile("post|item|status|doc|submission")
_DURATIONS = re.compile("dur|len|elapsed|spent|watch|wait|handl|run|video|zone|offset")
_HAS_REPLIES = re.compile("post|item|doc|submission|comment|review|feedback")
_NOT_THE_POSTS = re.compile(
    r"avatar|icon|logo|banner|cover|emoji|thumb|preview|link image|badge|portrait|头像"
    r"|^(user|author|profile)|\b(pfp|dp|face)\b|\bhead ?(shot|im|pic|url)"
)
_SURELY_THE_POSTS = re.compile(r"media|attach|post|tweet|comment|message|review|s( urls?)?$")
_PORTRAIT = re.compile("(pic|picture|photo) ?url$")
_ADDRESSEES = re.compile(
    r"\b(target|recipient|receiver|addressee|mention|tagged|assign|agent|brand|company)"
)


@dataclass
class Layout:
    paths: dict[str, list[str]] = field(default_factory=dict)
    """Further columns of a field add to its pictures, or stand in where its text is empty."""
    doubts: dict[str, str] = field(default_factory=dict)
    """For a field that has no column, what the user should know."""
    repeating: set[str] = field(default_factory=set)
    """`id` or `url`, if different posts share one: it is then not theirs."""
    is_table: bool = False

    def first(self, name: str) -> str:
        return self.paths[name][0] if name in self.paths else ""

    @cached_property
    def zone(self) -> tzinfo | None:
        """The one that the times' header names, as "Date (EST)" does."""
        named = re.findall(
            r"(?:GMT|UTC)[+-][\d:]+|\w+/\w+|\b[A-Z]{2,4}\b", self.first("created_at")
        )
        return next(filter(None, map(parse_zone, named)), None)

    @cached_property
    def headers(self) -> set[str]:
        return {loose(paths[0]) for paths in self.paths.values()}

    @cached_property
    def content_keys(self) -> set[str]:
        """They stay out of `extra`, where another post's text would outlive that post."""
        texts = (paths[0] for name, paths in self.paths.items() if name.endswith(("text", "title")))
        return {path.partition(".")[0] for path in texts}

    def tell(self, context: Context) -> None:
        """Says whatever has not yet been said of this file or topic."""
        new = []
        for name, paths in self.paths.items():
            known = context.taken.setdefault(name, set())
            if paths[0] not in known and name in names.FIELDS and len(known) < 10:
                known.add(paths[0])
                clock = self.paths.get("time", []) if name == "created_at" else []
                new.append((name, " with ".join([paths[0], *clock])))
        if self.is_table or any(name != path for name, path in new):
            columns = ", ".join(f"{name}={path}" for name, path in new)
            context.note(f"columns {columns}. Correct them with --column FIELD=COLUMN.")
        for name, doubt in self.doubts.items():
            if name not in context.taken or name in self.repeating:
                context.note(doubt)


def _chosen_path(choice: str, paths: Sequence[str], is_table: bool) -> str | None:
    if choice in paths:
        return choice
    if choice.isdecimal() and is_table:
        return paths[int(choice) - 1] if 0 < int(choice) <= len(paths) else None
    return next((path for path in paths if loose(path) == loose(choice)), None)


def is_prose(value: Any) -> bool:
    text = text_at(value)[:300]
    has_words = len(re.findall(r"(?<!\S)[^\W\d]\S*", text)) >= 3 or re.search("[ぁ-鿿]{6}", text)
    return bool(has_words) and not text.startswith(("{", "[")) and not is_time(text)


def signed_prose(record: Json) -> list[str]:
    """The keys that hold prose, if the record has an author and a time but is no account."""
    fields = {field for key in record for field in names.suggested(key)}
    if not fields >= {"author", "created_at"} or names.is_account(record):
        return []
    own = (key for key in record if "." not in key and names.analyse(key).is_own)
    return [key for key in own if is_prose(record[key])]


def _is_id(value: Any) -> bool:
    return isinstance(value, float) or identifier(value) is not None


def _is_pointer(value: Any) -> bool:
    return _is_id(value) and not re.search(r"^[@\[]|\s", str(value))


def _is_int(value: Any) -> bool:
    return isinstance(value, int)


def _is_worded(value: Any) -> bool:
    return isinstance(value, str | list)


def _is_post_link(value: Any) -> bool:
    return bool(linked_post(text_at(value)))


def _has_picture_link(value: Any) -> bool:
    has_address = not isinstance(value, str) or "/" in value
    return has_address and any(map(PICTURE_LINK.match, pictures_in(value)))


def _is_clock(value: Any) -> bool:
    return isinstance(value, time) or bool(re.fullmatch(r"\d\d?:\d\d?.{0,20}", text_at(value)))


def _is_name(value: Any) -> bool:
    return 0 < len(identifier(value) or "") <= 200 and not text_at(value).startswith("http")


_FITS: dict[str, _Test] = {
    **dict.fromkeys(("reply_to", "reply_id", "repost_of", "quote_of", "above"), _is_pointer),
    **dict.fromkeys(("title", "reply_to_text", "quote_text", "repost_text"), joined),
    **dict.fromkeys(("images", "thumbnails", "repost_images"), pictures_in),
    **dict.fromkeys(("likes", "reposts"), lambda value: str(value)[0].isdigit()),
    "id": _is_id,
    "at_uri": lambda value: AT_URI.fullmatch(text_at(value)),
    "created_at": lambda value: is_time(value) or SPREADSHEET_DAY.fullmatch(str(value)),
    "edited_at": is_time,
    "time": _is_clock,
    "zone": lambda value: parse_zone(text_at(value)[:99]),
    "author": _is_name,
    "platform": _is_name,
    "url": lambda value: "/" in text_at(value),
    "lang": _is_worded,
}


def layout_of(record: Json, context: Context) -> Layout:
    """One that was found before holds for a record that passes and fails the same tests."""
    known = _known_layouts(tuple(record), *context.chosen.items(), context.is_member)
    for layout, evidence in tuple(known):
        if all(_passes(test, record.get(path)) == result for test, path, result in evidence):
            return layout
    finder = Finder([record], context, is_table=False)
    if finder.evidence is not None:
        known.appendleft((finder.layout, finder.evidence))
    return finder.layout


@lru_cache(maxsize=64)
def _known_layouts(*shape: object) -> deque[tuple[Layout, _Evidence]]:
    return deque(maxlen=8)


def _passes(test: _Test, value: Any) -> bool:
    return not is_missing(value) and bool(test(value))


class Finder:
    """`rows` are flat, and a table's first has all of its columns."""

    def __init__(
        self, rows: Sequence[Json], context: Context, is_table: bool, has_header: bool = True
    ) -> None:
        self._rows, self._context, self._has_header = rows, context, has_header
        self._columns = tuple(dict.fromkeys(path for row in rows for path in row))
        self.layout = Layout(is_table=is_table)
        self.evidence: _Evidence | None = []
        """The tests of a lone record's values, unless more than those decided."""
        self._paths = self.layout.paths
        for name, choice in context.chosen.items():
            if choice and (path := _chosen_path(choice, self._columns, is_table)):
                self._paths[name] = [path]
        if "text" not in context.chosen:
            self._find_text()
        text = self.layout.first("text")
        named, self._own = names.candidates(self._columns, text, is_table)
        for name in filter(self._is_open, named):
            self._take_named(name, self._free(named[name]))
        if "at_uri" in self._paths and "id" not in context.chosen:
            self._paths["id"] = self._paths.pop("at_uri")
        if (reply_id := self._paths.pop("reply_id", None)) and self._is_open("reply_to"):
            self._place_reply_id(reply_id[0])
        if "created_at" not in self._paths:
            self._paths.pop("time", None)
        if is_table or self._free(self._columns):
            self._find_by_values()
        if self._paths.keys().isdisjoint(("text", "id", "url")) and "title" not in context.chosen:
            self._paths.pop("title", None)  # A picture's, or the app's own sentence about it.
        if is_table:
            self._check_repeats(named.get("id", []))

    def _values(self, path: str) -> list[Any]:
        return [value for row in self._rows if not is_missing(value := row.get(path))]

    def _mostly(self, test: _Test, path: str) -> bool:
        if self.evidence is not None and len(self._rows) == 1:
            self.evidence.append((test, path, result := _passes(test, self._rows[0].get(path))))
            return result
        values = self._values(path)
        return bool(values) and sum(map(bool, map(test, values))) >= len(values) / 2

    def _free(self, paths: Sequence[str]) -> list[str]:
        taken = set().union(*self._paths.values())
        return [path for path in paths if path not in taken]

    def _is_open(self, name: str) -> bool:
        return name not in self._paths and name not in self._context.chosen

    def _find_text(self) -> None:
        named, vague = map(self._free, names.text_candidates(self._columns))
        is_table = self.layout.is_table
        if not is_table:  # A `post` or a `review` that is a number is some other record's id.
            named = ["text"] * ("text" in named) + [
                p for p in named if not self._mostly(_is_int, p)
            ]
        filled = [path for path in named if self._mostly(joined, path)]
        if is_table:  # A column named Post may hold links, and one named Review its stars.
            filled = [path for path in named if self._mostly(_has_words, path)] or filled
        if filled or (named and not any(self._mostly(is_prose, path) for path in vague)):
            first = (filled or named)[0]
            others = (p for p in named if p != first and _EXCERPTS.fullmatch(loose(p)))
            self._paths["text"] = [first, *others]
        elif not self._context.is_member or not self._has_header:
            if is_table and not any(self._mostly(is_prose, path) for path in vague):
                own = (p for p in self._free(self._columns) if names.analyse(p).is_own)
                prose = [path for path in own if self._mostly(is_prose, path)]
                vague = [path for path in prose if "title" not in names.suggested(path)] or prose
            if not vague and "headline" in self._free(self._columns):
                vague = ["headline"]
            is_text = is_prose if is_table else joined
            self._take_only("text", [path for path in vague if self._mostly(is_text, path)])
            if not is_table and not vague:
                self._find_unnamed_text(self._rows[0])

    def _find_unnamed_text(self, record: Json) -> None:
        """Where other records have named theirs, this one merely has none."""
        self.evidence = None
        paths = [path for path in signed_prose(record) if not names.suggested(path)]
        if not any(map(names.suggested, self._context.taken.get("text", ()))):
            self._take_only("text", [path for path in paths if record[path].count(" ") > 2])

    def _take_named(self, name: str, paths: list[str]) -> None:
        fits = _FITS.get(name, lambda value: True)
        if name == "author" and len(paths) > 1:  # A name says more than an account's number.
            paths.sort(key=lambda path: self._mostly(_is_number, path))
        if name in paths and "text" in self._columns and not self.layout.is_table:
            paths.sort(key=lambda path: path != name)  # As deadpan's own message has it.
            fits = (lambda value: value) if name == "images" else fits
        if name == "id" and self.layout.is_table and "id" in map(loose, paths):
            paths.sort(key=lambda path: _has(_ABOVE, path) and self._repeats(path, 1, 0))
        paths = self._without_avatars(paths) if name == "images" else paths
        first = next((path for path in paths if self._mostly(fits, path)), None)
        if first is None and self.layout.is_table:  # Its values may begin further down.
            first = next((path for path in paths if not self._values(path)), None)
            first = first or (paths[0] if paths and name == "created_at" else None)
        if not first and name == "created_at":
            self._doubt(name, [path for path in paths if self._mostly(bool, path)])
        if first and not (name == "title" and self._is_shared_title(first)):
            numbered = (p for p in paths if name == "images" and re.search(r"\d", p))
            self._paths[name] = list(dict.fromkeys([first, *numbered]))

    def _place_reply_id(self, path: str) -> None:
        """It may name the post's parent, the post itself, or an answer to it."""
        own, text = self.layout.first("id"), self.layout.first("text")
        ids = set(map(exact_id, self._values(own))) - {None}
        names_other_rows = len(self._rows) > 1 and ids & set(map(exact_id, self._values(path)))
        is_first = next(p for p in self._columns if p in (path, own, text)) == path
        if names.has_answer(self._columns, path) and not is_first:
            self._doubt("reply_to", [path])
        elif own and (names_other_rows or not _has(_HAS_REPLIES, own)):
            self._paths["reply_to"] = [path]
            if "reply.text" in self._columns and self._is_open("reply_to_text"):
                self._paths["reply_to_text"] = ["reply.text"]  # As Misskey has the parent.
        elif is_first and "id" not in self._context.chosen:
            self._paths["id"] = [path]
        else:
            self._doubt("reply_to", [path])

    def _without_avatars(self, paths: list[str]) -> list[str]:
        """A bare `pic` or `photo_url` is as often the author's as the post's."""
        avatars = [p for p in paths if not _has(_SURELY_THE_POSTS, p) and self._is_avatar(p)]
        self._doubt("images", avatars)
        return [path for path in paths if path not in avatars]

    def _is_avatar(self, path: str) -> bool:
        if self._mostly(is_portrait_link, path):
            return True
        # Sign-in services give these two as a pair, and apps copy them into each post.
        beside = names.beside(self._columns, path)
        if _has(_PORTRAIT, path) and any("displayname" in loose(p) for p in beside):
            return self._mostly(pictures_in, path)
        author = self.layout.first("author")
        pairs = [(str(row[author]), str(row.get(path))) for row in self._rows if row.get(author)]
        follows_author = len(set(pairs)) == len(dict(pairs)) > 1
        return follows_author and self._repeats(author, 2, 0) and self._repeats(path, 2, 0.1)

    def _is_shared_title(self, path: str) -> bool:
        """A thread's or a product's title is not what any post says."""
        titles = [title for title in map(str, self._values(path)) if title != "Comment"]
        return len(set(titles)) < len(titles) / 2

    def _take_only(self, name: str, paths: list[str]) -> None:
        """Where two readings are plausible, the user is asked."""
        self.evidence = None if len(paths) > 1 else self.evidence
        if len(paths) == 1 or len({str(self._values(path)) for path in paths}) == 1:
            self._paths[name] = paths[:1]
        elif paths:
            self._doubt(name, paths)

    def _doubt(self, name: str, paths: list[str]) -> None:
        if paths and self._is_open(name):
            columns = " or ".join(map(repr, paths[:4]))
            self.layout.doubts[name] = (
                f"no post has its {name}, although {columns} could be it. "
                f"Say which column is with --column {name}=COLUMN."
            )

    def _find_by_values(self) -> None:
        # Numbers and flags are no links, pictures or handles.
        worded = [p for p in self._free(self._own) if self._mostly(_is_worded, p)]

        def matching(test: _Test) -> list[str]:
            return [path for path in self._free(worded) if self._mostly(test, path)]

        dated = self._paths.get("created_at")
        if self._is_open("created_at") or (dated and self._is_unreadable_time(dated[0])):
            impersonal = [p for p in self._columns if not names.analyse(p).is_personal]
            times = [p for p in self._free(impersonal) if self._holds_times(p)]
            exact = [p for p in times if self._mostly(_has_clock, p) or not self._has_header]
            exact = [p for p in exact if p in self._own and not _has(_OTHER_TIMES, p)]
            if not times and not self._has_header:  # Ids look like these, unless there are others.
                times = matching(lambda value: _UNIX_TIME.fullmatch(str(value)))
                exact = times if set(self._unique_ids()) - set(times) else []
            self._take_only("created_at", exact)
            self._doubt("created_at", times)
        if dated and self.layout.is_table and not self._mostly(_has_clock, dated[0]):
            clocks = [p for p in matching(_is_clock) if not _has(_DURATIONS, p)]
            if "time" not in self._paths and len(clocks) == 1:
                self._paths["time"] = clocks
        if self._is_open("url"):
            self._take_only("url", matching(_is_post_link))
        if self._is_open("images"):
            links = [p for p in matching(_has_picture_link) if not _has(_NOT_THE_POSTS, p)]
            self._take_only("images", self._without_avatars(links)[:1])
        if self._is_open("author"):
            handle = re.compile(
                r"@[\w.@-]+" if self._has_header else r"@?(?=.*[^\W\d])[\w.-]{2,30}"
            )
            handles = matching(lambda value: handle.fullmatch(text_at(value)))
            handles = [path for path in handles if not self._is_addressee(path)]
            if self.layout.is_table:
                self._take_only("author", [p for p in handles if self._is_varied(p, 0.7)])
            personal = (p for p in self._free(self._columns) if names.analyse(p).is_personal)
            accounts = [p for p in personal if self._is_account(p) and not self._is_addressee(p)]
            self._doubt("author", handles + accounts)
        link = self.layout.first("url")
        if self._is_open("id") and not self._mostly(_is_post_link, link):
            ids = self._unique_ids()
            (self._take_only if self.layout.is_table else self._doubt)("id", ids)

    def _is_addressee(self, path: str) -> bool:
        """Authors seldom mention themselves."""
        text = self.layout.first("text")
        mentioned = [
            handle.lstrip("@").lower() in mentions_in(text_at(row, text).lower(), None)
            for row in self._rows
            if (handle := text_at(row, path))
        ]
        return _has(_ADDRESSEES, path) or sum(mentioned) > len(mentioned) / 2

    def _is_account(self, path: str) -> bool:
        return self._mostly(_is_name if loose(path).endswith("id") else _is_word, path)

    def _is_unreadable_time(self, path: str) -> bool:
        is_guess = self.layout.is_table and "created_at" not in self._context.chosen
        return is_guess and not self._mostly(_FITS["created_at"], path)

    def _holds_times(self, path: str) -> bool:
        """Any long number could be a Unix time, so there the name must agree."""
        is_named = _has(_TIME_WORDS, path)
        return self._mostly(lambda v: (is_named or not _is_number(v)) and is_time(v), path)

    def _is_varied(self, path: str, share: float) -> bool:
        values = list(map(str, self._values(path)))
        return len(set(values)) >= max(2, share * (len(self._rows) - 1))

    def _unique_ids(self) -> list[str]:
        def is_id(path: str) -> bool:
            if self._has_header:
                return names.analyse(path).words.endswith(" id")
            return self._mostly(lambda value: (exact_id(value) or "").isdecimal(), path)

        ids = filter(is_id, self._free(self._own))
        return [path for path in ids if not self.layout.is_table or self._is_varied(path, 0.95)]

    def _check_repeats(self, named_ids: list[str]) -> None:
        for name in {"id", "url"} & self._paths.keys():
            least = 2 if name == "id" else 1  # One repeat of an id is more likely an edit.
            if "edited_at" not in self._paths and self._repeats(self._paths[name][0], least, 0.1):
                self.layout.repeating.add(name)
        if "id" not in self.layout.repeating:
            return
        others = [p for p in self._free(named_ids) if self._is_varied(p, 0.95)]
        if "id" not in self._context.chosen and (others := others[:1] or self._unique_ids()):
            self._paths["id"] = others[:1]
            self.layout.repeating.remove("id")
        else:
            self.layout.doubts["id"] = (
                f"different posts share a value of {self._paths['id'][0]!r}, so each row is kept "
                "as a post of its own. If another column has their ids, give --column id=COLUMN."
            )

    def _repeats(self, path: str, least: int, share: float) -> bool:
        """Whether so many different texts come with another's value."""
        text = self.layout.first("text")
        rows = (row for row in self._rows if not is_blank(row.get(path)))
        pairs = {(key, str(row.get(text))) for row in rows if (key := exact_id(row[path]))}
        surplus = len(pairs) - len({key for key, _ in pairs})
        return surplus >= max(least, share * len(pairs))


def _has(words: re.Pattern[str], path: str) -> bool:
    return bool(words.search(names.analyse(path).words))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) or text_at(value).replace(".", "", 1).isdecimal()


def _has_words(value: Any) -> bool:
    return not _is_number(value) and not re.fullmatch(r"https?://\S+", text_at(value))


def _is_word(value: Any) -> bool:
    return bool(re.fullmatch(r"@?[^\W\d][\w. -]{1,40}", text_at(value)))


def _has_clock(value: Any) -> bool:
    return isinstance(value, datetime) or _is_number(value) or ":" in text_at(value)
