"""The two trained models, ready to answer batches."""

import json
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import numpy as np

from deadpan.models import backbones, engines
from deadpan.models.checkpoint import Checkpoint, Part
from deadpan.models.decoding import Search
from deadpan.models.engines.interfaces import PictureEngine
from deadpan.models.memo import Memo, fingerprint
from deadpan.models.pixels import Pixels, Regions
from deadpan.models.sentences import NO_WORDS, as_sentence, only_repeats
from deadpan.models.settings import ModelSettings
from deadpan.models.text import for_detector, for_explainer
from deadpan.models.verdicts import Detection, ExplainerQuery, Explanation, Query, Rules

_POSTS_PER_KEPT_PICTURE = 40  # A picture's tokens take 77 kB.
_SECOND_TRY = "the author"
"""An explanation that only repeats its post is written again, from these words on."""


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
        self._tokenizer = backbones.load_tokenizer(config.backbone, config.max_tokens)
        self._engine = engines.detector_engine(checkpoint, settings)
        self.pictures = PictureTokens(checkpoint, "detector", settings)
        self._shares_pictures = checkpoint.shares_pictures
        self._memo: Memo[list[float]] = Memo(settings.cache_posts)

    def __call__(self, queries: Sequence[Query]) -> list[Detection]:
        unscored = [self._rules.unscored(query) for query in queries]
        readable = [query for query, outcome in zip(queries, unscored, strict=True) if not outcome]
        regions = self.pictures([query.pictures for query in readable])
        texts = [for_detector(query.words) for query in readable]

        def judge(new: list[int]) -> list[list[float]]:
            tokens = [self._tokenizer.encode(texts[index]).ids for index in new]
            return self._engine(tokens, [regions[index] for index in new]).tolist()

        keys = [fingerprint([t, *q.pictures]) for t, q in zip(texts, readable, strict=True)]
        judged = map(self._detection, readable, self._memo.through(keys, judge), regions)
        return [outcome or next(judged) for outcome in unscored]

    def _detection(self, query: Query, output: list[float], regions: Regions | None) -> Detection:
        found = self._rules.judge(query, output[0], output[1:], regions)
        if found.to_explain and not self._shares_pictures:
            return replace(found, to_explain=ExplainerQuery(query.words, None, query.pictures))
        return found


class Explainer:
    def __init__(self, checkpoint: Checkpoint, settings: ModelSettings) -> None:
        config = checkpoint.explainer
        self._tokenizer = backbones.load_tokenizer(config.backbone, config.max_tokens)
        self._engine = engines.explainer_engine(checkpoint, settings)
        self._pictures = PictureTokens(checkpoint, "explainer", settings)
        self._pool = ThreadPoolExecutor(self._engine.workers, "explainer")
        self._memo: Memo[str] = Memo(settings.cache_posts)
        special = json.loads((backbones.locate(config.backbone) / "config.json").read_bytes())
        start = special["decoder_start_token_id"], special["bos_token_id"]
        self._search = Search(config.beams, config.max_new_tokens, start, special["eos_token_id"])

    def __call__(self, queries: Sequence[ExplainerQuery]) -> list[Explanation]:
        return [
            Explanation(
                as_sentence(text, query.text) if text else NO_WORDS,
                "explanation_repeats_post" if text and only_repeats(text, query.text) else None,
            )
            for query, text in zip(queries, self.generate(queries), strict=True)
        ]

    def generate(self, queries: Sequence[ExplainerQuery]) -> list[str]:
        """The decoder's own lower-case words. Empty for a post that has none."""
        captions = [for_explainer(query.text) for query in queries]
        own = self._pictures([query.pictures for query in queries])
        regions = [r if q.regions is None else q.regions for q, r in zip(queries, own, strict=True)]

        def write(new: list[int]) -> list[str]:
            # Given no caption, the decoder makes a story up.
            written = self._decode(captions, regions, [i for i in new if captions[i]], "")
            repeats = [i for i, text in written.items() if only_repeats(text, captions[i])]
            written |= self._decode(captions, regions, repeats, _SECOND_TRY)
            return [written.get(index, "") for index in new]

        posts = zip(captions, regions, strict=True)
        keys = [fingerprint([text, b"" if shown is None else shown]) for text, shown in posts]
        return self._memo.through(keys, write)

    def _decode(
        self, captions: list[str], regions: list[Regions | None], chosen: list[int], opening: str
    ) -> dict[int, str]:
        prefix = self._tokenizer.encode(opening, add_special_tokens=False).ids
        order = sorted(chosen, key=lambda index: len(captions[index]))
        # A step reads every weight whatever the batch, so a few posts are not worth splitting.
        size = min(self._engine.batch, max(6, -(-len(order) // self._engine.workers)))

        def decode(batch: list[int]) -> list[str]:
            texts = [self._tokenizer.encode(captions[index]).ids for index in batch]
            decoder = self._engine(texts, [regions[index] for index in batch])
            return [*map(self._tokenizer.decode, self._search(decoder, len(batch), prefix))]

        batches = [order[start : start + size] for start in range(0, len(order), size)]
        written = [text for texts in self._pool.map(decode, batches) for text in texts]
        return dict(zip(order, written, strict=True))
