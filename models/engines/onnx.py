"""The CPU engine: ONNX Runtime, in 8 bits.

A post's padding depends on its own length alone, and posts run together only at equal lengths. So
a score is the same in any batch, which rounding to 8 bits would otherwise upset. Batches are
small, so each runs on one thread and several run at once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from deadpan.models.checkpoint import Checkpoint, Part, Stage
from deadpan.models.decoding import Decoder, Indices
from deadpan.models.engines import exported
from deadpan.models.engines.decoder import CachingDecoder
from deadpan.models.engines.interfaces import Tokens
from deadpan.models.errors import ModelError
from deadpan.models.memo import Memo
from deadpan.models.pixels import Pixels, Regions

Array = NDArray[Any]

_TOKENS_AT_ONCE = 384  # More would only spill out of the processor's cache.
_PICTURES_AT_ONCE = 2
_TOKEN_STEP = 4  # Each batch reads all the weights, which costs more than this much padding.
_RECENT_TEXTS = 400  # Of about 80 kB. A post's words are judged again beside its picture.


class _Graph:
    def __init__(self, file: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # It keeps a plan for every shape that it has seen.
        try:
            self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its exceptions share no narrower base.
            raise ModelError(f"ONNX Runtime cannot open {file}: {error}") from error
        self._names = [wanted.name for wanted in self._session.get_inputs()]

    def __call__(self, *inputs: Array) -> list[Array]:
        return self._session.run(None, dict(zip(self._names, inputs, strict=True)))


class _PostGraph:
    """A graph that reads a text, its mask, and regions."""

    def __init__(self, file: Path) -> None:
        self._graph, self._no_picture = _Graph(file), np.load(file.with_name("no_picture.npy"))

    def __call__(self, text: Array, mask: Array, pictures: list[Regions | None]) -> list[Array]:
        shown = [self._no_picture if regions is None else regions for regions in pictures]
        regions = np.array(shown, np.float32)
        return self._graph(text, mask, regions, np.ones(regions.shape[:2], bool))


def _padded(texts: Sequence[Tokens], step: int) -> tuple[Array, Array]:
    """The tokens and their mask."""
    mask = np.arange(_length(texts[0], step)) < np.array([[len(text)] for text in texts])
    tokens = np.zeros(mask.shape, np.int64)
    tokens[mask] = np.concatenate(texts)
    return tokens, mask


def _length(text: Tokens, step: int) -> int:
    return -(-len(text) // step) * step


def _alike(
    texts: Sequence[Tokens], pictures: Sequence[Regions | None], step: int
) -> Iterator[list[int]]:
    """Indices of posts with equal numbers of padded tokens and of regions, longest first."""
    groups = defaultdict(list)
    for index, (text, regions) in enumerate(zip(texts, pictures, strict=True)):
        groups[_length(text, step), 0 if regions is None else len(regions)].append(index)
    for (length, _), members in sorted(groups.items(), reverse=True):
        count = min(len(members), -(-len(members) * length // _TOKENS_AT_ONCE))
        yield from (members[first::count] for first in range(count))


class OnnxPictures:
    def __init__(self, checkpoint: Checkpoint, part: Part, threads: int) -> None:
        graph: exported.Graph = "detector-pictures" if part == "detector" else "explainer-pictures"
        self._graph = _Graph(exported.locate(checkpoint, graph) / "pictures.onnx")
        self._pool, self._threads = ThreadPoolExecutor(threads, "pictures"), threads

    def __call__(self, pictures: Sequence[Pixels]) -> list[Regions]:
        size = min(_PICTURES_AT_ONCE, -(-len(pictures) // self._threads))
        batches = [
            np.stack(pictures[first : first + size]) for first in range(0, len(pictures), size)
        ]
        encoded = self._pool.map(self._graph, batches)
        return [regions.astype(np.float16) for [batch] in encoded for regions in batch]


class OnnxDetector:
    def __init__(self, checkpoint: Checkpoint, stage: Stage, threads: int) -> None:
        folder = exported.locate(checkpoint, stage)
        self._words = _Graph(folder / "words.onnx")
        self._verdict = _PostGraph(folder / "verdict.onnx")
        self._recent: Memo[Array] = Memo(_RECENT_TEXTS if stage == "detector" else 0)
        self._pool = ThreadPoolExecutor(threads, "detector")

    def __call__(
        self, texts: Sequence[Tokens], pictures: Sequence[Regions | None]
    ) -> NDArray[np.float32]:
        def read(tokens: Array, mask: Array) -> list[Array]:
            return [row.copy() for row in self._words(tokens, mask)[0]]  # A view keeps its batch.

        def judge(group: list[int]) -> Array:
            tokens, mask = _padded([texts[i] for i in group], _TOKEN_STEP)
            keys = [row[own].tobytes() for row, own in zip(tokens, mask, strict=True)]
            words = self._recent.through(keys, lambda new: read(tokens[new], mask[new]))
            return self._verdict(np.stack(words), mask, [pictures[i] for i in group])[0]

        groups = list(_alike(texts, pictures, _TOKEN_STEP))
        return np.concatenate([*self._pool.map(judge, groups)])[np.argsort(np.concatenate(groups))]


class OnnxExplainer:
    batch = 24

    def __init__(self, checkpoint: Checkpoint, threads: int) -> None:
        folder, self.workers = exported.locate(checkpoint, "explainer"), threads
        self._memory, self._step = _PostGraph(folder / "memory.onnx"), _Graph(folder / "step.onnx")

    def __call__(
        self, texts: Sequence[Tokens], pictures: Sequence[Regions | None], words: Indices
    ) -> Decoder:
        lengths = 2 * np.array([len(text) for text in texts])
        mask = np.arange(lengths.max()) < lengths[:, None]
        memory: list[Array] = []
        for group in _alike(texts, pictures, step=1):
            inputs = _padded([texts[i] for i in group], step=1)
            parts = self._memory(*inputs, [pictures[i] for i in group])
            _, heads, length, width = parts[0].shape
            shape = len(texts), heads, lengths.max(), width
            memory = memory or [np.zeros(shape, np.float32) for _ in parts]
            for whole, part in zip(memory, parts, strict=True):
                whole[group, :, :length] = part
        return CachingDecoder(lambda new, held: self._step(*new, *held), words, mask, memory)
