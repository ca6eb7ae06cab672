"""The detector's network: a text backbone, then AMIF."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel

from deadpan.models import backbones
from deadpan.models.amif import Amif, AmifOutput
from deadpan.models.config import DetectorConfig
from deadpan.models.picture_encoder import RegionBatcher
from deadpan.models.pixels import Regions
from deadpan.models.pretrained import in_similar_batches, load_backbone, pad
from deadpan.models.text import for_detector

_BATCH = 32


class DetectorNetwork(nn.Module):
    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.config = config
        self.tokenizer = backbones.load_tokenizer(config.backbone, config.max_tokens)
        folder = backbones.locate(config.backbone)
        self.backbone = load_backbone(AutoModel, folder, add_pooling_layer=False)
        self.regions = RegionBatcher(config.pictures.width)
        self.amif = Amif(config.amif, self.backbone.config.hidden_size, config.pictures.width)

    def forward(
        self, tokens: Tensor, mask: Tensor, regions: Tensor, region_mask: Tensor
    ) -> AmifOutput:
        # Given one axis for each head and query, transformers uses the mask as it is.
        words = self.backbone(tokens, attention_mask=mask[:, None, None]).last_hidden_state
        regions = F.layer_norm(regions.float(), [self.config.pictures.width])
        return self.amif(words.float(), mask, regions, region_mask)

    def tokenise(self, texts: Sequence[str]) -> list[list[int]]:
        return [text.ids for text in self.tokenizer.encode_batch([*map(for_detector, texts)])]

    def read(self, texts: Sequence[list[int]], pictures: Sequence[Regions | None]) -> AmifOutput:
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
            output = self.read([posts[i][0] for i in batch], [posts[i][1] for i in batch])
            logits[batch], features[batch] = output.logit.cpu(), output.fused.cpu()
        return logits, features
