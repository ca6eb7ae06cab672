"""Frozen linear layers in 8 bits, forwards and backwards. It cuts a CPU's step by a third."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from deadpan.models.quantising import Inputs, observe, quantise, round_weight


class _Product:
    """rows @ (whole * scale).T + extra @ extra_weights"""

    def __init__(self, whole: Tensor, scale: Tensor, *extra_weights: Tensor) -> None:
        self._packed = torch.ops.onednn.qlinear_prepack(whole.contiguous(), None)
        self._scale, self._zeros = scale, torch.zeros(len(whole), dtype=torch.long)
        self._float_weights = torch.cat([(whole.sum(1) * scale)[None], *extra_weights])

    def __call__(self, rows: Tensor, *extra: Tensor) -> Tensor:
        low, high = rows.amin(1, keepdim=True), rows.amax(1, keepdim=True)
        step = ((high - low) / 254).clamp_min(1e-20)
        # The offset is a whole number of steps, so that zeros stay exact and add no noise.
        zero = (-low / step).round()
        whole = torch.addcmul(zero + 0.5, rows, 1 / step).clamp_(0, 255).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            *(whole, 1.0, 0, self._packed, self._scale, self._zeros, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        return y.mul_(step).addmm_(torch.cat([-zero * step, *extra], 1), self._float_weights)


class _Layer:
    def __init__(self, layer: nn.Linear, inputs: Inputs) -> None:
        parts = quantise(layer.weight, layer.bias, inputs)
        self._weight, self._smoothing, self._outliers = (
            layer.weight,
            parts.smoothing,
            parts.outliers,
        )
        self._product = _Product(parts.whole, parts.scale, parts.bias[None], parts.exact.T)

    def forwards(self, rows: Tensor) -> Tensor:
        ones = rows.new_ones(len(rows), 1)
        return self._product(rows * self._smoothing, ones, rows[:, self._outliers])

    @cached_property
    def backwards(self) -> _Product:
        return _Product(*round_weight(self._weight.T))

    def __call__(self, x: Tensor) -> Tensor:
        return _Linear.apply(x.flatten(0, -2), self).unflatten(0, x.shape[:-1])


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, layer: _Layer) -> Tensor:
        context.layer = layer
        return layer.forwards(rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.layer.backwards(gradient), None


def available(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


@contextmanager
def frozen_layers_in_int8(backbone: nn.Module, sample: Callable[[], object]) -> Iterator[None]:
    """`sample` runs typical input through `backbone`."""
    frozen = [
        layer
        for layer in backbone.modules()
        if isinstance(layer, nn.Linear) and not layer.weight.requires_grad
    ]
    changed: dict[Any, Inputs] = observe(frozen, sample)
    for layer, inputs in changed.items():
        layer.forward = _Layer(layer, inputs)
    try:
        yield
    finally:
        for layer in changed:
            del layer.forward
