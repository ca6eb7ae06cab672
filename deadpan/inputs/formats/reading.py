"""What every platform's reader shares: the record's surroundings, and making a valid post."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from deadpan.inputs.formats.decoding import Unreadable, dump_json
from deadpan.inputs.formats.text import distinct_names, hashtags_in, mentions_in
from deadpan.inputs.formats.values import Json
from deadpan.records import Item, Post, Rejected

EMPTY = "the post has neither text nor a picture"
UNKNOWN = "is in no known format"

# Reasons for skipping a record, worded to follow a number.
NOTICES = "notices and other events"
POINTERS = "reposts without text"
PRIVATE = "private messages"


@dataclass(frozen=True, kw_only=True)
class Context:
    """What is known around a record. A Kafka message has only the defaults."""

    skipped: Counter[str] = field(default_factory=Counter)
    note: Callable[[str], None] = lambda message: None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The user's `--column` choices, from field to header."""
    date_order: str | None = None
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


def make_post(
    *,
    text: str,
    images: Iterable[str],
    platform: str | None,
    created_at: datetime | None,
    hashtags: Iterable[str] = (),
    mentions: Iterable[str] = (),
    **fields: Any,
) -> Post:
    """`hashtags` and `mentions` add to those in the text."""
    text, pictures = text.strip(), tuple(image for image in images if image)
    if not text and not pictures:
        raise Unreadable(EMPTY)
    return Post(
        text=text,
        images=pictures,
        platform=platform,
        created_at=created_at and created_at.replace(microsecond=0),
        hashtags=distinct_names([*hashtags_in(text), *hashtags]),
        mentions=distinct_names([*mentions_in(text, platform), *mentions]),
        **fields,
    )


def read_each(elements: Iterable[Any], read: Callable[[Any], list[Item]]) -> list[Item]:
    """The items of a page, where one bad element does not cost the others."""
    items: list[Item] = []
    for element in elements:
        try:
            items += read(element)
        except Unreadable as error:
            items.append(Rejected(error=str(error), raw=dump_json(element)))
    return items
