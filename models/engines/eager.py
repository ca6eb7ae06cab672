"""The torch engine: bf16 on a GPU that has it, and the fp32 reference on a CPU.

On a GPU nothing waits for a result until every batch is queued, and input travels from pinned
memory on a stream of its own. Preparing and sending one batch thus overlaps the one before.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from deadpan.models.checkpoint import Checkpoint, Stage
from deadpan.models.config import PictureConfig
from deadpan.models.decoding import Decoder, Indices
from deadpan.models.engines import graphs
from deadpan.models.engines.decoder import CachingDecoder
from deadpan.models.engines.interfaces import Tokens
from deadpan.models.engines.networks import Verdict, Words, load_detector, load_explainer
from deadpan.models.engines.stepwise import DecoderStep, Memory
from deadpan.models.picture_encoder import PictureEncoder
from deadpan.models.pixels import Pixels, Regions
from deadpan.models.pretrained import in_similar_batches
from deadpan.models.settings import ModelSettings

Array = NDArray[Any]


class Placement:
    """Where tensors go, in which precision, and in batches of what size."""

    def __init__(self, device: str, precision: str, settings: ModelSettings) -> None:
        self.device = torch.device(device)
        self.dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        self.on_gpu = device == "cuda"
        self.batch = 256 if self.on_gpu else 16
        self.few_shapes = self.on_gpu
        """Pad batches to a few sizes, so that a captured graph is used again."""
        self._transfers = torch.cuda.Stream() if self.on_gpu else None
        if self.on_gpu:  # cuDNN plans anew for each shape, and decoding has one for each token.
            torch.backends.cuda.enable_cudnn_sdp(False)
        if settings.threads:
            torch.set_num_threads(settings.threads)

    def send(self, *arrays: Array) -> list[Tensor]:
        tensors = [torch.from_numpy(np.ascontiguousarray(array)) for array in arrays]
        if self._transfers is None:
            return tensors
        with torch.cuda.stream(self._transfers):
            sent = [tensor.pin_memory().to(self.device, non_blocking=True) for tensor in tensors]
        compute = torch.cuda.current_stream()
        compute.wait_stream(self._transfers)
        for tensor in sent:
            tensor.record_stream(compute)
        return sent

    def fastest(self, network: nn.Module) -> graphs.Forward:
        return graphs.on_cuda(network) if self.on_gpu else network

    def filled(self, batch: list[int]) -> list[int]:
        """With its last post repeated up to a power of two, where shapes should be few."""
        size = 1 << (len(batch) - 1).bit_length() if self.few_shapes else len(batch)
        return batch + batch[-1:] * (size - len(batch))


class _Padder:
    """From posts to the four tensors that both networks read."""

    def __init__(self, network: Any, placement: Placement) -> None:
        self._no_picture = network.regions.no_picture.half().numpy()
        self._padding, self._placement = network.backbone.config.pad_token_id, placement

    def __call__(self, texts: Sequence[Tokens], pictures: Sequence[Regions | None]) -> list[Tensor]:
        shown = [self._no_picture if regions is None else regions for regions in pictures]
        multiple = 8 if self._placement.few_shapes else 1
        tokens = _padded([np.array(text) for text in texts], self._padding, multiple)
        return self._placement.send(*tokens, *_padded(shown, 0, 1))


def _padded(rows: Sequence[Array], value: int, multiple: int) -> tuple[Array, Array]:
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(-(-lengths.max() // multiple) * multiple) < lengths[:, None]
    padded = np.full((*mask.shape, *rows[0].shape[1:]), value, rows[0].dtype)
    padded[mask] = np.concatenate(rows)
    return padded, mask


class TorchPictures:
    def __init__(self, config: PictureConfig, placement: Placement) -> None:
        self._placement = placement
        self._encode = placement.fastest(
            PictureEncoder(config).to(placement.device, placement.dtype)
        )

    @torch.inference_mode()
    def __call__(self, pictures: Sequence[Pixels]) -> list[Regions]:
        place, encoded = self._placement, []
        for batch in in_similar_batches(pictures, place.batch, len):
            [pixels] = place.send(np.stack([pictures[index] for index in place.filled(batch)]))
            encoded.append(self._encode(pixels)[: len(batch)].half())
        return [regions.copy() for regions in torch.cat(encoded).cpu().numpy()]


class TorchDetector:
    def __init__(self, checkpoint: Checkpoint, stage: Stage, placement: Placement) -> None:
        network, self._placement = load_detector(checkpoint, stage), placement
        self._pad = _Padder(network, placement)
        # AMIF stays in fp32: it multiplies cosines by 100, and costs little.
        network.to(placement.device).backbone.to(placement.dtype)
        self._words, self._judge = map(placement.fastest, (Words(network), Verdict(network)))

    @torch.inference_mode()
    def __call__(
        self, texts: Sequence[Tokens], pictures: Sequence[Regions | None]
    ) -> NDArray[np.float32]:
        sizes = [(0 if r is None else len(r), len(t)) for t, r in zip(texts, pictures, strict=True)]
        order, judged = [], []
        for batch in in_similar_batches(sizes, self._placement.batch, lambda size: size):
            rows = self._placement.filled(batch)
            tokens, mask, *shown = self._pad([texts[i] for i in rows], [pictures[i] for i in rows])
            judged.append(self._judge(self._words(tokens, mask), mask, *shown)[: len(batch)])
            order += batch
        return torch.cat(judged).cpu().numpy()[np.argsort(order)]


class TorchExplainer:
    workers = 1

    def __init__(self, checkpoint: Checkpoint, placement: Placement) -> None:
        network, self._placement = load_explainer(checkpoint), placement
        self._pad, self.batch = _Padder(network, placement), 512 if placement.on_gpu else 16
        network.to(placement.device, placement.dtype)
        self._memory, self._step = Memory(network), DecoderStep(network)

    @torch.inference_mode()
    def __call__(
        self, texts: Sequence[Tokens], pictures: Sequence[Regions | None], words: Indices
    ) -> Decoder:
        inputs, [sent] = self._pad(texts, pictures), self._placement.send(words)
        return CachingDecoder(self._run_step, sent, inputs[1].repeat(1, 2), self._memory(*inputs))

    @torch.inference_mode()
    def _run_step(self, new: list[Indices], held: list[Tensor]) -> list[Any]:
        chances, offered, *past = self._step(*self._placement.send(*new), *held)
        return [chances.cpu().numpy(), offered.cpu().numpy(), *past]
