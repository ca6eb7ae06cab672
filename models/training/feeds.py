"""Reading `feeds/`: real posts, where sarcasm is rare. Their sarcasm labels are model-labelled."""

import hashlib
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, cast

from deadpan.models.training.corpus import Corpus, invented

FEEDS = ("airline", "support", "everyday", "bluesky", "tagged")
LABELS = Path(__file__).parent / "labels"

_QUOTATION = re.compile(r"\{(\d+):(\d+)\}")

Sarcasm = Literal["no", "unsure", "sure"]


@dataclass(frozen=True)
class FeedPost:
    feed: str
    text: str
    sarcasm: Sarcasm
    sentiment: str | None = None
    target: str | None = None
    meaning: str | None = None
    round: int = 0
    """The round of labelling that added it. The data folder's own labels are round 0."""


def text_key(text: str) -> str:
    """Our labels name a post by this, so that the repository holds nobody's posts."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def invented_customers() -> list[FeedPost]:
    """Model-written posts to brands: quiet sarcasm, and sincere posts that look like it."""
    mocking = (line.split(" | ") for line in invented("customers_sarcastic.txt"))
    sincere = (line.split(" | ") for line in invented("customers_sincere.txt"))
    return [
        *(FeedPost("invented", text, "sure", meaning=meaning) for text, meaning in mocking),
        *(FeedPost("invented", text, "no", sentiment) for sentiment, text in sincere),
    ]


class Feeds:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    @property
    def present(self) -> bool:
        return all(self._corpus.has(f"feeds/{feed}_train.jsonl") for feed in FEEDS)

    def posts(self, split: Literal["train", "valid"]) -> list[FeedPost]:
        given = [
            FeedPost(
                feed,
                row["text"],
                "unsure" if row.get("unsure") else "sure" if row["label"] else "no",
                row.get("sentiment"),
                row.get("target"),
                row.get("meaning"),
            )
            for feed in FEEDS
            if self._corpus.has(name := f"feeds/{feed}_{split}.jsonl")
            for row in self._corpus.lines(name)
        ]
        return [*map(self._with_plain_meaning, given + self._ours(split))]

    def _with_plain_meaning(self, post: FeedPost) -> FeedPost:
        if not (meaning := self._plain_meanings.get(text_key(post.text))):
            return post
        quoted = _QUOTATION.sub(lambda span: post.text[int(span[1]) : int(span[2])], meaning)
        return replace(post, meaning=quoted)

    @cached_property
    def _plain_meanings(self) -> dict[str, str]:
        """Meanings that keep to the post's words, as the explainer must. {3:9} quotes the post."""
        lines = (LABELS / "meanings.txt").read_text(encoding="utf-8").splitlines()
        return dict(line.split(" ", 1) for line in lines)

    def _ours(self, split: str) -> list[FeedPost]:
        """Each line is a key, a round, a label and perhaps a sentiment."""
        rows = [line.split() for line in (LABELS / f"{split}.txt").read_text().splitlines()]
        return [
            FeedPost(
                post.feed,
                post.text,
                cast(Sarcasm, label),
                next(iter(felt), None),
                round=int(number),
            )
            for key, number, label, *felt in rows
            if (post := self.unlabelled.get(key))
        ]

    @cached_property
    def unlabelled(self) -> dict[str, FeedPost]:
        name = "feeds/unlabelled.jsonl"
        rows = self._corpus.lines(name) if self._corpus.has(name) else []
        # Reddit's posts were chosen by their authors' marks, as the tagged ones were.
        feeds = {"reddit": "tagged"}
        return {
            text_key(row["text"]): FeedPost(feeds.get(row["set"], row["set"]), row["text"], "no")
            for row in rows
        }
