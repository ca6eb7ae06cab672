"""Frozen linear layers in 8 bits, forwards and backwards, which is much faster on a CPU."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any

import torch
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn

from deadpan.models.quantising import Inputs, observe, quantise, round_weight

_CHUNK = 128 * 1024
"""Values rounded at a time: they then stay in the core's cache for every pass."""


def _round_rows(rows: Tensor, smoothing: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """rows * smoothing ≈ (whole - zero) * step"""
    whole = torch.empty(rows.shape, dtype=torch.uint8)
    zeros, steps, size = [], [], max(1, _CHUNK // rows.shape[1])
    for part, rounded in zip(rows.split(size), whole.split(size), strict=True):
        part = part.clone() if smoothing is None else part * smoothing
        low, high = part.amin(1, True).clamp_max_(0), part.amax(1, True).clamp_min_(0)
        steps.append(((high - low) / 254).clamp_min_(1e-20))
        # The offset is a whole number of steps, so that zeros stay exact and add no noise.
        zeros.append((-low / steps[-1]).round_())
        rounded.copy_(part.mul_(1 / steps[-1]).add_(zeros[-1] + 0.5))
    return whole, torch.cat(zeros), torch.cat(steps)


class _Product:
    """(rows * smoothing) @ (whole * scale).T + extra @ extra_weights"""

    def __init__(self, whole: Tensor, scale: Tensor, smoothing: Tensor | None = None) -> None:
        self._packed = torch.ops.onednn.qlinear_prepack(whole.contiguous(), None)
        self._scale, self._zeros = scale, torch.zeros(len(whole), dtype=torch.long)
        self._smoothing, self._sums = smoothing, (whole.sum(1) * scale)[None]

    def __call__(self, rows: Tensor, extra: list[Tensor], extra_weights: list[Tensor]) -> Tensor:
        whole, zero, step = _round_rows(rows, self._smoothing)
        y = torch.ops.onednn.qlinear_pointwise(
            *(whole, 1.0, 0, self._packed, self._scale, self._zeros, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        return y.mul_(step).addmm_(
            torch.cat([-zero * step, *extra], 1), torch.cat([self._sums, *extra_weights])
        )


class _Layer:
    """A frozen layer with its adapter, if it has one: apart, they cost two more passes."""

    def __init__(self, layer: nn.Linear, inputs: Inputs, adapted: Any | None) -> None:
        parts = quantise(layer.weight, layer.bias, inputs, layer.weight)
        self._weight, self._outliers, self._adapted = layer.weight, parts.outliers, adapted
        self._product = _Product(parts.whole, parts.scale, parts.smoothing)
        self._exact = torch.cat([parts.bias[None], parts.exact.T])

    def forwards(self, rows: Tensor, narrow: Tensor, up: Tensor) -> Tensor:
        extra = [rows.new_ones(len(rows), 1), rows[:, self._outliers], narrow]
        return self._product(rows, extra, [self._exact, up.T])

    @cached_property
    def backwards(self) -> _Product:
        return _Product(*round_weight(self._weight.T))

    def __call__(self, x: Tensor) -> Tensor:
        down, up = self._weight[:0], self._weight[:, :0]
        if lora := self._adapted:
            down = lora.lora_A["default"].weight
            up = lora.lora_B["default"].weight * lora.scaling["default"]
        return _Linear.apply(x.flatten(0, -2), down, up, self).unflatten(0, x.shape[:-1])


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, down: Tensor, up: Tensor, layer: _Layer) -> Tensor:
        narrow = rows @ down.T
        context.layer = layer
        context.save_for_backward(rows, narrow, down, up)
        return layer.forwards(rows, narrow, up)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        rows, narrow, down, up = context.saved_tensors
        of_narrow, of_rows = gradient @ up, None
        if context.needs_input_grad[0]:
            of_rows = context.layer.backwards(gradient, [of_narrow], [down])
        return of_rows, of_narrow.T @ rows, (narrow.T @ gradient).T, None


def available(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def where_available(
    network: nn.Module, device: torch.device, sample: Callable[[], object]
) -> AbstractContextManager[None]:
    return frozen_layers_in_int8(network, sample) if available(device) else nullcontext()


@contextmanager
def frozen_layers_in_int8(backbone: nn.Module, sample: Callable[[], object]) -> Iterator[None]:
    """`sample` runs typical input through `backbone`."""
    frozen = [
        layer
        for layer in backbone.modules()
        if isinstance(layer, nn.Linear) and not layer.weight.requires_grad
    ]
    adapted = {m.base_layer: m for m in backbone.modules() if isinstance(m, LoraLayer)}
    changed: list[Any] = []
    for layer, inputs in observe(frozen, sample).items():
        changed.append(adapted.get(layer, layer))
        changed[-1].forward = _Layer(layer, inputs, adapted.get(layer))
    try:
        yield
    finally:
        for module in changed:
            del module.forward
