"""The arithmetic of 8-bit linear layers, shared by training and by the CPU engine.

Each row of activations gets its own scale and offset, so no post affects another.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

# Without VNNI, x86 adds pairs of byte products in 16 bits. Seven-bit weights cannot overflow that.
_LARGEST_WEIGHT = 63
_OUTLIERS = 14


@dataclass(frozen=True)
class Inputs:
    """What a layer was seen to receive, for each channel."""

    largest: Tensor
    mean: Tensor


@dataclass(frozen=True)
class Quantised:
    """x @ weight.T + bias ≈ (x * smoothing) @ (whole * scale).T + x[outliers] @ exact.T + bias"""

    smoothing: Tensor
    whole: Tensor
    scale: Tensor
    outliers: Tensor
    exact: Tensor
    bias: Tensor


def round_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers for outputs × inputs, and each output's scale."""
    scale = weight.abs().amax(1).clamp_min(1e-8) / _LARGEST_WEIGHT
    return (weight / scale[:, None]).round().to(torch.int8), scale


def quantise(weight: Tensor, bias: Tensor | None, inputs: Inputs, against: Tensor) -> Quantised:
    """Transformers have a few huge channels. The largest stay in floats (as in LLM.int8), and the
    rest are evened out `against` weights (as in SmoothQuant)."""
    outliers = inputs.largest.topk(min(_OUTLIERS, len(inputs.largest) // 4)).indices
    sizes = inputs.largest.clamp_min(inputs.largest.median()).clamp_min(1e-4)
    smoothing = (against.abs().amax(0).clamp_min(1e-3) / sizes).sqrt()
    whole, scale = round_weight((weight / smoothing).index_fill(1, outliers, 0))
    smoothing[outliers] = 0
    # Rounding would otherwise shift each output by a constant.
    lost = (weight - whole * scale[:, None] * smoothing).index_fill(1, outliers, 0) @ inputs.mean
    bias = lost if bias is None else bias + lost
    return Quantised(smoothing, whole, scale, outliers, weight[:, outliers], bias)


def observe(layers: Iterable[nn.Linear], run: Callable[[], object]) -> dict[nn.Linear, Inputs]:
    """What each layer receives during `run`. Layers that it never reaches are left out."""
    seen: dict[nn.Linear, list[tuple[Tensor, Tensor, int]]] = {}

    def record(layer: nn.Linear, inputs: tuple[Tensor, ...]) -> None:
        rows = inputs[0].flatten(0, -2)
        seen.setdefault(layer, []).append((rows.abs().amax(0), rows.sum(0), len(rows)))

    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    with torch.no_grad():
        run()
    for hook in hooks:
        hook.remove()
    observed = {}
    for layer, calls in seen.items():
        largest, sums, counts = zip(*calls, strict=True)
        observed[layer] = Inputs(
            torch.stack(largest).amax(0), torch.stack(sums).sum(0) / sum(counts)
        )
    return observed
