"""A personal X archive: JavaScript files, of which few hold posts and two complete them."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count, takewhile
from typing import IO

from deadpan.errors import PictureUnavailable
from deadpan.inputs.archives.folders import Place
from deadpan.inputs.archives.json_values import JsonScanner
from deadpan.inputs.archives.record import NotPosts
from deadpan.inputs.formats import x_v1
from deadpan.inputs.formats.decoding import Unreadable, load_json
from deadpan.inputs.formats.limits import MAX_HELD_BYTES
from deadpan.inputs.formats.reading import PRIVATE, Context
from deadpan.inputs.formats.text import unescape
from deadpan.inputs.formats.times import time_or_none
from deadpan.inputs.formats.values import Json, identifier, object_at, objects_at, text_at

ASSIGNMENT = re.compile(
    r"[\s\ufeff]*(?:(?:var|let|const) )?([A-Za-z_$][\w$.]{0,200})\s*=\s*(?=[\[{])"
)

_PUBLIC = ("tweet", "tweets", "community_tweet")
_DELETED = "posts their author deleted"
_SKIPPED = {"twitter_circle_tweet": PRIVATE, "deleted_tweets": _DELETED, "deleted_tweet": _DELETED}
_LEADING_MENTIONS = re.compile(r"^(?:@\w+\s+)*+")


def script_context(variable: str, text: IO[str], place: Place, context: Context) -> Context:
    """What the rest of the archive says about the records that are assigned to `variable`."""
    if not variable.startswith("window.YTD."):
        return context
    if (name := variable.split(".")[2]) in _PUBLIC:
        return replace(context, complete_tweet=_Archive(place).complete)
    if re.fullmatch(r"direct_messages?(_group)?", name):
        context.skipped[PRIVATE] += sum(raw.count(b'"messageCreate"') for raw in _entries(text))
    elif name in _SKIPPED:
        context.skipped[_SKIPPED[name]] += sum(1 for _ in _entries(text))
    raise NotPosts(f"It is the {name} file of an X archive, whose posts are in tweets.js.")


class _Archive:
    def __init__(self, place: Place) -> None:
        self._place = place
        self._owner = text_at(next(self._companion("account.js"), None), "account", "username")
        self._notes: dict[datetime | str | None, list[Json]] = defaultdict(list)
        """Long texts, by their tweet's id if known, or else by their time."""
        parts = (f"note-tweet-part{n}.js" if n else "note-tweet.js" for n in count())
        for name in takewhile(place.has, parts):
            for note in (object_at(entry, "noteTweet") for entry in self._companion(name)):
                time = time_or_none(note.get("createdAt"))
                key = identifier(note.get("tweetId")) or (time and time.replace(microsecond=0))
                core = object_at(note, "core") or object_at(note, "noteTweetResults") or note
                self._notes[key].append(core)

    def complete(self, tweet: Json) -> Json:
        """With its author, the archive's own copies of its pictures, and its whole text."""
        tweet_id, text = identifier(tweet.get("id_str") or tweet.get("id")), x_v1.raw_text(tweet)
        media = [medium | self._copy_of(medium, tweet_id) for medium in x_v1.media_of(tweet)]
        tweet = {"user": {"screen_name": self._owner}} | tweet
        tweet["extended_entities"] = {"media": media}
        note = self._note_for(tweet_id, time_or_none(tweet.get("created_at")), text)
        if not (whole := text_at(note, "text")):
            return tweet
        mentions = "" if whole[0] == "@" else text.removesuffix(_LEADING_MENTIONS.sub("", text))
        urls = [
            {"url": url.get("shortUrl"), "expanded_url": url.get("expandedUrl")}
            for url in objects_at(note, "urls")
        ]
        return x_v1.lengthened(
            tweet, mentions + whole, objects_at(note, "entitySet", "urls") + urls
        )

    def _copy_of(self, medium: Json, tweet_id: str | None) -> Json:
        url = text_at(medium, "media_url_https") or text_at(medium, "media_url")
        name = f"{tweet_id}-{url.partition('?')[0].rpartition('/')[2]}"
        paths = (f"{kind}_media/{name}" for kind in _PUBLIC)
        return {"media_url_https": next(filter(self._place.has, paths), url)}

    def _note_for(self, tweet_id: str | None, time: datetime | None, text: str) -> Json:
        notes = self._notes.get(tweet_id or "", [])
        # A long text usually has an id of its own, and a whole thread can share one second.
        if self._notes and not notes and time and (opening := _opening(text)):
            near = (self._notes.get(time + timedelta(seconds=off), ()) for off in (0, -1, 1))
            notes = [
                n for at in near for n in at if _opening(text_at(n, "text")).startswith(opening)
            ]
        return notes[0] if notes else {}

    def _companion(self, name: str) -> Iterator[Json]:
        """Posts are still worth reading when these files are missing or damaged."""
        with suppress(PictureUnavailable):
            script = self._place.read(name, MAX_HELD_BYTES).decode(errors="replace")
            for raw in _entries(io.StringIO(script.partition("=")[2])):
                with suppress(Unreadable):
                    yield object_at(load_json(raw))


def _opening(text: str) -> str:
    words = unescape(_LEADING_MENTIONS.sub("", text)).partition("…")[0]
    return re.sub(r"https?://\S*|\W", "", words)[:60]


def _entries(text: IO[str]) -> Iterator[bytes]:
    return (found.raw for found in JsonScanner(text, Context(), lambda damage: None).records())
