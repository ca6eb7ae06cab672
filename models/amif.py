"""AMIF: the Ambiguity-aware Multi-level Incongruity Fusion network.

Numbers in brackets are the paper's equations. A mask is true where there is content, and
padding takes part in nothing, so a post's logit does not depend on its batch.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence
from torch.nn import functional as F

from deadpan.models.config import AmifConfig


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis of batch × queries × keys, where `mask` is batch × keys."""
    return scores.masked_fill(~mask[:, None], -torch.inf).softmax(-1)


class UnimodalGating(nn.Module):
    """UGIE: self-attention whose queries and keys are gated by their own fusion [1–6]."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        head = width // heads
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.fuse_query, self.fuse_key, self.gate_query, self.gate_key = (
            nn.Linear(head, head, bias=False) for _ in range(4)
        )
        self.mlp = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        fused = self.fuse_query(q) * self.fuse_key(k)  # [2]
        q = q * self.gate_query(fused).sigmoid()  # [3]
        k = k * self.gate_key(fused).sigmoid()
        heads = F.scaled_dot_product_attention(q, k, v, attn_mask=mask[:, None, None])  # [4]
        cues = heads.transpose(1, 2).flatten(2) + x  # [5]
        return cues + self.mlp(cues)  # [6]


class VectorIncongruity(nn.Module):
    """How two vectors differ, as a unit vector rather than one number [7]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, width, bias=False)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return F.normalize(self.project((a - b).square()), dim=-1)


class GlobalFeature(nn.Module):
    """One vector for a whole text or picture: attention over it, with its mean as the query."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        query = self.query(masked_mean(x, mask))[:, None]
        return F.scaled_dot_product_attention(query, x, x, attn_mask=mask[:, None])[:, 0]


class ReasoningStep(nn.Module):
    """One round of messages on the fully connected incongruity graph [14, 15]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.incoming, self.outgoing, self.update = (
            nn.Linear(width, width, bias=False) for _ in range(3)
        )
        # There is no residual path, so the default scale would fade the nodes at every step.
        nn.init.kaiming_normal_(self.update.weight, nonlinearity="relu")

    def forward(self, nodes: Tensor, mask: Tensor) -> Tensor:
        edges = masked_softmax(self.incoming(nodes) @ self.outgoing(nodes).transpose(1, 2), mask)
        return self.update(edges @ nodes).relu()


