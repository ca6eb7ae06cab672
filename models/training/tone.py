"""The direction from awful to lovely among SigLIP's picture tokens, found by its text tower."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional as F

from deadpan.models import backbones
from deadpan.models.config import PictureConfig
from deadpan.models.detector import Tone
from deadpan.models.pixels import Regions
from deadpan.models.pretrained import load_backbone

_OPPOSITES = {
    "something lovely": "something awful",
    "something beautiful and pleasant": "something ugly and unpleasant",
    "something clean and tidy": "a dirty mess",
    "something new, in perfect condition": "something broken and damaged",
    "a great success": "a disaster",
    "a sunny day with a blue sky": "miserable grey weather, heavy rain and a storm",
    "a warm summer day": "a freezing blizzard, with everything buried in snow",
    "a delicious, generous meal": "a disgusting, burnt, meagre meal",
    "an empty open road": "a traffic jam",
    "a calm, spacious place": "an overcrowded place with a long queue",
    "a luxurious room": "a filthy, run down room",
    "a stunning view": "a dreary view of a wall and rubbish bins",
    "a shiny car": "a crashed, wrecked car",
    "a neatly wrapped parcel": "a crushed and torn parcel",
    "a clean beach and clear water": "litter, pollution and a flood",
    "a flourishing garden": "dead, withered plants",
}
_PRINT = (
    "a screenshot of text",
    "a screenshot of a tweet",
    "a screenshot of an app",
    "a page of text",
)
_PHOTOGRAPHS = ("a photo", "a photograph of a scene")
_TINY = 1e-6
_TEXT_TOKENS = 64  # SigLIP reads the last of exactly this many.


@torch.no_grad()
def aim(tone: Tone, config: PictureConfig, regions: Mapping[Path, Regions]) -> None:
    """Set `tone` to read that direction, in standard deviations of these pictures."""
    wholes = torch.from_numpy(np.stack([tokens[0] for tokens in regions.values()])).float()
    wholes, (axis, printed) = F.normalize(wholes, dim=-1), _directions(config)
    # SigLIP finds every screenshot somewhat awful, so what print explains is taken out.
    together = torch.cov(torch.stack([wholes @ axis, wholes @ printed]))
    axis = axis - together[0, 1] / together[1, 1].clamp_min(_TINY) * printed
    along = wholes @ axis
    spread = along.std().clamp_min(_TINY)
    tone.axis.weight.copy_(axis / spread)
    tone.axis.bias.fill_(-along.mean() / spread)


def _directions(config: PictureConfig) -> tuple[Tensor, Tensor]:
    """From awful to lovely, and from photographs to print."""
    from transformers import SiglipTextModel

    folder = backbones.locate(config.backbone)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id("</s>"), length=_TEXT_TOKENS)
    tower = load_backbone(SiglipTextModel, folder)

    def centre(descriptions: Iterable[str]) -> Tensor:
        texts = tokenizer.encode_batch([text.replace(",", "") for text in descriptions])
        meanings = tower(torch.tensor([text.ids for text in texts])).pooler_output
        return F.normalize(meanings, dim=-1).mean(0)

    lovely, awful = (
        centre(f"a photo of {subject}" for subject in side)
        for side in (_OPPOSITES.keys(), _OPPOSITES.values())
    )
    return lovely - awful, centre(_PRINT) - centre(_PHOTOGRAPHS)
