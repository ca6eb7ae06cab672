"""People's answers to "is this post sarcastic?", kept beside the results.

The file is JSON Lines and only grows. It names posts by key, so it holds no text to erase.
"""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import orjson
import polars as pl

from deadpan.streaming.errors import StreamError
from deadpan.streaming.results.table import STATE_FOLDER
from deadpan.streaming.results.view import scan

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Answer:
    label: bool
    """Whether the post is truly sarcastic. Unlike right or wrong, that outlives the model."""
    reviewed: bool
    """Whether the post was drawn at random, and so says something about the whole feed."""


def record(results: Path, key: str, label: bool | None, *, reviewed: bool = False) -> None:
    """The answer is on disk when this returns. A `label` of `None` takes an answer back."""
    entry = {"key": key, "label": label, "reviewed": reviewed, "at": datetime.now(UTC)}
    line = orjson.dumps({"format_version": FORMAT_VERSION} | entry) + b"\n"
    path = _path(results)
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("a+b") as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # A power cut tore the last line.
                    line = b"\n" + line
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise StreamError(f"Cannot save the answer in {path}: {error.strerror}.") from None


def answers(results: Path) -> dict[str, Answer]:
    """The latest answer for each key. Correcting a reviewed post leaves it in the sample."""
    path = _path(results)
    lines = path.read_bytes().splitlines() if path.exists() else []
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


def answered_posts(results: Path) -> pl.LazyFrame:
    """The current posts that have an answer, with `label` and `reviewed` added."""
    given = pl.DataFrame(
        [(key, answer.label, answer.reviewed) for key, answer in answers(results).items()],
        {"key": pl.String, "label": pl.Boolean, "reviewed": pl.Boolean},
        orient="row",
    )
    posts = scan(results).filter(pl.col("key").is_in(given["key"].implode()))
    return posts.join(given.lazy(), on="key")


def labelled_posts(results: Path) -> pl.DataFrame:
    """For `calibrate` and `train`: key, text, images, label, reviewed, and source.

    A picture's path is relative to the file in `source`. Deleted posts are left out.
    """
    columns = ("key", "text", "images", "label", "reviewed", "source")
    return answered_posts(results).select(columns).sort("key").collect(engine="streaming")


def _path(results: Path) -> Path:
    return results / STATE_FOLDER / "feedback.jsonl"
