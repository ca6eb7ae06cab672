"""Rewriting a network's large layers, so that it exports to ONNX in 8 bits."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from deadpan.models.quantising import Quantised, observe, quantise

_WORTH_IT = 140_000
"""Weights in a layer. Below this, quantising its input costs more than it saves."""


class _WholeProduct(torch.autograd.Function):
    """round(rows / step + zero) @ whole * scale"""

    @staticmethod
    def forward(
        _: Any, rows: Tensor, step: Tensor, zero: Tensor, whole: Tensor, scale: Tensor
    ) -> Tensor:
        return (rows / step[:, None] + zero[:, None]).round() @ whole.float() * scale

    @staticmethod
    def symbolic(graph: Any, rows: Any, step: Any, zero: Any, whole: Any, scale: Any) -> Any:
        rounded = graph.op("QuantizeLinear", rows, step, zero, axis_i=0)
        one = graph.op("Constant", value_t=torch.tensor(1.0))
        product = graph.op("com.microsoft::MatMulIntegerToFloat", rounded, whole, one, scale)
        return product.setType(rows.type().with_sizes([None, whole.type().sizes()[1]]))


class Int8Linear(nn.Module):
    """Unlike ONNX Runtime's own dynamic quantisation, it has a scale for each row, not batch."""

    smoothing: Tensor
    whole: Tensor
    scale: Tensor
    outliers: Tensor
    floats: Tensor

    def __init__(self, parts: Quantised) -> None:
        super().__init__()
        self.outputs, self.inputs = parts.whole.shape
        self.register_buffer("smoothing", parts.smoothing)
        self.register_buffer("whole", parts.whole.T.contiguous())
        self.register_buffer("scale", parts.scale)
        self.register_buffer("outliers", parts.outliers)
        offset = -parts.whole.sum(1) * parts.scale
        self.register_buffer("floats", torch.cat([offset[None], parts.bias[None], parts.exact.T]))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, self.inputs)
        smooth = rows * self.smoothing
        low, high = smooth.amin(1), smooth.amax(1)
        step = (high - low) * (1 / 254) + 1e-20
        zero = (-low / step).round()
        y = _WholeProduct.apply(smooth, step, zero.to(torch.uint8), self.whole, self.scale)
        column = step[:, None]
        exact = rows.gather(1, self.outliers.expand(rows.shape[0], -1))  # Faster than selecting.
        extra = [(zero * step)[:, None], column / column, exact]
        y = torch.addmm(y * column, torch.cat(extra, 1), self.floats)
        return y if x.ndim == 2 else y.view(*x.shape[:-2], -1, self.outputs)


class _HalfEmbedding(nn.Module):
    table: Tensor

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.register_buffer("table", embedding.weight.half())
        self.scale = getattr(embedding, "embed_scale", 1.0)

    def forward(self, tokens: Tensor) -> Tensor:
        return nn.functional.embedding(tokens, self.table).float() * self.scale


def shrink(network: nn.Module, sample: Callable[[], object]) -> None:
    """`sample` runs typical input through `network`."""
    large = [
        layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear) and layer.weight.numel() >= _WORTH_IT and "amif" not in name
    ]
    seen = observe(large, sample)
    for parent in list(network.modules()):
        siblings = [layer for layer in parent.children() if layer in seen]
        for name, layer in list(parent.named_children()):
            if isinstance(layer, nn.Linear) and layer in seen:
                # Queries, keys and values then round their input alike, which is done only once.
                alike = [s.weight for s in siblings if seen[s].mean.equal(seen[layer].mean)]
                parts = quantise(layer.weight, layer.bias, seen[layer], torch.cat(alike))
                setattr(parent, name, Int8Linear(parts))
            elif isinstance(layer, nn.Embedding) and layer.num_embeddings > 10_000:
                setattr(parent, name, _HalfEmbedding(layer))
