"""The frozen picture encoder that both models share."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import SiglipVisionModel

from deadpan.models.config import PictureConfig
from deadpan.models.pixels import Pixels
from deadpan.models.pretrained import load_backbone, pad

Regions = NDArray[np.float16]
"""A post's picture tokens, regions × REGION_WIDTH. Several pictures follow one another."""

REGION_WIDTH = 768
_BATCH = 16


class PictureEncoder:
    def __init__(self, config: PictureConfig, device: torch.device) -> None:
        self.config = config
        self.device = device

    @cached_property
    def network(self) -> nn.Module:
        """Loaded by the first picture: it is the largest network, and many uses need none."""
        return load_backbone(SiglipVisionModel, self.config.backbone).to(self.device)

    def per_post(self, posts: Sequence[Sequence[Pixels]]) -> list[Regions | None]:
        shown = [pictures[: self.config.max_per_post] for pictures in posts]
        encoded = iter(self([picture for pictures in shown for picture in pictures]))
        return [np.concatenate([*islice(encoded, len(own))]) if own else None for own in shown]

    @torch.inference_mode()
    def __call__(self, pictures: Sequence[Pixels]) -> list[Regions]:
        """For each picture, its pooled token followed by its grid of patches."""
        encoded: list[Regions] = []
        for start in range(0, len(pictures), _BATCH):
            batch = torch.from_numpy(np.stack(pictures[start : start + _BATCH])).to(self.device)
            scaled = (batch.permute(0, 3, 1, 2) / 255 - self.config.mean) / self.config.std
            output = self.network(pixel_values=scaled, interpolate_pos_encoding=True)
            tokens = torch.cat([output.pooler_output[:, None], output.last_hidden_state], dim=1)
            encoded.extend(tokens.half().cpu().numpy())
        return encoded


class RegionBatcher(nn.Module):
    """Pads posts' picture tokens into one tensor, with a learned token for "no picture"."""

    def __init__(self) -> None:
        super().__init__()
        self.no_picture = nn.Parameter(torch.randn(1, REGION_WIDTH))

    def forward(self, posts: Sequence[Regions | None]) -> tuple[Tensor, Tensor]:
        blank = self.no_picture
        rows = [blank if regions is None else torch.tensor(regions).to(blank) for regions in posts]
        padded, mask = pad(rows)
        return nn.functional.layer_norm(padded, (REGION_WIDTH,)), mask
