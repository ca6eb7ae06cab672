"""How near an explanation is to its reference in meaning, by two pretrained encoders."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoModel

from deadpan.models import backbones
from deadpan.models.evaluation.figures import percent
from deadpan.models.evaluation.overlap import Measure, Pairs
from deadpan.models.pretrained import choose_device, in_similar_batches, load_backbone, pad

BERTSCORE_ENCODER = ("FacebookAI/roberta-large", 17)
"""The model and layer that the bert-score package uses for English."""

SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class Encoder:
    """Each text's token embeddings. The references are embedded once for all systems."""

    def __init__(self, name: str, layers: int | None = None) -> None:
        depth: dict[str, Any] = {"num_hidden_layers": layers} if layers else {}
        network = load_backbone(AutoModel, backbones.locate(name), add_pooling_layer=False, **depth)
        self._network = network.to(choose_device())
        self._tokenizer = backbones.load_tokenizer(name, 256)
        self._known: dict[str, Tensor] = {}

    @torch.inference_mode()
    def __call__(self, pairs: Pairs) -> list[tuple[Tensor, Tensor]]:
        new = sorted({text for pair in pairs for text in pair} - self._known.keys())
        rows = [torch.tensor(self._tokenizer.encode(f" {text.strip()}").ids) for text in new]
        for batch in in_similar_batches(rows, 32, len):
            padded = pad([rows[index] for index in batch], self._network.config.pad_token_id)
            tokens, mask = (tensor.to(self._network.device) for tensor in padded)
            states = self._network(tokens, attention_mask=mask).last_hidden_state.cpu()
            for index, embedded in zip(batch, states, strict=True):
                self._known[new[index]] = embedded[: len(rows[index])]
        return [(self._known[output], self._known[reference]) for output, reference in pairs]


def greedy_match(output: Tensor, reference: Tensor) -> Sequence[float]:
    """BERTScore's precision, recall and F1. The first and last tokens match, but do not count."""
    cosines = F.normalize(output, dim=1) @ F.normalize(reference, dim=1).T
    precision, recall = (cosines.amax(axis)[1:-1].mean().nan_to_num().item() for axis in (1, 0))
    return precision, recall, 2 * precision * recall / max(precision + recall, 1e-9)


def bertscore(encoder: Encoder, pairs: Pairs) -> Iterator[Measure]:
    scores = np.array([greedy_match(*embedded) for embedded in encoder(pairs)])
    for name, values in zip(("precision", "recall", "F1"), scores.T, strict=True):
        yield f"BERTScore {name}", percent, values


def sentence_similarity(encoder: Encoder, pairs: Pairs) -> Iterator[Measure]:
    cosines = [F.cosine_similarity(a.mean(0), b.mean(0), 0).item() for a, b in encoder(pairs)]
    yield "Sentence similarity", percent, np.array(cosines)
