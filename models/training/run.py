"""From a data folder to a model folder."""

from collections.abc import Collection
from pathlib import Path
from typing import get_args

from deadpan.models import checkpoint
from deadpan.models.adapters import trained_weights
from deadpan.models.pretrained import choose_device
from deadpan.models.progress import Progress
from deadpan.models.training.calibration import calibrate
from deadpan.models.training.corpus import Corpus
from deadpan.models.training.detector import train_detector
from deadpan.models.training.explainer import train_explainer
from deadpan.models.training.material import Material
from deadpan.models.training.recipes import Recipe


def train(
    data: Path,
    out: Path,
    recipe: Recipe,
    device_name: str,
    progress: Progress,
    parts: Collection[str] = ("detector", "explainer"),
) -> dict[str, float]:
    """Train `parts` into `out`, and return their validation figures.

    `out/work` holds picture tokens and optimiser state: calling this again resumes from them.
    """
    material = Material(Corpus(data), recipe, out / "work", choose_device(device_name))
    report: dict[str, float] = {}
    if "detector" in parts:
        detector = train_detector(material, progress)
        calibration, report = calibrate(detector, material, progress)
        calibrated = recipe.detector.model_copy(update={"calibration": calibration})
        checkpoint.write(out, "detector", calibrated, trained_weights(detector))
    if "explainer" in parts:
        explainer, report["Explainer loss per token, MORE"] = train_explainer(material, progress)
        checkpoint.write(out, "explainer", recipe.explainer, trained_weights(explainer))
    for part in get_args(checkpoint.Part):
        if not (out / f"{part}.json").exists():  # So that the folder can be used.
            shipped = checkpoint.Checkpoint.open()
            config = getattr(shipped, part)
            checkpoint.write(out, part, config, shipped.weights(part).read_bytes())
    return report
