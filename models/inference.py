"""The two trained models, ready to answer batches."""

from collections.abc import Sequence

import torch

from deadpan.models.adapters import load_merged
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.detector import DetectorNetwork
from deadpan.models.exmore import ExMore
from deadpan.models.picture_encoder import PictureEncoder
from deadpan.models.pretrained import choose_device, in_similar_batches
from deadpan.models.sentences import NO_WORDS, as_sentence
from deadpan.models.text import for_explainer
from deadpan.models.verdicts import Detection, ExplainerQuery, Query, Rules

_EXPLAINER_BATCH = 16


class Detector:
    def __init__(
        self, checkpoint: Checkpoint, device: str = "auto", threshold: float | None = None
    ) -> None:
        config, chosen = checkpoint.detector, choose_device(device)
        self._rules = Rules(config.calibration, checkpoint.id, threshold)
        self._pictures = PictureEncoder(config.pictures, chosen)
        self._network = DetectorNetwork(config)
        load_merged(self._network, checkpoint.weights("detector"), config.lora)
        self._network.to(chosen)

    def __call__(self, queries: Sequence[Query]) -> list[Detection]:
        unscored = [self._rules.unscored(query) for query in queries]
        readable = [query for query, outcome in zip(queries, unscored, strict=True) if not outcome]
        regions = self._pictures.per_post([query.pictures for query in readable])
        logits, weights = self._network.predict([query.text for query in readable], regions)
        judged = map(self._rules.judge, readable, logits.tolist(), weights.tolist(), regions)
        return [outcome or next(judged) for outcome in unscored]


class Explainer:
    def __init__(self, checkpoint: Checkpoint, device: str = "auto") -> None:
        self._network = ExMore(checkpoint.explainer)
        load_merged(self._network, checkpoint.weights("explainer"), checkpoint.explainer.lora)
        self._network.to(choose_device(device))

    @torch.inference_mode()
    def __call__(self, queries: Sequence[ExplainerQuery]) -> list[str]:
        captions = [for_explainer(query.text) for query in queries]
        sentences = [NO_WORDS] * len(queries)
        for similar in in_similar_batches(captions, _EXPLAINER_BATCH, len):
            # Given no caption, the decoder makes a story up.
            if batch := [index for index in similar if captions[index]]:
                generated = self._network.generate(
                    [captions[index] for index in batch],
                    [queries[index].regions for index in batch],
                )
                for index, text in zip(batch, generated, strict=True):
                    sentences[index] = as_sentence(text, queries[index].text)
        return sentences
