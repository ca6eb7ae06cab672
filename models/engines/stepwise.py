"""ExMore cut in two for decoding: what is computed once for a post, and once for each token."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from deadpan.models.decoding import CANDIDATES
from deadpan.models.exmore import ExMore
from deadpan.models.leash import plain_tokens

_NEVER = -1e4


class Memory(nn.Module):
    def __init__(self, network: ExMore) -> None:
        super().__init__()
        self.network, self.heads = network, network.backbone.config.decoder_attention_heads

    def forward(
        self, tokens: Tensor, mask: Tensor, regions: Tensor, region_mask: Tensor
    ) -> tuple[Tensor, ...]:
        """The keys and the values that each decoder layer reads of a post."""
        memory = self.network(tokens, mask, regions, region_mask)
        readers = [layer.encoder_attn for layer in self.network.backbone.model.decoder.layers]
        parts = (part(memory) for reader in readers for part in (reader.k_proj, reader.v_proj))
        return tuple(_by_head(part, self.heads).contiguous() for part in parts)


class DecoderStep(nn.Module):
    """BART's decoder for one token, whose output layer has only the words that a post permits.

    Each beam is a row. Beams share their post's memory and words, so to read those they are laid
    out as posts × beams: `grid` names the row in each seat, and `seats` the seat of each row.
    """

    plain: Tensor
    plain_weights: Tensor
    bias: Tensor

    def __init__(self, network: ExMore) -> None:
        super().__init__()
        bart = network.backbone
        self.decoder, self.heads = bart.model.decoder, bart.config.decoder_attention_heads
        self.output = nn.Embedding.from_pretrained(bart.lm_head.weight)
        plain = sorted({*plain_tokens(network.tokenizer), bart.config.eos_token_id})
        self.register_buffer("plain", torch.tensor(plain, device=bart.device))
        self.register_buffer("plain_weights", self.output(self.plain))
        self.register_buffer("bias", bart.final_logits_bias[0].clone())
        self.bias[bart.config.pad_token_id] = _NEVER
        self.width, self.candidates = bart.config.d_model, min(CANDIDATES, len(plain))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Gives the candidates, and then the new past."""
        tokens, parents, position, grid, seats, words, mask, *caches = inputs
        decoder, half = self.decoder, len(caches) // 2
        memory, past = iter(caches[:half]), iter(caches[half:])
        places = decoder.embed_positions
        x = decoder.embed_tokens(tokens) + F.embedding(position + places.offset, places.weight)
        x, present = decoder.layernorm_embedding(x), []
        padding = (~mask[:, None, None]).to(x.dtype) * _NEVER
        for layer in decoder.layers:
            own, reader = layer.self_attn, layer.encoder_attn
            for project in (own.k_proj, own.v_proj):
                newest = _by_head(project(x)[:, None], self.heads)
                present.append(torch.cat([next(past)[parents], newest], 2))
            seen = self._attend(own.q_proj(x)[:, None], present[-2], present[-1])
            x = layer.self_attn_layer_norm(x + own.out_proj(seen))
            read = self._attend(reader.q_proj(x)[grid], next(memory), next(memory), padding)
            x = layer.encoder_attn_layer_norm(x + reader.out_proj(read[seats]))
            x = layer.final_layer_norm(x + layer.fc2(layer.activation_fn(layer.fc1(x))))
        return *self._likeliest(x, grid, seats, words), *present

    def _attend(
        self, query: Tensor, key: Tensor, value: Tensor, padding: Tensor | None = None
    ) -> Tensor:
        """Spelt out, since torch's own exports as a copy of every key, at every step."""
        scaled = query * (self.width // self.heads) ** -0.5
        scores = _by_head(scaled, self.heads) @ key.transpose(2, 3)
        weights = (scores if padding is None else scores + padding).softmax(-1)
        return (weights @ value).transpose(1, 2).reshape(-1, self.width)

    def _likeliest(
        self, x: Tensor, grid: Tensor, seats: Tensor, words: Tensor
    ) -> tuple[Tensor, Tensor]:
        plain = F.linear(x, self.plain_weights, self.bias[self.plain])
        own = x[grid] @ self.output(words).transpose(1, 2) + self.bias[words][:, None]
        logits = torch.cat([plain, own.flatten(0, 1)[seats]], 1)
        ids = torch.cat([self.plain.expand(x.shape[0], -1), words[seats // grid.shape[1]]], 1)
        chances, places = logits.float().log_softmax(-1).topk(self.candidates)
        return chances, ids.gather(1, places)


def _by_head(x: Tensor, heads: int) -> Tensor:
    """From batch × tokens × width, to batch × heads × tokens × their share of it."""
    return x.reshape(x.shape[0], x.shape[1], heads, -1).transpose(1, 2)
