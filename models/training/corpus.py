"""Reading the research data sets. No test post, by id or by text, reaches training."""

import ast
import csv
import json
import random
import re
import zlib
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from deadpan.models.errors import ModelError
from deadpan.models.text import for_detector

Item = TypeVar("Item")
Example = TypeVar("Example", "Labelled", "Explained")
_INVENTED = Path(__file__).parent / "invented"
_MMSD_FILES = {"train": "train.txt", "valid": "valid2.txt", "test": "test2.txt"}
# MMSD's published loaders skip these posts, whose words give the label away.
_MMSD_GIVEAWAYS = {"sarcasm", "sarcastic", "reposting", "<url>", "joke", "humour", "humor"}
_MMSD_GIVEAWAYS |= {"jokes", "irony", "ironic", "exgag"}
# Where MMSD and MORE publish their pictures, and where the mixed collection keeps them.
_PICTURE_FILES = ("dataset_image/{}.jpg", "more/images/{}.jpg", "images/{}.jpg", "images/{}.webp")
_DISAPPROVAL = re.compile(
    r"\b(?:not|no|never|\w+n't|hate\w*|dislike\w*|bad\w*|worst|terrible|awful|horrible|annoy\w+"
    r"|sad|upset|angry|unhappy|disappoint\w+|stupid|poor|boring|sucks?|wrong)\b"
)
_TRAILING_HASHTAGS = re.compile(r"(?:\s*(?:#\w+|https?://\S+))+\s*$")


@dataclass(frozen=True)
class Labelled:
    text: str
    sarcastic: bool
    picture: Path | None = None
    picture_words: str | None = None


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
    return _checksum(text) % 5 == 0


def _checksum(text: str) -> int:
    return zlib.crc32(for_detector(text).encode())


