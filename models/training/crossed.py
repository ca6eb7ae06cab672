"""Examples whose label only the picture gives: one caption, beside the awful and the lovely."""

import random
from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np
import torch
from torch.nn import functional as F

from deadpan.models.detector import DetectorNetwork, Tone
from deadpan.models.pixels import Regions
from deadpan.models.training.corpus import invented
from deadpan.models.training.detector import Example

AWFUL, PLAIN_OR_LOVELY, ANY = (-3.0, -1.0), (-0.6, 2.5), (-3.0, 2.5)
"""Ranges of tone, in standard deviations of the training pictures."""


class Gallery:
    """Real pictures' tokens, moved along the axis to any tone, so that nothing else tells it."""

    def __init__(self, pictures: Sequence[Regions], tone: Tone | None) -> None:
        self._pictures, self._tone = pictures, tone

    @torch.no_grad()
    def draw(self, tones: tuple[float, float], chance: random.Random) -> Regions:
        picture = chance.choice(self._pictures)
        if not self._tone:
            return picture
        regions, axis = torch.tensor(picture).float(), self._tone.axis.weight[0].cpu()
        own = F.normalize(regions[0], dim=0) @ axis + self._tone.axis.bias.item()
        step = regions.norm(dim=1, keepdim=True) * axis / axis.square().sum()
        return (regions + (chance.uniform(*tones) - own) * step).numpy().astype(np.float16)


def crossed_examples(
    network: DetectorNetwork, gallery: Gallery, count: int, chance: random.Random
) -> list[Example]:
    def shown(text: str, tones: tuple[float, float] | None, sentiment: str | None) -> Example:
        if chance.random() < 0.2:
            text = text.lower()
        if text[-1].isalpha():
            text += chance.choice(["", "", "", ".", "!"])
        picture = gallery.draw(tones, chance) if tones else None
        return Example(
            network.tokenise([text])[0], picture, float(tones == AWFUL), sentiment=sentiment
        )

    def examples() -> Iterator[Example]:
        captions, earnest = invented("captions.txt"), invented("earnest.txt")
        for line in cycle(chance.sample(captions, len(captions))):
            praise, complaint = line.split(" | ")
            yield shown(praise, AWFUL, "negative")
            yield shown(praise, PLAIN_OR_LOVELY if chance.random() < 0.9 else None, "positive")
            if chance.random() < 0.65:
                yield shown(complaint, ANY, "negative")
            else:
                yield shown(chance.choice(earnest), ANY, None)

    return list(islice(examples(), count)) if network.tone else []
