"""The detector: a text backbone and AMIF, with the calibration that makes logits scores."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import AutoModel

from deadpan.models.amif import Amif, AmifOutput
from deadpan.models.config import DetectorConfig
from deadpan.models.picture_encoder import REGION_WIDTH, RegionBatcher, Regions
from deadpan.models.pretrained import in_similar_batches, load_backbone, load_tokenizer, pad
from deadpan.models.text import for_detector

_BATCH = 32


class DetectorNetwork(nn.Module):
    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.config = config
        self.tokenizer = load_tokenizer(config.backbone, config.max_tokens)
        self.backbone = load_backbone(AutoModel, config.backbone, add_pooling_layer=False)
        self.regions = RegionBatcher()
        self.amif = Amif(config.amif, self.backbone.config.hidden_size, REGION_WIDTH)

    def tokenise(self, texts: Sequence[str]) -> list[list[int]]:
        return [text.ids for text in self.tokenizer.encode_batch([*map(for_detector, texts)])]

    def forward(self, texts: Sequence[list[int]], pictures: Sequence[Regions | None]) -> AmifOutput:
        rows = [torch.tensor(ids, device=self.backbone.device) for ids in texts]
        tokens, mask = pad(rows, self.backbone.config.pad_token_id)
        words = self.backbone(tokens, attention_mask=mask).last_hidden_state
        return self.amif(words, mask, *self.regions(pictures))

    @torch.inference_mode()
    def predict(
        self, texts: Sequence[str], pictures: Sequence[Regions | None]
    ) -> tuple[Tensor, Tensor]:
        """Each post's uncalibrated logit and its ω, in the order given."""
        posts = list(zip(self.tokenise(texts), pictures, strict=True))
        logits, weights = torch.empty(len(posts)), torch.empty(len(posts), 3)
        for batch in in_similar_batches(posts, _BATCH, lambda p: (p[1] is None, len(p[0]))):
            output = self([posts[i][0] for i in batch], [posts[i][1] for i in batch])
            logits[batch], weights[batch] = output.logit.cpu(), output.weights.cpu()
        return logits, weights
