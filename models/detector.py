"""The detector's network: a text backbone, then AMIF, and what else is read from the same pass."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel

from deadpan.models import backbones
from deadpan.models.amif import Amif, AmifOutput, masked_mean
from deadpan.models.config import JudgeConfig
from deadpan.models.passages import Passage, Reader
from deadpan.models.picture_encoder import RegionBatcher
from deadpan.models.pixels import Regions
from deadpan.models.pretrained import in_similar_batches, load_backbone, pad

_BATCH = 32
_AWFUL = -2.5  # In standard deviations of tone.


class Intent(nn.Module):
    """What the author means: the sentiment, and the words that name the target."""

    def __init__(self, word_width: int, fused_width: int) -> None:
        super().__init__()
        self.sentiment = nn.Linear(word_width + fused_width, 3)
        self.target = nn.Linear(word_width, 2)

    def forward(self, words: Tensor, mask: Tensor, fused: Tensor) -> tuple[Tensor, Tensor]:
        sentiment = self.sentiment(torch.cat([masked_mean(words, mask), fused], dim=1))
        return sentiment, self.target(words).masked_fill(~mask[..., None], -1e4)


class Tone(nn.Module):
    """Marks each region with how pleasant it looks, along an axis from SigLIP's text tower.

    That is one direction in 768, which a few thousand pictures would not teach AMIF to find.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.axis = nn.Linear(width, 1)
        self.mark = nn.Parameter(torch.randn(width))

    def forward(self, regions: Tensor) -> Tensor:
        return self.axis(F.normalize(regions, dim=-1)) * self.mark


class DetectorOutput(NamedTuple):
    amif: AmifOutput
    sentiment: Tensor | None = None
    """Logits for negative, neutral and positive."""
    target: Tensor | None = None
    """For each token, logits that the target starts and ends there. The first stands for none."""


class DetectorNetwork(nn.Module):
    def __init__(self, config: JudgeConfig) -> None:
        super().__init__()
        self.config, self.reader = config, Reader(config)
        folder = backbones.locate(config.backbone)
        self.backbone = load_backbone(AutoModel, folder, add_pooling_layer=False)
        word_width = self.backbone.config.hidden_size
        self.regions = RegionBatcher(config.pictures.width)
        self.amif = Amif(config.amif, word_width, config.pictures.width)
        self.intent = Intent(word_width, 3 * config.amif.width) if config.intent else None
        self.tone = Tone(config.pictures.width) if config.pictures.regions == "quadrants" else None

    def forward(
        self, tokens: Tensor, mask: Tensor, regions: Tensor, region_mask: Tensor
    ) -> DetectorOutput:
        return self.judge(self.words(tokens, mask), mask, regions, region_mask)

    def words(self, tokens: Tensor, mask: Tensor) -> Tensor:
        # Given one axis for each head and query, transformers uses the mask as it is.
        return self.backbone(tokens, attention_mask=mask[:, None, None]).last_hidden_state.float()

    def judge(
        self, words: Tensor, mask: Tensor, regions: Tensor, region_mask: Tensor
    ) -> DetectorOutput:
        output = self.amif(words, mask, self.seen(regions.float()), region_mask)
        if not self.intent:
            return DetectorOutput(output)
        return DetectorOutput(output, *self.intent(words, mask, output.fused))

    def seen(self, regions: Tensor) -> Tensor:
        normal = F.layer_norm(regions, [self.config.pictures.width])
        return normal + self.tone(regions) if self.tone else normal

    def at_worst(self, words: Tensor, mask: Tensor) -> Tensor:
        """The logit beside a picture that is awful and nothing else. Without a tone, no limit."""
        if not self.tone:
            return torch.full_like(words[:, 0, 0], torch.inf)
        awful = (_AWFUL * self.tone.mark).expand(words.shape[0], 1, -1)
        return self.amif(words, mask, awful, mask[:, :1]).logit

    def tokenise(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.deciding_passage(text).tokens for text in texts]

    @torch.no_grad()
    def deciding_passage(self, text: str) -> Passage:
        """The one whose words seem most sarcastic."""
        passages = self.reader(text).passages
        if len(passages) == 1:
            return passages[0]
        logits = self.read([p.tokens for p in passages], [None] * len(passages)).amif.logit
        return passages[int(logits.argmax())]

    def read(
        self, texts: Sequence[list[int]], pictures: Sequence[Regions | None]
    ) -> DetectorOutput:
        rows = [torch.tensor(ids, device=self.backbone.device) for ids in texts]
        return self(*pad(rows, self.backbone.config.pad_token_id), *self.regions(pictures))

    @torch.inference_mode()
    def predict(
        self, texts: Sequence[str], pictures: Sequence[Regions | None]
    ) -> tuple[Tensor, Tensor]:
        """Each post's uncalibrated logit and the features behind it, in the order given."""
        posts = list(zip(self.tokenise(texts), pictures, strict=True))
        logits = torch.empty(len(posts))
        features = torch.empty(len(posts), 3 * self.config.amif.width)
        for batch in in_similar_batches(posts, _BATCH, lambda p: (p[1] is None, len(p[0]))):
            output = self.read([posts[i][0] for i in batch], [posts[i][1] for i in batch]).amif
            logits[batch], features[batch] = output.logit.cpu(), output.fused.cpu()
        return logits, features
