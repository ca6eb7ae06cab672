"""A checkpoint holds only what training changed: adapters, heads, and any tuned weights."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from deadpan.models.config import LoraConfig
from deadpan.models.errors import ModelError

_DOWN, _UP = ".lora_A.default.weight", ".lora_B.default.weight"


def trained_weights(network: nn.Module) -> bytes:
    """What training changed, as fp16 safetensors."""
    trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
    return save({name: p.detach().half().cpu().contiguous() for name, p in trained.items()})


def load_unmerged(network: nn.Module, weights: Path) -> None:
    """To train on: `network` already has its adapters."""
    tensors = load_file(weights)
    wanted = {name: p.shape for name, p in network.named_parameters() if p.requires_grad}
    if odd := wanted.items() ^ {name: tensor.shape for name, tensor in tensors.items()}.items():
        raise ModelError(f"{weights} does not fit the settings beside it: {min(odd)[0]}.")
    network.load_state_dict(tensors, strict=False)


def load_earlier(network: nn.Module, weights: Path) -> None:
    """To train on from an earlier stage, which may lack some of `network`'s heads."""
    if odd := network.load_state_dict(load_file(weights), strict=False).unexpected_keys:
        raise ModelError(f"{weights} does not fit the recipe: {odd[0]}.")


@torch.no_grad()
def load_merged(network: nn.Module, weights: Path, lora: LoraConfig | None) -> None:
    """Load the weights, and fold each adapter into its layer so that it costs nothing to run."""
    try:
        tensors = {name: tensor.float() for name, tensor in load_file(weights).items()}
        for name, parameter in network.named_parameters():
            if parameter.requires_grad or name in tensors:
                parameter.data = tensors.pop(name).view_as(parameter)
        scale = lora.alpha / lora.rank if lora else 0
        for layer in [
            name.removesuffix(_DOWN) for name in tensors if scale and name.endswith(_DOWN)
        ]:
            down, up = tensors.pop(layer + _DOWN), tensors.pop(layer + _UP)
            weight = network.get_parameter(f"{layer}.weight")
            weight.data = torch.addmm(weight, up, down, alpha=scale)
        if tensors:
            raise KeyError(next(iter(tensors)))
    except (SafetensorError, KeyError, AttributeError, RuntimeError) as error:
        raise ModelError(f"{weights} does not fit the settings beside it: {error}.") from None
    network.requires_grad_(False).eval()