class CrossModalReasoning(nn.Module):
    """CIGR: word-to-region and global incongruities, reasoned over as a graph [8–15]."""

    def __init__(self, config: AmifConfig) -> None:
        super().__init__()
        self.beta, self.margin = config.inverse_temperature, config.contrastive_margin
        self.local, self.overall = VectorIncongruity(config.width), VectorIncongruity(config.width)
        self.whole_text = GlobalFeature(config.width)
        self.whole_picture = GlobalFeature(config.width)
        self.steps = nn.ModuleList(
            ReasoningStep(config.width) for _ in range(config.reasoning_steps)
        )

    def forward(
        self, words: Tensor, word_mask: Tensor, regions: Tensor, region_mask: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The cross-modal incongruity, each post's IFCL loss, and each word's attention."""
        # [8] prints a scaled dot product, but β = 100 and the 1 - c of [10] need cosines.
        cosines = F.normalize(words, dim=-1) @ F.normalize(regions, dim=-1).transpose(1, 2)
        attention = masked_softmax(self.beta * cosines, region_mask)
        attended = attention @ regions  # [9]
        reverse = masked_softmax(self.beta * (1 - cosines), region_mask) @ regions  # [10]
        gap = F.cosine_similarity(words, reverse, -1) - F.cosine_similarity(words, attended, -1)
        contrastive = masked_mean((gap + self.margin).relu()[..., None], word_mask)[:, 0]  # [11]

        overall = self.overall(  # [13]
            self.whole_text(words, word_mask), self.whole_picture(regions, region_mask)
        )
        nodes = torch.cat([overall[:, None], self.local(words, attended)], dim=1)  # [12]
        node_mask = F.pad(word_mask, (1, 0), value=True)
        for step in self.steps:
            nodes = step(nodes, node_mask)
        return masked_mean(nodes, node_mask), contrastive, attention


class ModalityAttention(nn.Module):
    """MAM: squeeze and excitation over the three levels, giving ω."""

    def __init__(self) -> None:
        super().__init__()
        self.reduce, self.expand = nn.Linear(3, 1), nn.Linear(1, 3)
        # The bottleneck is a single ReLU: starting below zero, it would never learn.
        nn.init.ones_(self.reduce.bias)

    def forward(self, levels: Tensor) -> Tensor:
        return self.expand(self.reduce(levels.mean(-1)).relu()).sigmoid()


class Ambiguity(nn.Module):
    """AG: the gap between text and picture, relative to the batch's [16–18]. For the loss only."""

    def __init__(self, width: int, latent: int = 16) -> None:
        super().__init__()
        self.text, self.picture = nn.Linear(width, 2 * latent), nn.Linear(width, 2 * latent)

    def forward(self, text: Tensor, picture: Tensor) -> Tensor:
        q_text, q_picture = self._posterior(self.text(text)), self._posterior(self.picture(picture))
        both_ways = self._relative(q_text, q_picture) + self._relative(q_picture, q_text)
        return (both_ways / 2).sigmoid()  # [18]

    @staticmethod
    def _posterior(parameters: Tensor) -> Normal:
        mean, spread = parameters.chunk(2, dim=-1)
        return Normal(mean, F.softplus(spread) + 1e-4)

    @classmethod
    def _relative(cls, p: Normal, q: Normal) -> Tensor:
        whole_batch = kl_divergence(cls._pooled(p), cls._pooled(q)).sum(-1)
        return kl_divergence(p, q).sum(-1) / (whole_batch + 1e-6)  # [17]

    @staticmethod
    def _pooled(q: Normal) -> Normal:
        # Mixtures [16] have no closed-form KL; this Gaussian has the mixture's mean and variance.
        variance = q.variance.mean(0) + q.mean.var(0, correction=0)
        return Normal(q.mean.mean(0), variance.sqrt())


def jensen_shannon(p: Tensor, q: Tensor) -> Tensor:
    """JS divergence between rows of positive weights, each scaled to sum to one."""
    p, q = (F.normalize(weights.clamp_min(1e-6), p=1, dim=-1) for weights in (p, q))
    middle = (p + q) / 2
    return (p * (p / middle).log() + q * (q / middle).log()).sum(-1) / 2


class AmifOutput(NamedTuple):
    logit: Tensor
    weights: Tensor  # ω for text, cross-modal and picture
    levels: Tensor  # m, in the same order
    fused: Tensor  # What the classifier reads.
    contrastive: Tensor
    attention: Tensor  # words × regions


class Amif(nn.Module):
    """From the encoders' word and region embeddings to a sarcasm logit.

    `config.without` removes modules as in the paper's ablation study (4.3).
    """

    def __init__(self, config: AmifConfig, word_width: int, region_width: int) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.embed_words = nn.Sequential(nn.Linear(word_width, width), nn.LayerNorm(width))
        self.embed_regions = nn.Sequential(nn.Linear(region_width, width), nn.LayerNorm(width))
        self.text_gating = UnimodalGating(width, config.heads)
        self.picture_gating = UnimodalGating(width, config.heads)
        self.reasoning = CrossModalReasoning(config)
        self.modality_attention = ModalityAttention()
        self.ambiguity = Ambiguity(width)
        self.classifier = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, 2)
        )

    def forward(
        self, words: Tensor, word_mask: Tensor, regions: Tensor, region_mask: Tensor
    ) -> AmifOutput:
        words, regions = self.embed_words(words), self.embed_regions(regions)
        without = self.config.without
        if "ugie" in without:
            text, picture = masked_mean(words, word_mask), masked_mean(regions, region_mask)
        else:
            text = masked_mean(self.text_gating(words, word_mask), word_mask)
            picture = masked_mean(self.picture_gating(regions, region_mask), region_mask)
        cross, contrastive, attention = self.reasoning(words, word_mask, regions, region_mask)
        if "cigr" in without:
            cross = torch.zeros_like(cross)
        levels = torch.stack([text, cross, picture], dim=1)
        weights = self.modality_attention(levels)
        if "aif" in without:
            weights = torch.ones_like(weights)
        fused = (weights[..., None] * levels).flatten(1)  # [19]
        plain, sarcastic = self.classifier(fused).unbind(-1)  # [20]
        return AmifOutput(sarcastic - plain, weights, levels, fused, contrastive, attention)

    def loss(self, output: AmifOutput, labels: Tensor) -> Tensor:
        """[22]"""
        without = set(self.config.without)
        loss = F.binary_cross_entropy_with_logits(output.logit, labels)  # [21]
        if not without & {"ag", "aif"}:
            theta = self.ambiguity(output.levels[:, 0], output.levels[:, 2])
            wanted = torch.stack([1 - theta, theta, 1 - theta], -1)
            guidance = jensen_shannon(wanted, output.weights)
            loss = loss + self.config.ambiguity_weight * guidance.mean()
        if not without & {"ifcl", "cigr"}:
            loss = loss + self.config.contrastive_weight * output.contrastive.mean()
        return loss
