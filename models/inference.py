"""The two trained models, ready to answer batches."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import cast

import numpy as np

from deadpan.models import engines
from deadpan.models.checkpoint import Checkpoint, Part, Stage
from deadpan.models.engines.interfaces import PictureEngine
from deadpan.models.memo import Memo, fingerprint
from deadpan.models.passages import Reader
from deadpan.models.pixels import Pixels, Regions
from deadpan.models.settings import ModelSettings
from deadpan.models.text import has_marker, tidy, too_long
from deadpan.models.verdicts import (
    ASK_WITH_PICTURES,
    Detection,
    ExplainerQuery,
    Explanation,
    Finding,
    Query,
    Rules,
)
from deadpan.models.writing import Writer

_POSTS_PER_KEPT_PICTURE = 40  # A picture's tokens take up to 77 kB.


class PictureTokens:
    def __init__(self, checkpoint: Checkpoint, part: Part, settings: ModelSettings) -> None:
        self._load = lambda: engines.picture_engine(checkpoint, part, settings)
        self._engine: PictureEngine | None = None
        self._loading = threading.Lock()
        self._most = checkpoint.config(part).pictures.max_per_post
        self._memo: Memo[Regions] = Memo(settings.cache_posts // _POSTS_PER_KEPT_PICTURE)

    def __call__(self, posts: Sequence[Sequence[Pixels]]) -> list[Regions | None]:
        shown = [pictures[: self._most] for pictures in posts]
        pictures = [picture for own in shown for picture in own]
        keys = [fingerprint([picture]) for picture in pictures]
        encoded = iter(
            self._memo.through(keys, lambda new: self._encode([pictures[i] for i in new]))
        )
        return [np.concatenate([*islice(encoded, len(own))]) if own else None for own in shown]

    def _encode(self, pictures: list[Pixels]) -> list[Regions]:
        with self._loading:  # By the first picture, since many uses have none.
            self._engine = self._engine or self._load()
        return self._engine(pictures)


class Judge:
    """One stage's network, over posts of any length."""

    def __init__(self, checkpoint: Checkpoint, stage: Stage, settings: ModelSettings) -> None:
        self._read = Reader(checkpoint.judge(stage))
        self._engine = engines.detector_engine(checkpoint, stage, settings)

    def __call__(
        self, queries: Sequence[Query], regions: Sequence[Regions | None] | None = None
    ) -> list[Finding]:
        readings = [self._read(query.text, query.picture_words) for query in queries]
        tokens = [passage.tokens for reading in readings for passage in reading.passages]
        beside = zip(regions or [None] * len(queries), readings, strict=True)
        shown = [own for own, reading in beside for _ in reading.passages]
        outputs = iter(self._engine(tokens, shown).tolist() if tokens else ())
        return [Finding.of(r, [*islice(outputs, len(r.passages))]) for r in readings]


class Detector:
    """Judges the words first, and looks at a post's pictures if they could change the answer."""

    def __init__(self, checkpoint: Checkpoint, settings: ModelSettings) -> None:
        self._rules = Rules(checkpoint.detector.calibration, checkpoint.id, settings.threshold)
        self._screening = checkpoint.screen if settings.shortcuts else None
        self._screen = self._screening and Judge(checkpoint, "screen", settings)
        self._judge = Judge(checkpoint, "detector", settings)
        self._shortcuts, self._reads_all = settings.shortcuts, settings.ocr == "always"
        self.pictures = PictureTokens(checkpoint, "detector", settings)
        self._shares_pictures = checkpoint.shares_pictures
        self._memo: Memo[Finding] = Memo(settings.cache_posts)

    def __call__(self, queries: Sequence[Query]) -> list[Detection]:
        answers = [*map(self._rules.at_a_glance, queries)]
        for step in self._on_words, self._on_pictures:
            left = [index for index, answer in enumerate(answers) if not answer]
            for index, answer in zip(left, step([queries[i] for i in left]), strict=True):
                answers[index] = answer
        return cast(list[Detection], answers)

    def _on_words(self, queries: list[Query]) -> list[Detection | None]:
        """None where the pictures in hand must be looked at."""
        keys = [*map(_words_key, queries)]
        findings = self._memo.through(keys, lambda new: self._find([queries[i] for i in new]))
        return [*map(self._unless_pictures_matter, queries, findings)]

    def _unless_pictures_matter(self, query: Query, finding: Finding) -> Detection | None:
        if query.pictured:
            matter = not self._shortcuts or self._rules.needs_pictures(query, finding)
            if query.unseen and (matter or self._reads_all):
                return ASK_WITH_PICTURES
            if matter:
                return None
        return self._rules.judge(query, finding, None)

    def _on_pictures(self, queries: list[Query]) -> list[Detection]:
        regions = self.pictures([query.pictures for query in queries])
        findings = self._memo.through(
            [fingerprint([_words_key(query), *query.pictures]) for query in queries],
            lambda new: self._judge([queries[i] for i in new], [regions[i] for i in new]),
        )
        return [*map(self._detection, queries, findings, regions)]

    def _find(self, queries: list[Query]) -> list[Finding]:
        settled = self._screened(queries)
        judged = iter(self._judge([q for index, q in enumerate(queries) if index not in settled]))
        return [settled.get(index) or next(judged) for index in range(len(queries))]

    def _screened(self, queries: list[Query]) -> dict[int, Finding]:
        """What the first stage settles, by index. It cannot tell what a picture might do."""
        if not (self._screen and self._screening):
            return {}
        bare = {index: query for index, query in enumerate(queries) if not query.pictured}
        return {
            index: finding
            for index, finding in zip(bare, self._screen([*bare.values()]), strict=True)
            if self._rules.screened(queries[index], finding, self._screening)
        }

    def _detection(self, query: Query, finding: Finding, regions: Regions | None) -> Detection:
        found = self._rules.judge(query, finding, regions)
        if found.to_explain and not self._shares_pictures:
            own = replace(found.to_explain, regions=None, pictures=query.pictures)
            return replace(found, to_explain=own)
        return found


class Explainer:
    def __init__(self, checkpoint: Checkpoint, settings: ModelSettings) -> None:
        self._write = Writer(checkpoint.explainer, engines.explainer_engine(checkpoint, settings))
        self._pictures = PictureTokens(checkpoint, "explainer", settings)
        self._memo: Memo[str] = Memo(settings.cache_posts)

    def __call__(self, queries: Sequence[ExplainerQuery]) -> list[Explanation]:
        own = self._pictures([query.pictures for query in queries])
        shown = [
            query if regions is None else replace(query, regions=regions)
            for query, regions in zip(queries, own, strict=True)
        ]
        keys = [*map(_explanation_key, shown)]
        written = self._memo.through(keys, lambda new: self._write([shown[i] for i in new]))
        return [*map(Explanation, written)]


def _words_key(query: Query) -> bytes:
    screenable = not (query.pictured or has_marker(query.text))
    return fingerprint([*_content(query.text), query.picture_words or "", str(screenable)])


def _explanation_key(query: ExplainerQuery) -> bytes:
    seen = b"" if query.regions is None else query.regions
    found = query.target or "", query.passage or "", str(query.sarcastic)
    return fingerprint([*_content(query.text), *found, seen])


def _content(text: str) -> tuple[str, str]:
    """What makes two posts the same to the models: a repost's prefix and links do not count."""
    return tidy(text), "cut" if too_long(text) else ""
