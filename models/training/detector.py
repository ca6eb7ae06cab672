"""Training the detector: which posts, which pictures, then calibration."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from deadpan.models.detector import DetectorNetwork
from deadpan.models.picture_encoder import Regions
from deadpan.models.training.corpus import Corpus, Labelled, keep_pictures, sample
from deadpan.models.training.fit import Progress, add_adapters, fit, shuffled_batches
from deadpan.models.training.picture_pools import PicturePools
from deadpan.models.training.recipes import Recipe, Schedule

PICTURE_SHARE = 0.15
"""The share of each class that carries a picture from each pool."""


@dataclass(frozen=True)
class Example:
    tokens: list[int]
    regions: Regions | None
    sarcastic: bool


def training_posts(corpus: Corpus, recipe: Recipe, pools: PicturePools) -> list[Labelled]:
    def pictured_first(posts: list[Labelled], count: int | None) -> list[Labelled]:
        kept = keep_pictures(sample(posts, None), set(pools.all))
        return sorted(kept, key=lambda post: post.picture is None)[:count]

    # A sarcastic tweet beside its plain reading shows that the topic is not the signal.
    pairs = sample(corpus.sign("train"), recipe.sign_pairs)
    return corpus.without_test_texts(
        pictured_first(corpus.mmsd2("train"), recipe.mmsd2_posts)
        + pictured_first(corpus.mvsa("train"), recipe.other_posts)
        + sample(corpus.everyday("train"), recipe.everyday_posts)
        + sample(corpus.tweeteval("train"), recipe.other_posts)
        + sample(corpus.isarcasm("train"), recipe.other_posts)
        + [Labelled(pair.text, True) for pair in pairs]
        + [Labelled(pair.meaning, False) for pair in pairs]
    )


def balance_pictures(posts: list[Labelled], pools: PicturePools, epoch: int) -> list[Labelled]:
    """Lend pictures to posts that have none, until a picture's source says nothing of the label.

    Left alone, every MMSD picture marks a sarcastic post and every MVSA picture an ordinary one,
    and the picture branch learns to tell the two collections apart instead.
    """
    chance = random.Random(epoch)
    balanced = []
    for label in (False, True):
        members = [post for post in posts if post.sarcastic == label]
        chance.shuffle(members)
        quota = round(PICTURE_SHARE * len(members))
        own_pool, other_pool = pools.sarcastic, pools.ordinary
        if not label:
            own_pool, other_pool = other_pool, own_pool
        members.sort(key=lambda post: post.picture is None)
        for rank, post in enumerate(members):
            picture = None
            if rank < quota:
                picture = post.picture or chance.choice(own_pool)
            elif rank < 2 * quota:
                picture = chance.choice(other_pool)
            balanced.append(replace(post, picture=picture))
    return balanced


def train_detector(
    corpus: Corpus,
    recipe: Recipe,
    pools: PicturePools,
    regions: Mapping[Path, Regions],
    state_file: Path,
    device: torch.device,
    progress: Progress,
) -> DetectorNetwork:
    torch.manual_seed(0)
    network = DetectorNetwork(recipe.detector)
    add_adapters(network.backbone, recipe.detector.lora)
    network.to(device)

    posts, schedule = training_posts(corpus, recipe, pools), recipe.detector_schedule
    texts = [post.text for post in posts]
    tokens = dict(zip(texts, network.tokenise(texts), strict=True))
    epochs = [
        [
            Example(
                tokens[post.text], regions[post.picture] if post.picture else None, post.sarcastic
            )
            for post in balance_pictures(posts, pools, epoch)
        ]
        for epoch in range(schedule.epochs)
    ]
    fit_detector(network, epochs, schedule, state_file, progress)
    return network


def fit_detector(
    network: DetectorNetwork,
    epochs: Sequence[Sequence[Example]],
    schedule: Schedule,
    state_file: Path,
    progress: Progress,
) -> None:
    batches = [
        batch
        for epoch, examples in enumerate(epochs)
        for batch in shuffled_batches(
            examples, schedule.batch_size, lambda e: (e.regions is None, len(e.tokens)), epoch
        )
    ]

    def loss_of(batch: list[Example]) -> Tensor:
        output = network([e.tokens for e in batch], [e.regions for e in batch])
        labels = torch.tensor([float(e.sarcastic) for e in batch], device=output.logit.device)
        return network.amif.loss(output, labels)

    fit(network, batches, loss_of, schedule, state_file, progress)
