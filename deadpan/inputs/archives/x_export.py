"""A personal X archive: JavaScript files, of which few hold posts and two complete them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import count

from deadpan.errors import PictureUnavailable
from deadpan.inputs.archives.chunks import Chunks, Damaged
from deadpan.inputs.archives.encodings import as_utf8
from deadpan.inputs.archives.folders import Place
from deadpan.inputs.archives.json_values import json_records
from deadpan.inputs.archives.record import Found
from deadpan.inputs.archives.tables import NoPosts
from deadpan.inputs.formats import Context
from deadpan.inputs.formats.decoding import Unreadable, load_json
from deadpan.inputs.formats.limits import MIB
from deadpan.inputs.formats.reading import PRIVATE
from deadpan.inputs.formats.times import time_or_none
from deadpan.inputs.formats.values import Json, identifier, object_at, text_at

ASSIGNMENT = re.compile(rb"\s*(?:(?:var|let|const) )?([A-Za-z_$][\w$.]{0,200})\s*=\s*(?=[\[{])")

_PUBLIC = ("tweet", "tweets", "community_tweet")
_DELETED = "posts their author deleted"
_SKIPPED = {"twitter_circle_tweet": PRIVATE, "deleted_tweets": _DELETED, "deleted_tweet": _DELETED}
_MAX_COMPANION_BYTES = 256 * MIB


class NotPosts(NoPosts):
    """One of the archive's many other files, which is not worth a note."""


def read_script(
    variable: str, chunks: Chunks, place: Place, context: Context
) -> tuple[Iterator[Found], Context]:
    """The records assigned to `variable`, and the context that the rest of the archive gives."""
    if not variable.startswith("window.YTD."):
        return json_records(chunks), context
    name = variable.split(".")[2]
    if name in _PUBLIC:
        owner = next(_companion("account.js", place), None)
        return json_records(chunks), replace(
            context,
            is_export=True,
            owner=text_at(owner, "account", "username") or None,
            long_texts=_long_texts(place),
        )
    if re.fullmatch(r"direct_messages?(_group)?", name):
        context.skipped[PRIVATE] += _occurrences(b'"messageCreate"', chunks)
    elif name in _SKIPPED:
        context.skipped[_SKIPPED[name]] += sum(1 for _ in json_records(chunks))
    raise NotPosts(f"It is the {name} file of an X archive, whose posts are in tweets.js.")


def _long_texts(place: Place) -> dict[datetime | str | None, list[Json]]:
    texts = defaultdict(list)
    for part in count():
        name = f"note-tweet-part{part}.js" if part else "note-tweet.js"
        if not place.has(name):
            break
        for entry in _companion(name, place):
            note = object_at(entry, "noteTweet")
            time = time_or_none(note.get("createdAt"))
            key = identifier(note.get("tweetId")) or (time and time.replace(microsecond=0))
            texts[key].append(
                object_at(note, "core") or object_at(note, "noteTweetResults") or note
            )
    return dict(texts)


def _companion(name: str, place: Place) -> Iterator[Json]:
    """Posts are still worth reading when these files are missing or damaged."""
    with suppress(PictureUnavailable, Damaged):
        script = b"".join(as_utf8(iter([place.read(name, _MAX_COMPANION_BYTES)]), lambda _: None))
        assignment = ASSIGNMENT.match(script)
        for found in json_records(iter([script[assignment.end() if assignment else 0 :]])):
            with suppress(Unreadable):
                yield object_at(load_json(found.raw))


def _occurrences(word: bytes, chunks: Chunks) -> int:
    total, tail = 0, b""
    for chunk in chunks:
        total += (tail + chunk).count(word)
        tail = (tail + chunk)[1 - len(word) :]
    return total
