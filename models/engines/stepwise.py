"""ExMore cut in two for decoding: what is computed once for a post, and once for each token."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from deadpan.models.decoding import CANDIDATES
from deadpan.models.exmore import ExMore, attend


class Memory(nn.Module):
    def __init__(self, network: ExMore) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, tokens: Tensor, mask: Tensor, regions: Tensor, region_mask: Tensor
    ) -> tuple[Tensor, ...]:
        """The keys and the values that each decoder layer reads of a post."""
        memory = self.network(tokens, mask, regions, region_mask)
        readers = [layer.encoder_attn for layer in self.network.backbone.model.decoder.layers]
        return tuple(part(memory) for reader in readers for part in (reader.k_proj, reader.v_proj))


class DecoderStep(nn.Module):
    """BART's decoder for one token. A post's beams share its memory, as queries of one row."""

    def __init__(self, network: ExMore) -> None:
        super().__init__()
        self.decoder, self.head = network.backbone.model.decoder, network.backbone.lm_head
        self.register_buffer("bias", network.backbone.final_logits_bias[0])
        self.heads = network.backbone.config.decoder_attention_heads
        self.candidates = min(CANDIDATES, network.backbone.config.vocab_size)

    def forward(
        self, tokens: Tensor, parents: Tensor, position: Tensor, mask: Tensor, *caches: Tensor
    ) -> tuple[Tensor, ...]:
        """`caches` is the memory, then the past. Gives the candidates, then the new past."""
        decoder, half = self.decoder, len(caches) // 2
        memory, past, rows = iter(caches[:half]), iter(caches[half:]), parents.flatten()
        places = decoder.embed_positions
        x = decoder.embed_tokens(tokens) + F.embedding(position + places.offset, places.weight)
        x, present = decoder.layernorm_embedding(x), []
        for layer in decoder.layers:
            own, alone = layer.self_attn, x.flatten(0, 1)[:, None]
            for project in (own.k_proj, own.v_proj):
                present.append(torch.cat([next(past).index_select(0, rows), project(alone)], 1))
            seen = attend(own.q_proj(alone), present[-2], present[-1], None, self.heads)
            x = layer.self_attn_layer_norm(x + own.out_proj(seen[:, 0]).view_as(x))
            reader = layer.encoder_attn
            read = attend(reader.q_proj(x), next(memory), next(memory), mask, self.heads)
            x = layer.encoder_attn_layer_norm(x + reader.out_proj(read))
            x = layer.final_layer_norm(x + layer.fc2(layer.activation_fn(layer.fc1(x))))
        logits = (self.head(x) + self.bias).float()
        chances, offered = logits.log_softmax(-1).topk(self.candidates)
        return chances, offered, *present
