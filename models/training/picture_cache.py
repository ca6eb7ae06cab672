"""Picture tokens for training. The encoder is frozen, so each picture is encoded once."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import torch

from deadpan.models import pixels
from deadpan.models.config import PictureConfig
from deadpan.models.engines import samples
from deadpan.models.errors import ModelError
from deadpan.models.picture_encoder import PictureEncoder
from deadpan.models.pixels import Regions
from deadpan.models.progress import Progress, Step
from deadpan.models.training import int8

_STEP = 4


class CachedRegions(Mapping[Path, Regions]):
    """Read from disk when asked for: all of MMSD at 224 pixels would take 7 GB."""

    def __init__(self, files: dict[Path, Path]) -> None:
        self._files = files

    def __getitem__(self, picture: Path) -> Regions:
        return np.load(self._files[picture])

    def __contains__(self, picture: object) -> bool:
        return picture in self._files

    def __iter__(self) -> Iterator[Path]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def encode_pictures(
    paths: Iterable[Path],
    config: PictureConfig,
    cache: Path,
    device: torch.device,
    progress: Progress,
) -> CachedRegions:
    """Tokens for every path, computing only those that `cache` does not hold yet."""
    cache.mkdir(parents=True, exist_ok=True)
    settings = config.model_dump_json().encode()
    files = {
        path: cache / f"{hashlib.sha256(settings + path.read_bytes()).hexdigest()[:32]}.npy"
        for path in paths
    }
    missing = [path for path, file in files.items() if not file.exists()]
    if missing:
        encoder, partial = PictureEncoder(config).to(device), cache / f"partial-{os.getpid()}.npy"
        typical = torch.from_numpy(np.stack(samples.pictures(config.pixels)))
        with int8.where_available(encoder, device, lambda: encoder(typical)):
            for start in range(0, len(missing), _STEP):
                batch = missing[start : start + _STEP]
                decoded = torch.from_numpy(np.stack([_decode(path, config) for path in batch]))
                encoded = encoder(decoded.to(device)).half().cpu()
                for path, regions in zip(batch, encoded, strict=True):
                    np.save(partial, regions.numpy())
                    partial.replace(files[path])
                progress(Step("pictures", start + len(batch), len(missing)))
    return CachedRegions(files)


def _decode(path: Path, config: PictureConfig) -> pixels.Pixels:
    try:
        return pixels.decode(path.read_bytes(), config)
    except pixels.PictureError as error:
        raise ModelError(f"Cannot train on {path}: {error}.") from None
