"""ExMore: BART, whose decoder also reads a cross-modal encoding of caption and picture.

Section numbers are the thesis's. A mask is true where there is content.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import BartForConditionalGeneration, GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

from deadpan.models.config import ExplainerConfig
from deadpan.models.picture_encoder import REGION_WIDTH, RegionBatcher, Regions
from deadpan.models.pretrained import load_backbone, load_tokenizer, pad

_IGNORED = -100


class CrossModalEncoder(nn.Module):
    """Words query the picture's regions (4.4), then a feed-forward layer (4.5)."""

    def __init__(self, width: int, heads: int, feed_forward: int, dropout: float) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(
            width, heads, kdim=REGION_WIDTH, vdim=REGION_WIDTH, batch_first=True
        )
        self.feed_forward = nn.Sequential(
            nn.Linear(width, feed_forward), nn.ReLU(), nn.Linear(feed_forward, width)
        )
        self.attention_norm, self.output_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)
        # Untrained tokens at full volume would drown those that the decoder already understands.
        nn.init.constant_(self.output_norm.weight, 0.1)

    def forward(self, caption: Tensor, regions: Tensor, region_mask: Tensor) -> Tensor:
        attended, _ = self.attention(
            caption, regions, regions, key_padding_mask=~region_mask, need_weights=False
        )
        x = self.attention_norm(caption + self.dropout(attended))
        return self.output_norm(x + self.dropout(self.feed_forward(x)))


class ExMore(nn.Module):
    def __init__(self, config: ExplainerConfig) -> None:
        super().__init__()
        self.config = config
        self.tokenizer = load_tokenizer(config.backbone, config.max_tokens)
        self.backbone = load_backbone(BartForConditionalGeneration, config.backbone)
        self.regions = RegionBatcher()
        self.cross_modal = CrossModalEncoder(
            self.backbone.config.d_model, config.heads, config.feed_forward, config.dropout
        )
        special = self.backbone.config
        # Replaces the backbone's own settings, which are for summarising.
        self.backbone.generation_config = GenerationConfig(
            num_beams=config.beams,
            max_new_tokens=config.max_new_tokens,
            min_new_tokens=3,
            no_repeat_ngram_size=4,
            decoder_start_token_id=special.decoder_start_token_id,
            forced_bos_token_id=special.bos_token_id,
            eos_token_id=special.eos_token_id,
            pad_token_id=special.pad_token_id,
        )

    def encode(
        self, captions: Sequence[str], pictures: Sequence[Regions | None]
    ) -> tuple[Tensor, Tensor]:
        """The caption's encoding followed by the cross-modal one (4.6), and their mask."""
        tokens, mask = self._tokenise(captions, self.backbone.config.pad_token_id)
        caption = self.backbone.model.encoder(tokens, attention_mask=mask).last_hidden_state
        cross = self.cross_modal(caption, *self.regions(pictures))
        return torch.cat([caption, cross], dim=1), torch.cat([mask, mask], dim=1)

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

    def generate(self, captions: Sequence[str], pictures: Sequence[Regions | None]) -> list[str]:
        memory, mask = self.encode(captions, pictures)
        tokens = self.backbone.generate(
            encoder_outputs=BaseModelOutput(last_hidden_state=memory), attention_mask=mask
        )
        return self.tokenizer.decode_batch(tokens.tolist(), skip_special_tokens=True)

    def _tokenise(self, texts: Sequence[str], padding: int) -> tuple[Tensor, Tensor]:
        encoded = self.tokenizer.encode_batch(list(texts))
        device = self.backbone.device
        return pad([torch.tensor(text.ids, device=device) for text in encoded], padding)
