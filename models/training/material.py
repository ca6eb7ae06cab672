"""What a recipe trains on: its posts for each epoch, and their pictures' tokens."""

import random
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from deadpan.models.config import PictureConfig
from deadpan.models.progress import Progress
from deadpan.models.training.corpus import (
    Corpus,
    Explained,
    Labelled,
    invented_pairs,
    keep_pictures,
    sample,
)
from deadpan.models.training.live_pairs import as_live
from deadpan.models.training.mixture import balance_picture_words, balance_pictures, mixed_posts
from deadpan.models.training.picture_cache import CachedRegions, encode_pictures
from deadpan.models.training.picture_pools import PicturePools
from deadpan.models.training.recipes import Recipe

_SIGN_PAIRS_PER_EPOCH = 400
"""SIGN's readings are terse and often wrong, so MORE's must outnumber them."""


@dataclass
class Material:
    corpus: Corpus
    recipe: Recipe
    work: Path
    device: torch.device

    @property
    def published(self) -> bool:
        return self.recipe.data == "published"

    def detection_posts(self, epoch: int) -> list[Labelled]:
        if self.published:
            return self._mmsd
        seed = 1000 * self.recipe.seed + epoch
        mixed = mixed_posts(self.corpus, self.recipe.amounts, self._pools, epoch)
        return balance_picture_words(balance_pictures(mixed, self._pools, seed), seed)

    @cached_property
    def detection_validation(self) -> list[Labelled]:
        count = self.recipe.amounts.validation_posts
        if self.published:
            return sample(self.corpus.mmsd("valid"), count)
        return keep_pictures(sample(self.corpus.mmsd2("valid"), count), ())

    def explanation_pairs(self, epoch: int) -> list[Explained]:
        chance, pairs = random.Random(1000 * self.recipe.seed + epoch), self._more
        if not self.published:
            amounts = self.recipe.amounts
            sign = sample(self.corpus.sign("train"), amounts.sign_pairs)
            pairs = self.corpus.without_test_texts(
                keep_pictures(pairs, set(self._pools.all))
                + chance.sample(sign, min(len(sign), _SIGN_PAIRS_PER_EPOCH))
                + sample(invented_pairs(), amounts.other_posts)
            )
        return [as_live(pair, chance) for pair in pairs]

    @cached_property
    def explanation_validation(self) -> list[Explained]:
        pairs = self.corpus.more("val", published=self.published)
        chosen, chance = sample(pairs, self.recipe.amounts.validation_posts), random.Random(0)
        return [
            as_live(p, chance) for p in (chosen if self.published else keep_pictures(chosen, ()))
        ]

    def regions(self, config: PictureConfig, progress: Progress) -> CachedRegions:
        if self.published:
            posts = [*self._mmsd, *self.detection_validation]
            paths = [post.picture for post in posts if post.picture]
            paths += [p.picture for p in self._more + self.explanation_validation if p.picture]
        else:
            paths = self._pools.all
        return encode_pictures(paths, config, self.work / "pictures", self.device, progress)

    @cached_property
    def _pools(self) -> PicturePools:
        return PicturePools.choose(self.corpus, self.recipe)

    @cached_property
    def _mmsd(self) -> list[Labelled]:
        return sample(self.corpus.mmsd("train"), self.recipe.amounts.mmsd_posts)

    @cached_property
    def _more(self) -> list[Explained]:
        pairs = self.corpus.more("train", published=self.published)
        return sample(pairs, self.recipe.amounts.more_pairs)
