"""Taking models that know the research sets on to real feeds."""

import random
from dataclasses import replace
from pathlib import Path

import torch

from deadpan.models.adapters import load_earlier
from deadpan.models.config import PictureConfig
from deadpan.models.detector import DetectorNetwork
from deadpan.models.exmore import ExMore
from deadpan.models.progress import Progress
from deadpan.models.text import for_explainer, tidy
from deadpan.models.training import tone
from deadpan.models.training.corpus import Explained, keep_pictures, sample
from deadpan.models.training.crossed import Gallery
from deadpan.models.training.detector import fit_detector
from deadpan.models.training.explainer import fit_explainer
from deadpan.models.training.feed_mixture import FeedMixture
from deadpan.models.training.feeds import Feeds
from deadpan.models.training.fit import make_trainable
from deadpan.models.training.live_pairs import as_live
from deadpan.models.training.material import Material
from deadpan.models.training.picture_cache import CachedRegions, encode_pictures
from deadpan.models.training.picture_pools import PicturePools
from deadpan.models.training.recipes import FeedStage

_LENT_PICTURES = 0.1
"""The feeds have no pictures, and a picture must not come to mean the style of MORE."""


class FeedTraining:
    def __init__(self, material: Material, stage: FeedStage, progress: Progress) -> None:
        self._material, self._stage, self._progress = material, stage, progress
        self._feeds = Feeds(material.corpus)

    def detector(self, start: Path) -> DetectorNetwork:
        """`start` is the weights that the research sets gave."""
        material, stage = self._material, self._stage
        config = self._stage.taken_on(material.recipe.detector)
        torch.manual_seed(material.recipe.seed)
        network = DetectorNetwork(config.model_copy(update={"intent": self._feeds.present}))
        make_trainable(network)
        load_earlier(network, start)
        regions = self._regions(config.pictures)
        if network.tone:
            tone.aim(network.tone, config.pictures, regions)
        network.to(material.device)

        gallery = Gallery([*regions.values()], network.tone)
        mixture = FeedMixture(network, material.corpus, gallery, material.recipe.seed)
        for number, round_ in enumerate(stage.rounds, 1):
            epochs = [mixture.draw(round_)] * round_.schedule.epochs
            state_file = material.work / f"detector-round-{number}.safetensors"
            fit_detector(network, epochs, {}, round_.schedule, state_file, self._progress)
        return network

    def explainer(self, start: Path) -> ExMore:
        material, schedule = self._material, self._stage.explainer_schedule
        network = ExMore(self._stage.taken_on(material.recipe.explainer))
        make_trainable(network)
        load_earlier(network, start)
        network.to(material.device)
        regions = self._regions(network.config.pictures)
        epochs = [self._pairs(epoch, sorted(regions)) for epoch in range(schedule.epochs)]
        state_file = material.work / "explainer-feeds.safetensors"
        fit_explainer(network, epochs, regions, schedule, state_file, self._progress)
        return network

    def _pairs(self, epoch: int, pictures: list[Path]) -> list[Explained]:
        corpus, chance = self._material.corpus, random.Random(epoch)

        def lent() -> Path | None:
            return chance.choice(pictures) if chance.random() < _LENT_PICTURES else None

        real = [
            Explained(for_explainer(post.text, normaliser=2), tidy(post.meaning), lent())
            for post in sample(self._feeds.posts("train"), None)
            if post.sarcasm == "sure" and post.meaning
        ]
        more = corpus.without_test_texts(keep_pictures(corpus.more("train"), set(pictures)))
        more = sorted(sample(more, None), key=lambda pair: pair.picture is None)
        research = [as_live(pair, chance) for pair in more[: self._stage.more_pairs]]
        return real[: self._stage.meanings] + [
            replace(pair, meaning=pair.meaning[0].upper() + pair.meaning[1:]) for pair in research
        ]

    def _regions(self, config: PictureConfig) -> CachedRegions:
        material = self._material
        count = f"amounts.pictures_per_class={self._stage.pictures_per_class}"
        pools = PicturePools.choose(material.corpus, material.recipe.changed([count]))
        return encode_pictures(
            pools.sarcastic + pools.ordinary,
            config,
            material.work / "pictures",
            material.device,
            self._progress,
        )
