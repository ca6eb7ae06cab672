"""Reading the research data sets. No test post, by id or by text, reaches training."""

import csv
import json
import random
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from deadpan.models.errors import ModelError
from deadpan.models.text import for_detector

Item = TypeVar("Item")
Example = TypeVar("Example", "Labelled", "Explained")
_TRAILING_HASHTAGS = re.compile(r"(?:\s*(?:#\w+|https?://\S+))+\s*$")


@dataclass(frozen=True)
class Labelled:
    text: str
    sarcastic: bool
    picture: Path | None = None


@dataclass(frozen=True)
class Explained:
    text: str
    meaning: str
    picture: Path | None = None


def sample(items: Iterable[Item], count: int | None) -> list[Item]:
    """The same `count` items on every run; all of them for `None`."""
    shuffled = list(items)
    random.Random(0).shuffle(shuffled)
    return shuffled[:count]


def held_out(text: str) -> bool:
    """Our validation fifth of the sets that publish no split. Equal texts fall together."""
    return zlib.crc32(for_detector(text).encode()) % 5 == 0


class Corpus:
    """The folder given as `--data`; docs/models.md describes its layout."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def mmsd2(self, split: str) -> list[Labelled]:
        return [
            Labelled(row["text"], bool(row["label"]), self._picture(row["image_id"]))
            for row in self._mmsd2_rows(split)
            if str(row["image_id"]) not in self._test_ids
        ]

    def mvsa(self, split: str) -> list[Labelled]:
        # Only this set ends in hashtags, which would otherwise mean "not sarcastic".
        return [
            Labelled(
                _TRAILING_HASHTAGS.sub("", row["text"]), False, self.folder / "mvsa" / row["image"]
            )
            for row in self._lines(f"mvsa/{split}.jsonl")
        ]

    def tweeteval(self, split: str) -> list[Labelled]:
        rows = self._lines(f"irony/tweeteval_{split}.jsonl")
        return [Labelled(row["text"], bool(row["label"])) for row in rows]

    def everyday(self, split: str) -> list[Labelled]:
        return [Labelled(row["text"], False) for row in self._share("everyday/train.jsonl", split)]

    def isarcasm(self, split: str) -> list[Labelled]:
        rows = self._share("irony/isarcasmeval_train.jsonl", split)
        return [Labelled(row["text"], bool(row["label"])) for row in rows]

    def sign(self, split: str) -> list[Explained]:
        """One plain reading of each tweet, among those that do not just repeat it."""
        rows = sample(self._share("sign/pairs.jsonl", split), None)
        readings = {row["text"]: row["meaning"] for row in rows if row["meaning"] != row["text"]}
        return [Explained(text, meaning) for text, meaning in readings.items()]

    def more(self, split: str) -> list[Explained]:
        return [
            Explained(text.strip().removeprefix("'").removesuffix("'"), meaning, self._picture(id_))
            for id_, text, meaning in self._more_rows(split)
            if id_ not in self._test_ids
        ]

    def without_test_texts(self, posts: Iterable[Example]) -> list[Example]:
        return [post for post in posts if for_detector(post.text) not in self._test_texts]

    @cached_property
    def _test_ids(self) -> set[str]:
        mmsd2 = {str(row["image_id"]) for row in self._mmsd2_rows("test")}
        return mmsd2 | {row[0] for row in self._more_rows("test")}

    @cached_property
    def _test_texts(self) -> set[str]:
        texts = [row["text"] for row in self._mmsd2_rows("test") + self._lines("mvsa/test.jsonl")]
        return {for_detector(text) for text in texts + [post.text for post in self.mvsa("test")]}

    def _picture(self, post_id: object) -> Path | None:
        path = self.folder / "images" / f"{post_id}.webp"
        return path if path.exists() else None

    def _share(self, name: str, split: str) -> list[dict[str, Any]]:
        return [row for row in self._lines(name) if held_out(row["text"]) == (split == "valid")]

    def _mmsd2_rows(self, split: str) -> list[dict[str, Any]]:
        return list(json.loads(self._read(f"mmsd2/{split}.json")))

    def _more_rows(self, split: str) -> list[list[str]]:
        lines = self._read(f"more/{split}_df.tsv").split("\n")
        return [row for row in csv.reader(lines, delimiter="\t") if row]

    def _lines(self, name: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._read(name).split("\n") if line.strip()]

    def _read(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(encoding="utf-8-sig")
        except OSError as error:
            raise ModelError(
                f"Cannot read {self.folder / name}: {error.strerror}. "
                "docs/models.md lists what the data folder must hold."
            ) from None


def keep_pictures(posts: Iterable[Example], encoded: set[Path]) -> list[Example]:
    """The same posts, without the pictures that are not in `encoded`."""
    return [post if post.picture in encoded else replace(post, picture=None) for post in posts]
