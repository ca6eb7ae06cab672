"""A personal X archive: JavaScript files, of which few hold posts and two complete them."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import count
from typing import IO

from deadpan.errors import PictureUnavailable
from deadpan.inputs.archives.folders import Place
from deadpan.inputs.archives.json_values import JsonScanner
from deadpan.inputs.archives.record import NotPosts
from deadpan.inputs.formats.decoding import Unreadable, decode, load_json
from deadpan.inputs.formats.limits import MIB
from deadpan.inputs.formats.reading import PRIVATE, Context
from deadpan.inputs.formats.times import time_or_none
from deadpan.inputs.formats.values import Json, identifier, object_at, text_at

ASSIGNMENT = re.compile(
    r"[\s\ufeff]*(?:(?:var|let|const) )?([A-Za-z_$][\w$.]{0,200})\s*=\s*(?=[\[{])"
)

_PUBLIC = ("tweet", "tweets", "community_tweet")
_DELETED = "posts their author deleted"
_SKIPPED = {"twitter_circle_tweet": PRIVATE, "deleted_tweets": _DELETED, "deleted_tweet": _DELETED}
_MAX_COMPANION_BYTES = 256 * MIB


def script_context(variable: str, text: IO[str], place: Place, context: Context) -> Context:
    """What the rest of the archive says about the records that are assigned to `variable`."""
    if not variable.startswith("window.YTD."):
        return context
    name = variable.split(".")[2]
    if name in _PUBLIC:
        owner = text_at(next(_companion("account.js", place), None), "account", "username")
        return replace(context, is_export=True, owner=owner or None, long_texts=_long_texts(place))
    if re.fullmatch(r"direct_messages?(_group)?", name):
        context.skipped[PRIVATE] += sum(raw.count(b'"messageCreate"') for raw in _entries(text))
    elif name in _SKIPPED:
        context.skipped[_SKIPPED[name]] += sum(1 for _ in _entries(text))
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
    with suppress(PictureUnavailable):
        script = decode(place.read(name, _MAX_COMPANION_BYTES))
        assignment = ASSIGNMENT.match(script)
        for raw in _entries(io.StringIO(script[assignment.end() if assignment else 0 :])):
            with suppress(Unreadable):
                yield object_at(load_json(raw))


def _entries(text: IO[str]) -> Iterator[bytes]:
    return (found.raw for found in JsonScanner(text, Context(), lambda damage: None).records())
