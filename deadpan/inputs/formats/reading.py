"""What every reader shares: the record's surroundings, and making a valid post."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any

from deadpan.errors import StreamError
from deadpan.inputs.formats.decoding import Unreadable, dump_json, storable, valid_unicode
from deadpan.inputs.formats.links import has_lost_digits, whole_id
from deadpan.inputs.formats.text import distinct_names, hashtags_in, mentions_in
from deadpan.inputs.formats.times import time_or_none
from deadpan.inputs.formats.values import Json, count, flag, identifier
from deadpan.languages import language_code
from deadpan.records import Deletion, Item, Post, Rejected, make_key

EMPTY = "the post has neither text nor a picture"
ROUNDED_IDS = (
    "some ids were saved as floating-point numbers and have lost digits, so replies, edits and "
    "deletions cannot go by them. Save the ids as text."
)
_RETRACTIONS = (
    "retracted rows are skipped. Such a feed sends them for updates too, so the posts that it "
    "deletes stay. To have those deleted, send it as upserts or in Debezium's form."
)

# Reasons for skipping a record, worded to follow a number.
NOTICES = "notices and other events"
POINTERS = "reposts without text"
PRIVATE = "private messages"

_MAX_NOTES = 50
_TIDY: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("id", "author", "url", "reply_to_text"), identifier),
    **dict.fromkeys(("repost_of", "reply_to", "quote_of"), whole_id),
    "likes": count,
    "reposts": count,
    "sensitive": flag,
    "lang": language_code,
    "edited_at": time_or_none,
}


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
    complete_tweet: Callable[[Json], Json] = lambda tweet: tweet
    """Adds what the other files of a personal X archive know."""

    def skip(self, reason: str) -> list[Item]:
        self.skipped[reason] += 1
        return []

    def skip_row(self, change: str) -> list[Item]:
        if change == "retracted":
            self.note(_RETRACTIONS)
        return self.skip(f"{change} rows")

    def mind_rounding(self, items: list[Item]) -> list[Item]:
        """Many posts share an id that has lost digits, so no deletion may go by one."""
        for item in items:
            if not isinstance(item, Rejected) and not item.key and has_lost_digits(item.id):
                if isinstance(item, Deletion):
                    raise Unreadable("the deletion names no post exactly: its id has lost digits")
                self.note(ROUNDED_IDS)
        return items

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
    platform: str | None, unique: str | None, text: str, images: Iterable[str], **given: Any
) -> Post:
    """From values as a record has them. `unique` tells the post from all others on its platform.

    `hashtags` and `mentions` add to those in the text. A time that is none goes to `extra`.
    """
    text, pictures = text.strip(), tuple(filter(None, images))
    if not text and not pictures:
        raise Unreadable(EMPTY)
    fields: Json = {"key": make_key(platform, unique) if unique else None}
    fields |= {n: _TIDY[n](v) if n in _TIDY else v for n, v in given.items() if v is not None}
    if moment := time_or_none(written := fields.pop("created_at", None)):
        fields["created_at"] = moment.replace(microsecond=0)
    elif written:
        fields["extra"] = fields.get("extra", {}) | {"created_at": storable(written)}
    fields["hashtags"] = distinct_names([*hashtags_in(text), *given.get("hashtags", ())])
    fields["mentions"] = distinct_names([*mentions_in(text, platform), *given.get("mentions", ())])
    return Post(text=text, images=pictures, platform=platform, **fields)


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
