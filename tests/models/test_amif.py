"""Each module against a direct, loop-by-loop computation of the paper's formula."""

import math

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from deadpan.models import amif
from deadpan.models.config import AmifConfig
from deadpan.models.exmore import CrossModalEncoder
from deadpan.models.picture_encoder import REGION_WIDTH

CONFIG = AmifConfig(
    width=8,
    heads=2,
    reasoning_steps=2,
    inverse_temperature=5,
    contrastive_margin=1.5,
    contrastive_weight=0.5,
    ambiguity_weight=0.8,
    dropout=0,
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def whole(x):
    """One unpadded item as a batch, with its mask."""
    return x[None], torch.ones(1, len(x), dtype=torch.bool)


def test_gated_attention_follows_equations_1_to_6():
    module, x = amif.UnimodalGating(8, 2), torch.randn(5, 8)
    queries, keys, values = module.qkv(x).chunk(3, dim=1)
    heads = []
    for head in (slice(0, 4), slice(4, 8)):
        q, k, v = queries[:, head], keys[:, head], values[:, head]
        g = module.fuse_query(q) * module.fuse_key(k)
        q, k = q * module.gate_query(g).sigmoid(), k * module.gate_key(g).sigmoid()
        heads.append((q @ k.T / math.sqrt(4)).softmax(1) @ v)
    f = torch.cat(heads, dim=1) + x
    assert_close(module(*whole(x))[0], f + module.mlp(f))


def test_vector_incongruity_follows_equation_7():
    module, a, b = amif.VectorIncongruity(8), torch.randn(8), torch.randn(8)
    projected = module.project.weight @ (a - b) ** 2
    assert_close(module(a, b), projected / projected.norm())


def test_cross_modal_reasoning_follows_equations_8_to_15():
    module, words, regions = amif.CrossModalReasoning(CONFIG), torch.randn(4, 8), torch.randn(3, 8)
    nodes, losses = [], []
    for word in words:
        c = torch.stack([F.cosine_similarity(word, region, 0) for region in regions])
        attended, reverse = (5 * c).softmax(0) @ regions, (5 * (1 - c)).softmax(0) @ regions
        gap = F.cosine_similarity(word, reverse, 0) - F.cosine_similarity(word, attended, 0)
        losses.append((gap + 1.5).clamp_min(0))
        nodes.append(module.local(word, attended))
    text, picture = module.whole_text(*whole(words)), module.whole_picture(*whole(regions))
    nodes.append(module.overall(text[0], picture[0]))
    for step in module.steps:
        edges = [torch.stack([step.incoming(u) @ step.outgoing(v) for v in nodes]) for u in nodes]
        nodes = [step.update(edge.softmax(0) @ torch.stack(nodes)).relu() for edge in edges]

    cross, contrastive = module(*whole(words), *whole(regions))
    assert_close(cross[0], torch.stack(nodes).mean(0))
    assert_close(contrastive[0], torch.stack(losses).mean())
    assert contrastive[0] > 0


def test_ambiguity_follows_equations_16_to_18():
    module, text, picture = amif.Ambiguity(8, latent=3), torch.randn(4, 8), torch.randn(4, 8)

    def gaussian(parameters):
        return parameters[:, :3], (F.softplus(parameters[:, 3:]) + 1e-4) ** 2

    def mixture(mean, variance):
        return mean.mean(0), (variance + mean**2).mean(0) - mean.mean(0) ** 2

    def kl(p, q):
        return ((q[1] / p[1]).log() + (p[1] + (p[0] - q[0]) ** 2) / q[1] - 1).sum(-1) / 2

    t, v = gaussian(module.text(text)), gaussian(module.picture(picture))
    forth, back = kl(t, v) / kl(mixture(*t), mixture(*v)), kl(v, t) / kl(mixture(*v), mixture(*t))
    assert_close(module(text, picture), ((forth + back) / 2).sigmoid(), atol=1e-4, rtol=0)


def test_jensen_shannon_runs_from_zero_to_log_two():
    p, q = torch.tensor([[1.0, 0, 0], [2, 4, 2]]), torch.tensor([[0, 1.0, 0], [1, 2, 1]])
    assert_close(amif.jensen_shannon(p, q), torch.tensor([math.log(2), 0]), atol=1e-4, rtol=0)


def test_padding_changes_neither_logit_nor_contrastive_loss():
    network, words, regions = amif.Amif(CONFIG, 6, 7), torch.randn(1, 9, 6), torch.randn(1, 5, 7)
    padded = network(words, torch.arange(9)[None] < 4, regions, torch.arange(5)[None] < 2)
    alone = network(*whole(words[0, :4]), *whole(regions[0, :2]))
    assert_close(padded, alone)


def test_the_loss_reaches_every_parameter():
    network, mask = amif.Amif(CONFIG, 6, 6), torch.ones(4, 5, dtype=torch.bool)
    output = network(torch.randn(4, 5, 6), mask, torch.randn(4, 5, 6), mask)
    network.loss(output, torch.tensor([0.0, 1, 0, 1])).backward()
    assert [name for name, p in network.named_parameters() if not p.grad.abs().sum() > 0] == []


def test_exmores_cross_modal_encoder_reads_the_regions_but_not_their_padding():
    module = CrossModalEncoder(8, heads=4, feed_forward=16, dropout=0)
    caption, regions = torch.randn(1, 3, 8), torch.randn(1, 5, REGION_WIDTH)
    padded = module(caption, regions, torch.arange(5)[None] < 2)
    assert_close(padded, module(caption, *whole(regions[0, :2])))
    assert not torch.allclose(padded, module(caption, *whole(regions[0, 2:])))
