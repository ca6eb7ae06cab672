"""People's answers to "is this post sarcastic?", kept beside the results.

The file is JSON Lines and only grows. It names posts by key, so it holds no text to erase.
"""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

import orjson
import polars as pl

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.printable import counted
from deadpan.store.files import STATE_FOLDER, files_at
from deadpan.store.identity import is_among
from deadpan.store.location import Where
from deadpan.store.view import scan

FORMAT_VERSION = 1

_NAME = f"{STATE_FOLDER}/feedback.jsonl"


@dataclass
class Answers:
    """A label is whether a post is truly sarcastic. Unlike right or wrong, it outlives a model."""

    blind: dict[str, bool | None] = field(default_factory=dict)
    """Given in a review of random posts, with the verdict hidden. `None` is "can't tell"."""
    marks: dict[str, bool] = field(default_factory=dict)
    """Given beside the verdict, on posts that somebody chose."""
    latest: dict[str, bool] = field(default_factory=dict)
    """The later of the two."""
    unreadable: list[int] = field(default_factory=list)
    """The numbers of the lines that are no answers."""
    later_format: int | None = None

    def add(self, key: str, label: bool | None, *, reviewed: bool) -> None:
        if reviewed:
            self.blind[key] = label
        elif label is None:
            self.marks.pop(key, None)
        else:
            self.marks[key] = label
        standing = self.marks.get(key, self.blind.get(key)) if label is None else label
        if standing is None:
            self.latest.pop(key, None)
        else:
            self.latest[key] = standing

    @property
    def trouble(self) -> str | None:
        if self.later_format:
            return f"{_NAME} has answers of format version {self.later_format}. Upgrade deadpan."
        if self.unreadable:
            lines = counted(len(self.unreadable), "line")
            return f"Left out: {lines} of {_NAME} with no answer, from line {self.unreadable[0]}."
        return None


def record(results: Where, key: str, label: bool | None, *, reviewed: bool = False) -> None:
    """The answer is on disk when this returns. A `label` of `None` takes a mark back."""
    entry = {"key": key, "label": label, "reviewed": reviewed, "at": datetime.now(UTC)}
    line = orjson.dumps({"format_version": FORMAT_VERSION} | entry)
    try:
        files_at(results).add_line(_NAME, line)
    except StoreUnavailable as error:
        raise StoreUnavailable(f"Cannot save the answer. {error}") from None


def answers(results: Where) -> Answers:
    """A bad line costs no other answer."""
    found = Answers()
    content = (files_at(results).read(_NAME) or b"").removeprefix(codecs.BOM_UTF8)
    for number, line in enumerate(content.splitlines(), 1):
        try:
            entry = orjson.loads(line)
        except orjson.JSONDecodeError:
            continue  # Torn, so it was never confirmed.
        match entry:
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                found.later_format = version
            case {"key": str(key), "label": bool() | None as label}:
                found.add(key, label, reviewed=bool(entry.get("reviewed")))
            case _:
                found.unreadable.append(number)
    return found


def with_labels(posts: pl.LazyFrame, labels: Mapping[str, bool | None]) -> pl.LazyFrame:
    """Those of the posts that are named, with their `label`."""
    given = pl.DataFrame(
        list(labels.items()), {"key": pl.String, "label": pl.Boolean}, orient="row"
    )
    return posts.filter(is_among(pl.col("key"), given["key"])).join(given.lazy(), on="key")


def labelled_posts(results: Where) -> pl.DataFrame:
    """For `calibrate` and `train`: key, text, reply_to_text, images, label, source and reviewed.

    A picture's path is relative to the file in `source`. Deleted posts are left out.
    """
    found = answers(results)
    if found.later_format:
        raise StreamError(f"In {results}, {found.trouble}")
    sampled = [key for key, label in found.blind.items() if label is not None]
    reviewed = pl.col("key").is_in(pl.Series(sampled, dtype=pl.String).implode())
    return (
        with_labels(scan(results), found.latest)
        .select("key", "text", "reply_to_text", "images", "label", "source", reviewed=reviewed)
        .sort("key")
        .collect()
    )
