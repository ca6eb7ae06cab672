"""From a data folder to a model folder."""

from pathlib import Path

from deadpan.models import checkpoint
from deadpan.models.adapters import trained_weights
from deadpan.models.pretrained import choose_device
from deadpan.models.training.calibration import calibrate
from deadpan.models.training.corpus import Corpus
from deadpan.models.training.detector import train_detector
from deadpan.models.training.explainer import train_explainer, validation_loss
from deadpan.models.training.fit import Progress, Step
from deadpan.models.training.picture_cache import encode_pictures
from deadpan.models.training.picture_pools import PicturePools
from deadpan.models.training.recipes import Recipe


def train(
    data: Path, out: Path, recipe: Recipe, device_name: str, progress: Progress
) -> dict[str, float]:
    """Train both models into `out`, and return their validation figures.

    `out/work` holds picture tokens and optimiser state: calling this again resumes from them.
    """
    corpus, device, work = Corpus(data), choose_device(device_name), out / "work"
    pools = PicturePools.choose(corpus, recipe)
    regions = encode_pictures(
        pools.all,
        recipe.detector.pictures,
        work / "pictures",
        device,
        lambda stage, done, total: progress(Step(stage, done, total)),
    )

    state = work / "detector.safetensors"
    detector = train_detector(corpus, recipe, pools, regions, state, device, progress)
    calibration, report = calibrate(detector, corpus, recipe, regions)
    calibrated = recipe.detector.model_copy(update={"calibration": calibration})
    checkpoint.write(out, "detector", calibrated, trained_weights(detector))

    state = work / "explainer.safetensors"
    explainer = train_explainer(corpus, recipe, regions, state, device, progress)
    checkpoint.write(out, "explainer", recipe.explainer, trained_weights(explainer))
    return report | {"Explainer loss per token, MORE": validation_loss(explainer, corpus, recipe)}
