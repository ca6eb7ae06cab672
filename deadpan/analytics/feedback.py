"""People's answers to "is this post sarcastic?", kept beside the results.

The file is JSON Lines and only grows. It names posts by key, so it holds no text to erase.
"""

from dataclasses import dataclass
from datetime import UTC, datetime

import orjson
import polars as pl

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.store.files import STATE_FOLDER, Files
from deadpan.store.location import Where
from deadpan.store.view import scan

FORMAT_VERSION = 1

_NAME = f"{STATE_FOLDER}/feedback.jsonl"


@dataclass(frozen=True)
class Answer:
    label: bool
    """Whether the post is truly sarcastic. Unlike right or wrong, that outlives the model."""
    reviewed: bool
    """Whether the post was drawn at random, and so says something about the whole feed."""


def record(results: Where, key: str, label: bool | None, *, reviewed: bool = False) -> None:
    """The answer is on disk when this returns. A `label` of `None` takes an answer back."""
    entry = {"key": key, "label": label, "reviewed": reviewed, "at": datetime.now(UTC)}
    line = orjson.dumps({"format_version": FORMAT_VERSION} | entry)
    try:
        Files.at(results).add_line(_NAME, line)
    except StoreUnavailable as error:
        raise StoreUnavailable(f"Cannot save the answer. {error}") from None


def answers(results: Where) -> dict[str, Answer]:
    """The latest answer for each key. Correcting a reviewed post leaves it in the sample."""
    files = Files.at(results)
    path, lines = files.uri(_NAME), (files.read(_NAME) or b"").splitlines()
    labels: dict[str, bool | None] = {}
    reviewed = set()
    for number, line in enumerate(lines, 1):
        try:
            entry = orjson.loads(line)
        except orjson.JSONDecodeError:
            continue  # Torn, so it was never confirmed.
        match entry:
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise StreamError(f"{path} has format version {version}. Upgrade deadpan.")
            case {"key": str(key), "label": bool() | None as label}:
                labels[key] = label
                if entry.get("reviewed"):
                    reviewed.add(key)
            case _:
                raise StreamError(f"Line {number} of {path} is not an answer.")
    return {
        key: Answer(label, key in reviewed) for key, label in labels.items() if label is not None
    }


def answered_posts(results: Where) -> pl.LazyFrame:
    """The current posts that have an answer, with `label` and `reviewed` added."""
    given = pl.DataFrame(
        [(key, answer.label, answer.reviewed) for key, answer in answers(results).items()],
        {"key": pl.String, "label": pl.Boolean, "reviewed": pl.Boolean},
        orient="row",
    )
    posts = scan(results).filter(pl.col("key").is_in(given["key"].implode()))
    return posts.join(given.lazy(), on="key")


def labelled_posts(results: Where) -> pl.DataFrame:
    """For `calibrate` and `train`: key, text, images, label, reviewed, and source.

    A picture's path is relative to the file in `source`. Deleted posts are left out.
    """
    columns = ("key", "text", "images", "label", "reviewed", "source")
    return answered_posts(results).select(columns).sort("key").collect(engine="streaming")
