"""Loading backbones into torch, and the tensors that feed them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers.utils import logging as transformers_logging

from deadpan.models.errors import ModelError

Item = TypeVar("Item")


def choose_device(wanted: str = "auto") -> torch.device:
    if wanted == "auto":
        wanted = "cuda" if torch.cuda.is_available() else "cpu"
    if wanted == "cuda" and not torch.cuda.is_available():
        raise ModelError("The device is set to cuda, but torch sees no GPU.")
    return torch.device(wanted)


def load_backbone(architecture: Any, folder: Path, **overrides: Any) -> Any:
    """A frozen transformers model of class `architecture`."""
    # Using half of a two-tower model makes transformers list every unused weight.
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    model = architecture.from_pretrained(
        folder, use_safetensors=True, dtype=torch.float32, **overrides
    )
    return model.requires_grad_(False).eval()


def pad(rows: Sequence[Tensor], value: float = 0) -> tuple[Tensor, Tensor]:
    """Stack rows of unequal length. The mask is true where there is content."""
    padded = pad_sequence(list(rows), batch_first=True, padding_value=value)
    lengths = torch.tensor([len(row) for row in rows], device=padded.device)
    return padded, torch.arange(padded.shape[1], device=padded.device) < lengths[:, None]


def in_similar_batches(
    items: Sequence[Item], size: int, length: Callable[[Item], Any]
) -> Iterator[list[int]]:
    """Indices of `items` in batches of similar length, so that little work goes into padding."""
    order = sorted(range(len(items)), key=lambda index: length(items[index]))
    for start in range(0, len(order), size):
        yield order[start : start + size]
