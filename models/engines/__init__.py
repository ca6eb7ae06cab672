"""What runs the trained networks: ONNX Runtime in 8 bits on a CPU, or torch anywhere.

Engines take and give numpy arrays. Only the chosen one is imported, so a CPU never loads torch.
"""

import ctypes

from deadpan.models.checkpoint import Checkpoint, Part, Stage
from deadpan.models.engines.interfaces import DetectorEngine, ExplainerEngine, PictureEngine
from deadpan.models.errors import ModelError
from deadpan.models.settings import ModelSettings


def picture_engine(checkpoint: Checkpoint, part: Part, settings: ModelSettings) -> PictureEngine:
    device, precision = choose(settings)
    if precision == "int8":
        from deadpan.models.engines.onnx import OnnxPictures

        return OnnxPictures(checkpoint, part, settings.cores)
    from deadpan.models.engines.eager import Placement, TorchPictures

    return TorchPictures(checkpoint.config(part).pictures, Placement(device, precision, settings))


def detector_engine(
    checkpoint: Checkpoint, stage: Stage, settings: ModelSettings
) -> DetectorEngine:
    device, precision = choose(settings)
    if precision == "int8":
        from deadpan.models.engines.onnx import OnnxDetector

        return OnnxDetector(checkpoint, stage, settings.cores)
    from deadpan.models.engines.eager import Placement, TorchDetector

    return TorchDetector(checkpoint, stage, Placement(device, precision, settings))


def explainer_engine(checkpoint: Checkpoint, settings: ModelSettings) -> ExplainerEngine:
    device, precision = choose(settings)
    if precision == "int8":
        from deadpan.models.engines.onnx import OnnxExplainer

        return OnnxExplainer(checkpoint, settings.cores)
    from deadpan.models.engines.eager import Placement, TorchExplainer

    return TorchExplainer(checkpoint, Placement(device, precision, settings))


def choose(settings: ModelSettings) -> tuple[str, str]:
    """The device and the precision, with "auto" worked out."""
    device: str = settings.device
    if settings.precision == "int8" and device == "cuda":
        raise ModelError("The precision int8 is for CPUs. On cuda, use bf16 or fp32.")
    if device == "auto":
        device = "cuda" if settings.precision != "int8" and _torch_sees_a_gpu() else "cpu"
    elif device == "cuda" and not _torch_sees_a_gpu():
        raise ModelError("The device is set to cuda, but torch sees no GPU.")
    if device == "cpu":
        return device, "int8" if settings.precision == "auto" else settings.precision
    if settings.precision != "fp32" and _gpu_has_bf16():
        return device, "bf16"
    if settings.precision == "bf16":
        raise ModelError("The precision is set to bf16, which this GPU lacks. Use auto or fp32.")
    return device, "fp32"


def _torch_sees_a_gpu() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")  # Without a driver, importing torch would waste seconds.
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def _gpu_has_bf16() -> bool:
    """Cards before Ampere, such as the T4 and V100, only emulate it."""
    import torch

    return bool(torch.cuda.is_bf16_supported(including_emulation=False))
