"""The frozen picture encoder: from pixels to one token for each region."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from deadpan.models import backbones
from deadpan.models.config import PictureConfig
from deadpan.models.errors import ModelError
from deadpan.models.pixels import Regions
from deadpan.models.pretrained import load_backbone, pad


class PictureEncoder(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, config: PictureConfig) -> None:
        super().__init__()
        self.network = _Siglip(config) if config.library == "siglip" else _Timm(config)
        self.register_buffer("mean", 255 * torch.tensor(config.mean)[:, None, None])
        self.register_buffer("std", 255 * torch.tensor(config.std)[:, None, None])
        self.requires_grad_(False).eval()

    def forward(self, pixels: Tensor) -> Tensor:
        """From bytes, pictures × height × width × 3, to pictures × regions × width."""
        return self.network((pixels.permute(0, 3, 1, 2).to(self.mean) - self.mean) / self.std)


class _Siglip(nn.Module):
    """The pooled token, followed by the grid of patches or by its four pooled corners."""

    areas: Tensor | None

    def __init__(self, config: PictureConfig) -> None:
        from transformers import SiglipVisionModel

        super().__init__()
        folder = backbones.locate(config.backbone, backbones.PICTURE_FILES)
        loaded = load_backbone(SiglipVisionModel, folder)
        self.tower = getattr(loaded, "vision_model", loaded)
        embeddings, side = self.tower.embeddings, config.pixels
        areas = _areas(side // embeddings.patch_size) if config.regions == "quadrants" else None
        self.register_buffer("areas", areas)
        patches = (
            embeddings.patch_embedding(torch.zeros(1, 3, side, side)).flatten(2).transpose(1, 2)
        )
        # Resized once here, rather than for every batch.
        self.register_buffer("positions", embeddings.interpolate_pos_encoding(patches, side, side))

    def forward(self, pictures: Tensor) -> Tensor:
        x = (
            self.tower.embeddings.patch_embedding(pictures).flatten(2).transpose(1, 2)
            + self.positions
        )
        for layer in self.tower.encoder.layers:
            x = layer(x, None)
        x = self.tower.post_layernorm(x)
        if self.areas is None:
            return torch.cat([self.tower.head(x)[:, None], x], dim=1)
        return self._pooled(x, self.areas)

    def _pooled(self, patches: Tensor, areas: Tensor) -> Tensor:
        """SigLIP's head for each area, which then has a meaning in the space shared with text."""
        head = self.tower.head
        attention = head.attention
        heads = attention.num_heads, -1
        query, key, value = (w.unflatten(0, heads) for w in attention.in_proj_weight.chunk(3))
        query_bias, _, value_bias = attention.in_proj_bias.chunk(3)
        # With one fixed query, no patch needs a key or a value of its own.
        probe = query @ head.probe[0, 0] + query_bias.unflatten(0, heads)
        wanted = (probe[:, None] @ key)[:, 0] * probe.shape[1] ** -0.5
        scores = (patches @ wanted.T).transpose(1, 2)[:, :, None].masked_fill(~areas, -torch.inf)
        seen = scores.softmax(-1) @ patches[:, None] @ value.transpose(1, 2)
        x = attention.out_proj(seen.transpose(1, 2).flatten(2) + value_bias)
        return x + head.mlp(head.layernorm(x))


def _areas(grid: int) -> Tensor:
    """Which patches belong to the whole picture, and to each of its corners."""
    places, half = torch.arange(grid), -(-grid // 2)
    halves = places < half, places >= grid - half
    corners = [(down[:, None] & across).flatten() for down in halves for across in halves]
    return torch.stack([torch.ones(grid * grid, dtype=torch.bool), *corners])


class _Timm(nn.Module):
    """A transformer's tokens, or the cells of a convolutional network's last feature map."""

    def __init__(self, config: PictureConfig) -> None:
        try:
            import timm
        except ImportError:
            raise ModelError(
                f"{config.backbone} needs timm. In a checkout: pip install '.[train]'"
            ) from None

        super().__init__()
        folder = backbones.locate(config.backbone, backbones.PICTURE_FILES)
        self.tower = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        self.channels_last = getattr(self.tower, "output_fmt", "NCHW") == "NHWC"
        if (width := self.tower.num_features) != config.width:
            raise ModelError(f"{config.backbone} needs pictures.width={width}, not {config.width}.")

    def forward(self, pictures: Tensor) -> Tensor:
        features = self.tower.forward_features(pictures)
        if features.ndim == 3:
            return features
        return features.flatten(1, 2) if self.channels_last else features.flatten(2).transpose(1, 2)


class RegionBatcher(nn.Module):
    """Pads posts' picture tokens into one tensor, with a learned token for "no picture"."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.no_picture = nn.Parameter(torch.randn(1, width))

    def forward(self, posts: Sequence[Regions | None]) -> tuple[Tensor, Tensor]:
        blank = self.no_picture
        return pad(
            [blank if tokens is None else torch.tensor(tokens).to(blank) for tokens in posts]
        )
