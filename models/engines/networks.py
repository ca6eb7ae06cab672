"""A checkpoint's networks in torch, with their adapters merged."""

import torch
from torch import Tensor, nn

from deadpan.models.adapters import load_merged
from deadpan.models.checkpoint import Checkpoint, Stage
from deadpan.models.config import ScreenConfig
from deadpan.models.detector import DetectorNetwork
from deadpan.models.exmore import ExMore

_TARGET_TOKENS = 8


def load_detector(checkpoint: Checkpoint, stage: Stage = "detector") -> DetectorNetwork:
    network = DetectorNetwork(checkpoint.judge(stage))
    load_merged(network, checkpoint.weights(stage), network.config.lora)
    return network


def load_explainer(checkpoint: Checkpoint) -> ExMore:
    network = ExMore(checkpoint.explainer)
    load_merged(network, checkpoint.weights("explainer"), checkpoint.explainer.lora)
    return network


class Words(nn.Module):
    """The detector's backbone, which is most of its work, and the same beside any picture."""

    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.network.words(tokens, mask)


class Verdict(nn.Module):
    """From the words, only what scoring needs of the detector, as `DetectorEngine` gives it."""

    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, words: Tensor, mask: Tensor, regions: Tensor, region_mask: Tensor) -> Tensor:
        amif, sentiment, target = self.network.judge(words, mask, regions, region_mask)
        only_text = isinstance(self.network.config, ScreenConfig)
        worst = amif.logit if only_text else self.network.at_worst(words, mask)
        columns = [amif.logit[:, None], worst[:, None], amif.weights]
        if sentiment is not None and target is not None:
            starts, ends = target.unbind(-1)
            first = starts.argmax(1, keepdim=True)
            reach = mask.long().cumsum(1) - 1 - first
            last = ends.masked_fill((reach < 0) | (reach >= _TARGET_TOKENS), -1e4).argmax(1, True)
            columns += [sentiment.softmax(-1), first.float(), last.float()]
        return torch.cat(columns, dim=1)
