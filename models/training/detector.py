"""Training the detector."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from deadpan.models.config import SENTIMENTS
from deadpan.models.detector import DetectorNetwork
from deadpan.models.pixels import Regions
from deadpan.models.progress import Progress
from deadpan.models.text import with_picture_words
from deadpan.models.training.corpus import Labelled
from deadpan.models.training.fit import fit, make_trainable, shuffled_batches
from deadpan.models.training.material import Material
from deadpan.models.training.recipes import Schedule

_UNKNOWN = -100
_SENTIMENT_WEIGHT, _TARGET_WEIGHT = 0.7, 0.2


@dataclass(frozen=True)
class Example:
    tokens: list[int]
    picture: Path | Regions | None
    """Its tokens, or their key in the cache."""
    sarcastic: float
    """Between 0 and 1 where the label is unsure."""
    bias: float = 0
    """Added to the logit, for a set that holds more sarcasm than its wording accounts for."""
    sentiment: str | Sequence[float] | None = None
    """Its name, or the chance of each."""
    target: tuple[int, int] | None = None
    """Its first and last token."""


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
    regions: Mapping[Path, Regions],
    schedule: Schedule,
    state_file: Path,
    progress: Progress,
    quality: Callable[[], float] | None = None,
) -> None:
    batches = [
        shuffled_batches(examples, schedule.batch_size, lambda e: len(e.tokens), epoch)
        for epoch, examples in enumerate(epochs)
    ]

    def loss_of(batch: list[Example]) -> Tensor:
        pictures = [regions[e.picture] if isinstance(e.picture, Path) else e.picture for e in batch]
        output = network.read([e.tokens for e in batch], pictures)
        logit = output.amif.logit
        biased = output.amif._replace(logit=logit + logit.new_tensor([e.bias for e in batch]))
        loss = network.amif.loss(biased, logit.new_tensor([e.sarcastic for e in batch]))
        if output.sentiment is None or output.target is None:
            return loss
        chances = logit.new_tensor([_chances(e.sentiment) for e in batch])
        targets = logit.new_tensor([e.target or (_UNKNOWN, _UNKNOWN) for e in batch]).long()
        felt = F.cross_entropy(output.sentiment, chances)
        aimed = F.cross_entropy(output.target, targets, ignore_index=_UNKNOWN, reduction="sum")
        return loss + _SENTIMENT_WEIGHT * felt + _TARGET_WEIGHT * aimed / len(batch)

    fit(network, batches, loss_of, schedule, state_file, progress, quality)


def _chances(sentiment: str | Sequence[float] | None) -> Sequence[float]:
    """All zero where it is unknown, which adds nothing to the loss."""
    if sentiment is None or isinstance(sentiment, str):
        return [float(name == sentiment) for name in SENTIMENTS]
    return sentiment
