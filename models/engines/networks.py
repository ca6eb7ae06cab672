"""A checkpoint's networks in torch, with their adapters merged."""

import torch
from torch import Tensor, nn

from deadpan.models.adapters import load_merged
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.detector import DetectorNetwork
from deadpan.models.exmore import ExMore


def load_detector(checkpoint: Checkpoint) -> DetectorNetwork:
    network = DetectorNetwork(checkpoint.detector)
    load_merged(network, checkpoint.weights("detector"), checkpoint.detector.lora)
    return network


def load_explainer(checkpoint: Checkpoint) -> ExMore:
    network = ExMore(checkpoint.explainer)
    load_merged(network, checkpoint.weights("explainer"), checkpoint.explainer.lora)
    return network


class Verdict(nn.Module):
    """Only what scoring needs of the detector: the logit, and ω."""

    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: Tensor, mask: Tensor, regions: Tensor, region_mask: Tensor) -> Tensor:
        output = self.network(tokens, mask, regions, region_mask)
        return torch.cat([output.logit[:, None], output.weights], dim=1)
