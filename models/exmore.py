"""ExMore: BART, whose decoder also reads a cross-modal encoding of caption and picture.

Section numbers are the thesis's. A mask is true where there is content.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import BartForConditionalGeneration

from deadpan.models import backbones
from deadpan.models.amif import masked_mean
from deadpan.models.config import ExplainerConfig
from deadpan.models.picture_encoder import RegionBatcher
from deadpan.models.pixels import Regions
from deadpan.models.pretrained import load_backbone, pad

_IGNORED = -100


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, heads: int) -> Tensor:
    """Multi-head attention over batch × tokens × width."""
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (query, key, value))
    seen = None if mask is None else mask[:, None, None]
    return F.scaled_dot_product_attention(q, k, v, attn_mask=seen).transpose(1, 2).flatten(2)


class CrossModalEncoder(nn.Module):
    """Words query the picture's regions (4.4), then a feed-forward layer (4.5)."""

    def __init__(self, width: int, config: ExplainerConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query, self.output = nn.Linear(width, width), nn.Linear(width, width)
        self.key, self.value = (nn.Linear(config.pictures.width, width) for _ in range(2))
        self.feed_forward = nn.Sequential(
            nn.Linear(width, config.feed_forward), nn.ReLU(), nn.Linear(config.feed_forward, width)
        )
        self.attention_norm, self.output_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(config.dropout)
        # Untrained tokens at full volume would drown those that the decoder already understands.
        nn.init.constant_(self.output_norm.weight, 0.1)

    def forward(self, caption: Tensor, regions: Tensor, region_mask: Tensor) -> Tensor:
        attended = attend(
            self.query(caption), self.key(regions), self.value(regions), region_mask, self.heads
        )
        x = self.attention_norm(caption + self.dropout(self.output(attended)))
        return self.output_norm(x + self.dropout(self.feed_forward(x)))


class ExMore(nn.Module):
    def __init__(self, config: ExplainerConfig) -> None:
        super().__init__()
        self.config = config
        self.tokenizer = backbones.load_tokenizer(config.backbone, config.max_tokens)
        folder = backbones.locate(config.backbone)
        self.backbone = load_backbone(BartForConditionalGeneration, folder)
        if config.tuned:  # The output layer may then learn, and leave the embeddings alone.
            head = self.backbone.lm_head
            head.weight = nn.Parameter(head.weight.clone(), requires_grad=False)
        self.regions = RegionBatcher(config.pictures.width)
        self.cross_modal = CrossModalEncoder(self.backbone.config.d_model, config)

    def forward(self, tokens: Tensor, mask: Tensor, regions: Tensor, region_mask: Tensor) -> Tensor:
        """The caption's encoding, followed by the cross-modal one (4.6)."""
        encoder = self.backbone.model.encoder
        caption = encoder(tokens, attention_mask=mask[:, None, None]).last_hidden_state
        regions = F.layer_norm(regions.to(caption.dtype), [self.config.pictures.width])
        return torch.cat([caption, self.cross_modal(caption, regions, region_mask)], dim=1)

    def encode(
        self, captions: Sequence[str], pictures: Sequence[Regions | None]
    ) -> tuple[Tensor, Tensor]:
        tokens, mask = self._tokenise(captions, self.backbone.config.pad_token_id)
        return self(tokens, mask, *self.regions(pictures)), torch.cat([mask, mask], dim=1)

    def pooled(self, captions: Sequence[str], pictures: Sequence[Regions | None]) -> Tensor:
        """What the classifier of the detection pre-training reads (5.3)."""
        return masked_mean(*self.encode(captions, pictures))

    def loss(
        self, captions: Sequence[str], pictures: Sequence[Regions | None], meanings: Sequence[str]
    ) -> Tensor:
        memory, memory_mask = self.encode(captions, pictures)
        targets, target_mask = self._tokenise(meanings, _IGNORED)
        states = self.backbone.model.decoder(
            self.backbone.prepare_decoder_input_ids_from_labels(targets),
            encoder_hidden_states=memory,
            encoder_attention_mask=memory_mask,
            use_cache=False,
        ).last_hidden_state
        # The output layer is the costliest of all, so padding does not go through it.
        logits = self.backbone.lm_head(states[target_mask]) + self.backbone.final_logits_bias
        return F.cross_entropy(logits, targets[target_mask])

    def _tokenise(self, texts: Sequence[str], padding: int) -> tuple[Tensor, Tensor]:
        encoded = self.tokenizer.encode_batch(list(texts))
        device = self.backbone.device
        return pad([torch.tensor(text.ids, device=device) for text in encoded], padding)
