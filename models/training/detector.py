"""Training the detector."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from deadpan.models.detector import DetectorNetwork
from deadpan.models.pixels import Regions
from deadpan.models.progress import Progress
from deadpan.models.text import with_picture_words
from deadpan.models.training.corpus import Labelled
from deadpan.models.training.fit import fit, make_trainable, shuffled_batches
from deadpan.models.training.material import Material
from deadpan.models.training.recipes import Schedule


@dataclass(frozen=True)
class Example:
    tokens: list[int]
    picture: object
    """A key of the regions, or `None`."""
    sarcastic: bool


def train_detector(material: Material, progress: Progress) -> DetectorNetwork:
    recipe = material.recipe
    regions = material.regions(recipe.detector.pictures, progress)
    torch.manual_seed(recipe.seed)
    network = DetectorNetwork(recipe.detector)
    make_trainable(network)
    network.to(material.device)

    def examples(posts: list[Labelled]) -> list[Example]:
        texts = network.tokenise([with_picture_words(p.text, p.picture_words) for p in posts])
        return [Example(ids, p.picture, p.sarcastic) for ids, p in zip(texts, posts, strict=True)]

    def accuracy() -> float:
        posts = material.detection_validation
        pictures = [regions[post.picture] if post.picture else None for post in posts]
        flagged = network.predict([post.text for post in posts], pictures)[0] > 0
        return (flagged == torch.tensor([post.sarcastic for post in posts])).float().mean().item()

    schedule = recipe.detector_schedule
    epochs = [examples(material.detection_posts(epoch)) for epoch in range(schedule.epochs)]
    state_file = material.work / "detector.safetensors"
    fit_detector(network, epochs, regions, schedule, state_file, progress, accuracy)
    return network


def fit_detector(
    network: DetectorNetwork,
    epochs: Sequence[Sequence[Example]],
    regions: Mapping[Any, Regions],
    schedule: Schedule,
    state_file: Path,
    progress: Progress,
    quality: Callable[[], float] | None = None,
) -> None:
    batches = [
        shuffled_batches(
            examples, schedule.batch_size, lambda e: (e.picture is None, len(e.tokens)), epoch
        )
        for epoch, examples in enumerate(epochs)
    ]

    def loss_of(batch: list[Example]) -> Tensor:
        pictures = [None if e.picture is None else regions[e.picture] for e in batch]
        output = network.read([e.tokens for e in batch], pictures)
        labels = torch.tensor([float(e.sarcastic) for e in batch], device=output.logit.device)
        return network.amif.loss(output, labels)

    fit(network, batches, loss_of, schedule, state_file, progress, quality)
