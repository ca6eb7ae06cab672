"""Writing explanations: decode on a leash, keep the best faithful draft, or else say little."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from deadpan.models import backbones
from deadpan.models.config import ExplainerConfig
from deadpan.models.decoding import Draft, Indices, Permits, Search
from deadpan.models.engines.interfaces import ExplainerEngine
from deadpan.models.leash import Leash, own_tokens, plain_tokens
from deadpan.models.sentences import AS_WORDED, NO_WORDS, as_sentence, modest, only_repeats
from deadpan.models.text import for_explainer, tidy
from deadpan.models.verdicts import ExplainerQuery


class Writer:
    def __init__(self, config: ExplainerConfig, engine: ExplainerEngine) -> None:
        self._normaliser, self._engine = config.normaliser, engine
        self._tokenizer = backbones.load_tokenizer(config.backbone, config.max_tokens)
        self._pool = ThreadPoolExecutor(engine.workers, "explainer")
        folder = backbones.locate(config.backbone, ("config.json",))
        special = json.loads((folder / "config.json").read_bytes())
        start = special["decoder_start_token_id"], special["bos_token_id"]
        self._search = Search(config.beams, config.max_new_tokens, start, special["eos_token_id"])
        self._plain, self._padding = plain_tokens(self._tokenizer), special["pad_token_id"]

    def __call__(self, queries: Sequence[ExplainerQuery]) -> list[str]:
        captions = [for_explainer(q.passage or q.text, self._normaliser) for q in queries]
        encoded = [*map(self._tokenizer.encode, captions)]
        # Given no caption, or the wrong part of a long one, the decoder makes a story up.
        readable = [
            index
            for index, text in enumerate(encoded)
            if captions[index] and sum(map(len, text.overflowing)) <= len(text) // 2
        ]
        order = sorted(readable, key=lambda index: len(captions[index]))
        # A step reads every weight whatever the batch, so a few posts are not worth splitting.
        size = min(self._engine.batch, max(12, -(-len(order) // self._engine.workers)))

        def write(batch: list[int]) -> list[str | None]:
            some = [queries[index] for index in batch]
            leashes = [Leash(tidy(query.text)) for query in some]
            texts = [encoded[index].ids for index in batch]
            words = self._words([captions[index] for index in batch])
            decoder = self._engine(texts, [query.regions for query in some], words)
            drafts = self._search(decoder, [*map(self._permits, leashes)])
            return [*map(self._best, drafts, leashes, some)]

        batches = [order[start : start + size] for start in range(0, len(order), size)]
        texts = (text for texts in self._pool.map(write, batches) for text in texts)
        written = dict(zip(order, texts, strict=True))
        return [
            written.get(index) or _general(query, captions[index])
            for index, query in enumerate(queries)
        ]

    def _words(self, captions: Sequence[str]) -> Indices:
        own = [sorted(own_tokens(self._tokenizer, caption) - self._plain) for caption in captions]
        most = max(1, *map(len, own))
        return np.array([tokens + [self._padding] * (most - len(tokens)) for tokens in own])

    def _permits(self, leash: Leash) -> Permits:
        def permits(written: list[int], token: int) -> bool:
            before, text = map(self._tokenizer.decode, (written, [*written, token]))
            if token == self._search.end:
                return leash.permits(before, finished=True)
            return text != before and leash.permits(text)

        return permits

    def _best(self, drafts: list[Draft], leash: Leash, query: ExplainerQuery) -> str | None:
        for draft in drafts:
            text = self._tokenizer.decode(draft.tokens)
            sentence = as_sentence(text, tidy(query.text))
            if leash.holds(sentence) and not only_repeats(text, query.text):
                return sentence
        return None


def _general(query: ExplainerQuery, caption: str) -> str:
    if not caption:
        return NO_WORDS
    return modest(query.target) if query.sarcastic else AS_WORDED
