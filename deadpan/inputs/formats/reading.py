"""What every reader shares: the record's surroundings, and making a valid post."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any

from deadpan.errors import StreamError
from deadpan.inputs.formats.decoding import Unreadable, dump_json, storable, valid_unicode
from deadpan.inputs.formats.text import distinct_names, hashtags_in, mentions_in
from deadpan.inputs.formats.times import time_or_none
from deadpan.inputs.formats.values import Json
from deadpan.records import Item, Post, Rejected

EMPTY = "the post has neither text nor a picture"

# Reasons for skipping a record, worded to follow a number.
NOTICES = "notices and other events"
POINTERS = "reposts without text"
PRIVATE = "private messages"
TOMBSTONES = "tombstones"

_MAX_NOTES = 50


@dataclass(frozen=True, kw_only=True)
class Context:
    """What is known around a record, and what has been found in its file or topic so far."""

    chosen: Mapping[str, str] = field(default_factory=dict)
    """The user's `--column` choices, from field to path."""
    date_order: str | None = None
    zone: tzinfo | None = None

    skipped: Counter[str] = field(default_factory=Counter)
    note: Callable[[str], None] = lambda message: None
    taken: dict[str, set[str]] = field(default_factory=dict)
    """The paths that each field has come from."""

    is_member: bool = False
    """Whether its file was found in a folder or archive, and so may well be something else."""
    is_deleting: bool = False
    """Whether a change event around it says that it was deleted."""
    envelope: Json = field(default_factory=dict)
    """Chosen values that lay outside it, by field."""
    has_file: Callable[[str], bool] = lambda path: False
    """Whether a path exists beside the record's file."""
    is_export: bool = False
    """Whether the file is part of a personal X archive, which has its pictures beside it."""
    owner: str | None = None
    """Whose archive it is."""
    long_texts: Mapping[datetime | str | None, list[Json]] = field(default_factory=dict)
    """That archive's long posts, by their tweet's id if known, or else by their time."""

    def skip(self, reason: str) -> list[Item]:
        self.skipped[reason] += 1
        return []

    def unmet_choices(self) -> str:
        """The flags that have named nothing so far."""
        unmet = [f for f, path in self.chosen.items() if path and f not in self.taken]
        return " and ".join(f"--column {name}={self.chosen[name]}" for name in unmet)


class Notes:
    """The same words about a thousand records or files are said once."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._said: set[str] = set()

    def add(self, message: str, source: str | None = None) -> None:
        if message not in self._said and len(self._said) <= _MAX_NOTES:
            self._said.add(message)
            message = f"{source}: {message}" if source else message
            self._say(message if len(self._said) <= _MAX_NOTES else "Further notes are left out.")


def make_post(
    *,
    text: str,
    images: Iterable[str],
    platform: str | None,
    created_at: Any,
    hashtags: Iterable[str] = (),
    mentions: Iterable[str] = (),
    reply_to_text: str | None = None,
    **fields: Any,
) -> Post:
    """`hashtags` and `mentions` add to those in the text. A time that is none goes to `extra`."""
    text, pictures = text.strip(), tuple(image for image in images if image)
    if not text and not pictures:
        raise Unreadable(EMPTY)
    moment = time_or_none(created_at)
    if created_at and not moment:
        fields["extra"] = fields.get("extra", {}) | {"created_at": storable(created_at)}
    return Post(
        text=text,
        images=pictures,
        platform=platform,
        created_at=moment and moment.replace(microsecond=0),
        hashtags=distinct_names([*hashtags_in(text), *hashtags]),
        mentions=distinct_names([*mentions_in(text, platform), *mentions]),
        reply_to_text=(reply_to_text or "").strip() or None,
        **fields,
    )


def read_each(elements: Iterable[Any], read: Callable[[Any], list[Item]]) -> list[Item]:
    """The items of a page, where one bad element does not cost the others."""
    items: list[Item] = []
    for element in elements:
        try:
            items += read(element)
        except Unreadable as error:
            items.append(Rejected(error=valid_unicode(str(error)), raw=dump_json(element)))
    return items


def or_rejected(read: Callable[[], list[Item]], raw: bytes) -> list[Item]:
    try:
        return read()
    except Unreadable as error:
        cause = str(error)
    except StreamError:  # No fault of the record's.
        raise
    except Exception as error:  # A shape nobody foresaw must not stop a partition for good.
        cause = f"unexpected content ({type(error).__name__}: {error})"
    return [Rejected(error=valid_unicode(cause), raw=raw)]
