"""CUDA graphs, for the input shapes at which they beat launching each kernel from Python."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Forward = Callable[..., Tensor]
Capture = Callable[[Forward, Sequence[Tensor]], Forward]
Clock = Callable[[Forward, Sequence[Tensor]], float]

_SEEN_BEFORE_CAPTURE = 3
_MOST_GRAPHS = 64
_WORTH_IT = 0.9


class Graphed:
    """Calls `forward`. A shape that keeps coming is captured, timed, and kept if it is faster."""

    def __init__(self, forward: Forward, capture: Capture, clock: Clock) -> None:
        self._forward, self._capture, self._clock = forward, capture, clock
        self._seen: Counter[tuple[torch.Size, ...]] = Counter()
        self._chosen: dict[tuple[torch.Size, ...], Forward] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        shape = tuple(tensor.shape for tensor in inputs)
        if shape not in self._chosen and len(self._chosen) < _MOST_GRAPHS:
            self._seen[shape] += 1
            if self._seen[shape] >= _SEEN_BEFORE_CAPTURE:
                self._chosen[shape] = self._faster(inputs)
        return self._chosen.get(shape, self._forward)(*inputs)

    def _faster(self, inputs: Sequence[Tensor]) -> Forward:
        try:
            replay = self._capture(self._forward, inputs)
        except RuntimeError as error:  # Some backbones read a value on the host midway.
            logging.getLogger("deadpan").warning("No CUDA graph for this shape: %s", error)
            return self._forward
        pays = self._clock(replay, inputs) < _WORTH_IT * self._clock(self._forward, inputs)
        return replay if pays else self._forward


def on_cuda(forward: Forward) -> Graphed:
    # Replays never overlap, and each result is copied out at once, so graphs can share memory.
    pool = torch.cuda.graph_pool_handle()
    kept = []  # Even those that do not pay: torch cannot reuse a pool whose last graph is gone.

    def capture(forward: Forward, inputs: Sequence[Tensor]) -> Forward:
        fixed, graph = [tensor.clone() for tensor in inputs], torch.cuda.CUDAGraph()
        kept.append(graph)
        forward(*fixed)  # A thread's first product makes its cuBLAS handle, which a capture cannot.
        with (
            torch.cuda.stream(torch.cuda.current_stream()),  # Restored even if the capture fails.
            torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"),
        ):
            output = forward(*fixed)

        def replay(*inputs: Tensor) -> Tensor:
            for slot, tensor in zip(fixed, inputs, strict=True):
                slot.copy_(tensor)
            graph.replay()
            return output.clone()

        return replay

    return Graphed(forward, capture, _cuda_seconds)


def _cuda_seconds(forward: Forward, inputs: Sequence[Tensor]) -> float:
    forward(*inputs)
    torch.cuda.synchronize()
    started = time.perf_counter()
    for _ in range(3):
        forward(*inputs)
    torch.cuda.synchronize()
    return time.perf_counter() - started
