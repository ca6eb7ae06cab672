"""Training the explainer: optionally to detect sarcasm first, then to explain it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import torch
from sklearn.metrics import f1_score
from torch import Tensor, nn
from torch.nn import functional as F

from deadpan.models.exmore import ExMore
from deadpan.models.pixels import Regions
from deadpan.models.progress import Progress
from deadpan.models.text import for_explainer
from deadpan.models.training.corpus import Explained, Labelled
from deadpan.models.training.fit import fit, make_trainable, shuffled_batches
from deadpan.models.training.material import Material
from deadpan.models.training.recipes import Schedule


def train_explainer(material: Material, progress: Progress) -> ExMore:
    recipe = material.recipe
    regions = material.regions(recipe.explainer.pictures, progress)
    torch.manual_seed(recipe.seed)
    network = ExMore(recipe.explainer)
    make_trainable(network)
    network.to(material.device)
    if recipe.pretraining_schedule:
        _pretrain(network, material, regions, recipe.pretraining_schedule, progress)
    schedule = recipe.explainer_schedule
    epochs = [material.explanation_pairs(epoch) for epoch in range(schedule.epochs)]
    state_file = material.work / "explainer.safetensors"

    def quality() -> float:
        return -loss_on(network, material.explanation_validation, regions)

    fit_explainer(network, epochs, regions, schedule, state_file, progress, quality)
    return network


def fit_explainer(
    network: ExMore,
    epochs: Sequence[Sequence[Explained]],
    regions: Mapping[Path, Regions],
    schedule: Schedule,
    state_file: Path,
    progress: Progress,
    quality: Callable[[], float] | None = None,
) -> None:
    batches = [
        shuffled_batches(pairs, schedule.batch_size, partial(_length, network), epoch)
        for epoch, pairs in enumerate(epochs)
    ]
    fit(network, batches, partial(_loss, network, regions), schedule, state_file, progress, quality)


@torch.no_grad()
def loss_on(network: ExMore, pairs: Sequence[Explained], regions: Mapping[Path, Regions]) -> float:
    """Cross-entropy per token."""
    batches = shuffled_batches(pairs, 16, partial(_length, network), 0)
    return torch.stack([_loss(network, regions, batch) for batch in batches]).mean().item()


def _loss(network: ExMore, regions: Mapping[Path, Regions], batch: list[Explained]) -> Tensor:
    texts, meanings = [pair.text for pair in batch], [pair.meaning for pair in batch]
    return network.loss(texts, _shown(batch, regions), meanings)


def _length(network: ExMore, pair: Explained) -> tuple[int, int]:
    caption, meaning = (len(network.tokenizer.encode(t).ids) for t in (pair.text, pair.meaning))
    return caption // 8, meaning


def _pretrain(
    network: ExMore,
    material: Material,
    regions: Mapping[Path, Regions],
    schedule: Schedule,
    progress: Progress,
) -> None:
    """Section 5.3 of the thesis. The classifier is thrown away afterwards."""
    width = network.backbone.config.d_model
    classifier = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))
    network.add_module("classifier", classifier.to(material.device))

    def logits(batch: list[Labelled]) -> Tensor:
        captions = [for_explainer(post.text) for post in batch]
        return classifier(network.pooled(captions, _shown(batch, regions)))[:, 0]

    def loss_of(batch: list[Labelled]) -> Tensor:
        labels = torch.tensor([float(post.sarcastic) for post in batch], device=material.device)
        return F.binary_cross_entropy_with_logits(logits(batch), labels)

    def batches(posts: list[Labelled], seed: int) -> list[list[Labelled]]:
        return shuffled_batches(posts, schedule.batch_size, lambda post: len(post.text), seed)

    @torch.no_grad()
    def f1() -> float:
        checked = batches(material.detection_validation, 0)
        flagged = torch.cat([logits(batch) for batch in checked]).cpu() > 0
        return float(f1_score([post.sarcastic for batch in checked for post in batch], flagged))

    # Many of MORE's test posts are in MMSD's training split.
    tested = material.corpus.more_test_pictures()
    epochs = [
        batches([post for post in material.detection_posts(n) if post.picture not in tested], n)
        for n in range(schedule.epochs)
    ]
    fit(network, epochs, loss_of, schedule, material.work / "pretraining.safetensors", progress, f1)
    del network.classifier


def _shown(
    posts: Sequence[Labelled | Explained], regions: Mapping[Path, Regions]
) -> list[Regions | None]:
    return [regions[post.picture] if post.picture else None for post in posts]
