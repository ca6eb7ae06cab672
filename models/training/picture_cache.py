"""Picture tokens for training. The encoder is frozen, so each picture is encoded once."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from deadpan.models import pixels
from deadpan.models.config import PictureConfig
from deadpan.models.errors import ModelError
from deadpan.models.picture_encoder import PictureEncoder, Regions

_STEP = 16


def encode_pictures(
    paths: Sequence[Path],
    config: PictureConfig,
    cache: Path,
    device: torch.device,
    progress: Callable[[str, int, int], None],
) -> dict[Path, Regions]:
    """Tokens for every path, computing only those that `cache` does not hold yet."""
    cache.mkdir(parents=True, exist_ok=True)
    settings = config.model_dump_json().encode()
    files = {
        path: cache / f"{hashlib.sha256(settings + path.read_bytes()).hexdigest()[:32]}.npy"
        for path in paths
    }
    missing = [path for path, file in files.items() if not file.exists()]
    if missing:
        encoder = PictureEncoder(config, device)
        for start in range(0, len(missing), _STEP):
            batch = missing[start : start + _STEP]
            encoded = encoder([_decode(path, config) for path in batch])
            for path, regions in zip(batch, encoded, strict=True):
                np.save(cache / "partial.npy", regions)
                (cache / "partial.npy").replace(files[path])
            progress("pictures", start + len(batch), len(missing))
    return {path: np.load(file) for path, file in files.items()}


def _decode(path: Path, config: PictureConfig) -> pixels.Pixels:
    try:
        return pixels.decode(path.read_bytes(), config)
    except pixels.PictureError as error:
        raise ModelError(f"Cannot train on {path}: {error}.") from None
