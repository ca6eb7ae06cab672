"""The two trained models, ready to answer batches."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from deadpan.models import engines
from deadpan.models.checkpoint import Checkpoint, Part
from deadpan.models.engines.interfaces import PictureEngine
from deadpan.models.memo import Memo, fingerprint
from deadpan.models.passages import Reader
from deadpan.models.pixels import Pixels, Regions
from deadpan.models.settings import ModelSettings
from deadpan.models.text import few_words, tidy, too_long
from deadpan.models.verdicts import Detection, ExplainerQuery, Explanation, Finding, Query, Rules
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


class Detector:
    def __init__(self, checkpoint: Checkpoint, settings: ModelSettings) -> None:
        config = checkpoint.detector
        self._rules = Rules(config.calibration, checkpoint.id, settings.threshold)
        self._read, self._reads_intent = Reader(config), config.intent
        self._engine = engines.detector_engine(checkpoint, settings)
        self.pictures = PictureTokens(checkpoint, "detector", settings)
        self._shares_pictures = checkpoint.shares_pictures
        self._memo: Memo[Finding] = Memo(settings.cache_posts)

    def __call__(self, queries: Sequence[Query]) -> list[Detection]:
        unscored = [self._rules.unscored(query) for query in queries]
        readable = [query for query, outcome in zip(queries, unscored, strict=True) if not outcome]
        needed = self._needed_pictures(readable)
        regions = self.pictures(needed)
        judged = map(self._detection, readable, self._find(readable, needed, regions), regions)
        return [outcome or next(judged) for outcome in unscored]

    def _needed_pictures(self, queries: Sequence[Query]) -> list[tuple[Pixels, ...]]:
        """A picture costs five times what the words do, so the words are judged alone first."""
        needed = [query.pictures for query in queries]
        doubtful = [
            index
            for index, query in enumerate(queries)
            if self._reads_intent and query.pictures and query.explain != "all"
            if not few_words(query.text)
        ]
        some = [queries[index] for index in doubtful]
        on_words = self._find(some, [()] * len(some), [None] * len(some))
        for index, finding in zip(doubtful, on_words, strict=True):
            if self._rules.settled(queries[index], finding):
                needed[index] = ()
        return needed

    def _find(
        self,
        queries: Sequence[Query],
        pictures: Sequence[tuple[Pixels, ...]],
        regions: Sequence[Regions | None],
    ) -> list[Finding]:
        def find(new: list[int]) -> list[Finding]:
            readings = [self._read(queries[i].words) for i in new]
            tokens = [passage.tokens for reading in readings for passage in reading.passages]
            shown = [regions[i] for i, r in zip(new, readings, strict=True) for _ in r.passages]
            outputs = iter(self._engine(tokens, shown).tolist())
            return [Finding.of(r, [*islice(outputs, len(r.passages))]) for r in readings]

        keys = [
            fingerprint([*_content(query.words), *own])
            for query, own in zip(queries, pictures, strict=True)
        ]
        return self._memo.through(keys, find)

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


def _explanation_key(query: ExplainerQuery) -> bytes:
    seen = b"" if query.regions is None else query.regions
    found = query.target or "", query.passage or "", str(query.sarcastic)
    return fingerprint([*_content(query.text), *found, seen])


def _content(text: str) -> tuple[str, str]:
    """What makes two posts the same to the models: a repost's prefix and links do not count."""
    return tidy(text), "cut" if too_long(text) else ""