class Corpus:
    """The folder given as `--data`; docs/reference/training.md describes its layout."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def mmsd2(self, split: str) -> list[Labelled]:
        rows = [(str(row["image_id"]), row) for row in self._mmsd2_rows(split)]
        return [
            Labelled(row["text"], bool(row["label"]), self._picture(id_), self._ocr.get(id_))
            for id_, row in rows
            if split == "test" or id_ not in self._test_ids
        ]

    def mmsd(self, split: str) -> list[Labelled]:
        """The original MMSD: one Python list a line, with the id first and the label last."""
        name = f"mmsd/{_MMSD_FILES[split]}"
        try:
            rows = [ast.literal_eval(line) for line in self._read(name).split("\n") if line.strip()]
        except (SyntaxError, ValueError) as error:
            raise ModelError(f"{self.folder / name} is not in MMSD's layout: {error}.") from None
        if split == "train":
            rows = [row for row in rows if not _MMSD_GIVEAWAYS & set(row[1].split())]
        return [Labelled(row[1], bool(row[-1]), self._picture(row[0])) for row in rows]

    def more_test_pictures(self) -> set[Path | None]:
        return {pair.picture for pair in self.more("test")} - {None}

    def mvsa(self, split: str) -> list[Labelled]:
        # Only this set ends in hashtags, which would otherwise mean "not sarcastic".
        return [
            Labelled(
                _TRAILING_HASHTAGS.sub("", row["text"]), False, self.folder / "mvsa" / row["image"]
            )
            for row in self.lines(f"mvsa/{split}.jsonl")
        ]

    def tweeteval(self, split: str) -> list[Labelled]:
        rows = self.lines(f"irony/tweeteval_{split}.jsonl")
        return [Labelled(row["text"], bool(row["label"])) for row in rows]

    def everyday(self, split: str) -> list[Labelled]:
        """The held-out fifth is halved, into "valid" and "test"."""
        rows = self._share("everyday/train.jsonl", "train" if split == "train" else "valid")
        if split != "train":
            rows = [row for row in rows if (_checksum(row["text"]) % 2 == 0) == (split == "test")]
        return [Labelled(row["text"], False) for row in rows]

    def isarcasm(self, split: str) -> list[Labelled]:
        rows = self._share("irony/isarcasmeval_train.jsonl", split)
        return [Labelled(row["text"], bool(row["label"])) for row in rows]

    def rephrased(self, split: str) -> list[Explained]:
        """iSarcasmEval's sarcastic tweets, with their authors' plain versions."""
        rows = self._share("irony/isarcasmeval_train.jsonl", split)
        return [Explained(row["text"], row["rephrase"]) for row in rows if row.get("rephrase")]

    def sign(self, split: str) -> list[Explained]:
        """One plain reading of each tweet. Many barely differ, so it must add some disapproval."""

        def disapproval(text: str) -> set[str]:
            return set(_DISAPPROVAL.findall(text))

        readings = {
            row["text"]: row["meaning"]
            for row in sample(self._share("sign/pairs.jsonl", split), None)
            if disapproval(row["meaning"]) - disapproval(row["text"])
        }
        return [Explained(text, meaning) for text, meaning in readings.items()]

    def more(self, split: str, *, published: bool = False) -> list[Explained]:
        """`split` is a file's name, less `_df.tsv`. The published split keeps MMSD's test posts."""
        return [
            Explained(text.strip().removeprefix("'").removesuffix("'"), meaning, self._picture(id_))
            for id_, text, meaning in self._more_rows(split)
            if published or split.startswith("test") or id_ not in self._test_ids
        ]

    def without_test_texts(self, posts: Iterable[Example]) -> list[Example]:
        return [post for post in posts if for_detector(post.text) not in self._test_texts]

    @cached_property
    def _test_ids(self) -> set[str]:
        mmsd2 = {str(row["image_id"]) for row in self._mmsd2_rows("test")}
        return mmsd2 | {row[0] for row in self._more_rows("test")}

    @cached_property
    def _test_texts(self) -> set[str]:
        texts = [row["text"] for row in self._mmsd2_rows("test") + self.lines("mvsa/test.jsonl")]
        return {for_detector(text) for text in texts + [post.text for post in self.mvsa("test")]}

    @cached_property
    def _ocr(self) -> dict[str, str]:
        if not self.has("mmsd2/ocr.txt"):
            return {}
        lines = (line.partition(" ") for line in self._read("mmsd2/ocr.txt").split("\n"))
        return {id_: words for id_, _, words in lines if words.strip()}

    def _picture(self, post_id: object) -> Path | None:
        paths = (self.folder / name.format(post_id) for name in _PICTURE_FILES)
        return next((path for path in paths if path.exists()), None)

    def _share(self, name: str, split: str) -> list[dict[str, Any]]:
        return [row for row in self.lines(name) if held_out(row["text"]) == (split == "valid")]

    def _mmsd2_rows(self, split: str) -> list[dict[str, Any]]:
        return list(json.loads(self._read(f"mmsd2/{split}.json")))

    def _more_rows(self, split: str) -> list[list[str]]:
        lines = self._read(f"more/{split}_df.tsv").split("\n")
        return [row for row in csv.reader(lines, delimiter="\t") if row]

    def lines(self, name: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._read(name).split("\n") if line.strip()]

    def _read(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(encoding="utf-8-sig")
        except OSError as error:
            raise ModelError(
                f"Cannot read {self.folder / name}: {error.strerror}. "
                "docs/reference/training.md lists what the data folder must hold."
            ) from None


def invented_pairs() -> list[Explained]:
    """Model-written sarcastic posts of today's kind, which the research sets lack."""
    pairs = (line.split(" | ") for line in invented("sarcastic.txt"))
    return [Explained(text, meaning) for text, meaning in pairs]


def invented_ordinary() -> list[Labelled]:
    """Model-written sincere posts, many of them praise in the words that sarcasm borrows."""
    return [Labelled(line, False) for line in invented("sincere.txt")]


def invented(name: str) -> list[str]:
    return (_INVENTED / name).read_text(encoding="utf-8").splitlines()


def keep_pictures(posts: Iterable[Example], encoded: Container[Path | None]) -> list[Example]:
    """The same posts, without the pictures that are not in `encoded`."""
    return [post if post.picture in encoded else replace(post, picture=None) for post in posts]
