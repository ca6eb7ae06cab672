"""From a data folder to a model folder."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from deadpan.models import checkpoint
from deadpan.models.adapters import trained_weights
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.models.pretrained import choose_device
from deadpan.models.progress import Progress
from deadpan.models.training import calibration
from deadpan.models.training.corpus import Corpus
from deadpan.models.training.detector import train_detector
from deadpan.models.training.explainer import loss_on, train_explainer
from deadpan.models.training.feed_stage import FeedTraining
from deadpan.models.training.feeds import Feeds
from deadpan.models.training.material import Material
from deadpan.models.training.recipes import Recipe
from deadpan.models.training.screen import distil


@dataclass
class Report:
    figures: dict[str, float] = field(default_factory=dict)
    """On validation posts."""
    left_out: str | None = None


def train(
    data: Path,
    out: Path,
    recipe: Recipe,
    device_name: str,
    progress: Progress,
    parts: Collection[str] = ("detector", "explainer"),
) -> Report:
    """Train `parts` into `out`: on the research sets, and then on real feeds.

    `out/work` holds picture tokens and optimiser state: calling this again resumes from them.
    """
    _check_picture_sizes(recipe, parts, out)
    material = Material(Corpus(data), recipe, out / "work", choose_device(device_name))
    feeds, report = Feeds(material.corpus), Report()
    later = recipe.feeds and FeedTraining(material, recipe.feeds, progress)
    earlier = material.work / "from-research.safetensors"
    if "detector" in parts:
        detector = train_detector(material, progress)
        if later:
            earlier.write_bytes(trained_weights(detector))
            detector = later.detector(earlier)
        checkpoint.write(out, "detector", detector.config, trained_weights(detector))
    if "explainer" in parts:
        explainer = train_explainer(material, progress)
        if later:
            earlier.write_bytes(trained_weights(explainer))
            explainer = later.explainer(earlier)
        checkpoint.write(out, "explainer", explainer.config, trained_weights(explainer))
        regions = (
            material.regions(explainer.config.pictures, progress) if material.published else {}
        )
        loss = loss_on(explainer, material.explanation_validation, regions)
        report.figures["Explainer loss per token, MORE"] = loss
    for part in get_args(checkpoint.Part):
        if not (out / f"{part}.json").exists():  # So that the folder can be used.
            shipped = Checkpoint.open()
            config = getattr(shipped, part)
            checkpoint.write(out, part, config, shipped.weights(part).read_bytes())
            if part == "detector" and shipped.screen:
                weights = shipped.weights("screen").read_bytes()
                checkpoint.write(out, "screen", shipped.screen, weights)

    if "detector" in parts:
        if recipe.feeds and feeds.present:
            most = recipe.feeds.calibration_posts
            fitted, figures = calibration.on_feeds(out, feeds, most, material.device, progress)
        else:
            fitted, figures = calibration.on_research_sets(detector, material, progress)
        calibrated = detector.config.model_copy(update={"calibration": fitted})
        checkpoint.write(out, "detector", calibrated, trained_weights(detector))
        report.figures = figures | report.figures
        if recipe.feeds and recipe.feeds.screen and feeds.present:
            distil(out, material, recipe.feeds.screen, progress)
    if recipe.feeds and not feeds.present:
        report.left_out = (
            f"{data} has no feeds/, so real feeds were left out. This model gives no sentiment or "
            "target, and takes much sincere praise for sarcasm."
        )
    return report


def _check_picture_sizes(recipe: Recipe, parts: Collection[str], out: Path) -> None:
    """A picture is decoded once, for both models. Better said now than after the training."""
    sizes = {}
    for part in get_args(checkpoint.Part):
        if part in parts:
            config = getattr(recipe, part)
            sizes[part] = (
                recipe.feeds.taken_on(config) if recipe.feeds else config
            ).pictures.pixels
        elif not (out / f"{part}.json").exists():
            sizes[part] = Checkpoint.open().config(part).pictures.pixels
    if len(set(sizes.values())) > 1:
        raise ModelError(
            f"The detector would read pictures at {sizes['detector']} pixels, and the explainer at "
            f"{sizes['explainer']}. They must agree: see the settings feeds.pixels, "
            "detector.pictures.pixels and explainer.pictures.pixels."
        )
