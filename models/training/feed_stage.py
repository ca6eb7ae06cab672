"""Taking models that know the research sets on to real feeds."""

from pathlib import Path

import torch

from deadpan.models.adapters import load_earlier
from deadpan.models.config import PictureConfig
from deadpan.models.detector import DetectorNetwork
from deadpan.models.exmore import ExMore
from deadpan.models.progress import Progress
from deadpan.models.training import tone
from deadpan.models.training.crossed import Gallery
from deadpan.models.training.detector import fit_detector
from deadpan.models.training.explainer import fit_explainer
from deadpan.models.training.feed_mixture import FeedMixture
from deadpan.models.training.feeds import Feeds
from deadpan.models.training.fit import make_trainable
from deadpan.models.training.material import Material
from deadpan.models.training.meaning_mixture import MeaningMixture
from deadpan.models.training.picture_cache import CachedRegions, encode_pictures
from deadpan.models.training.picture_pools import PicturePools
from deadpan.models.training.recipes import FeedStage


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
        material = self._material
        network = ExMore(self._stage.taken_on(material.recipe.explainer))
        make_trainable(network)
        load_earlier(network, start)
        network.to(material.device)
        regions = self._regions(network.config.pictures)
        mixture = MeaningMixture(material.corpus, sorted(regions))
        for number, round_ in enumerate(self._stage.explainer_rounds, 1):
            epochs = [mixture.draw(round_, 100 * number + n) for n in range(round_.schedule.epochs)]
            state_file = material.work / f"explainer-round-{number}.safetensors"
            fit_explainer(network, epochs, regions, round_.schedule, state_file, self._progress)
        return network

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
