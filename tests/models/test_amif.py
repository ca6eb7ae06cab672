"""Each module against a direct, loop-by-loop computation of the paper's formula."""

import math

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from deadpan.models import amif
from deadpan.models.config import AmifConfig
from deadpan.models.exmore import CrossModalEncoder
from deadpan.models.training.recipes import DEFAULT

CONFIG = AmifConfig(
    width=8,
    heads=2,
    reasoning_steps=2,
    inverse_temperature=5,
    contrastive_margin=1.5,
    contrastive_weight=0.5,
    ambiguity_weight=0.8,
    dropout=0,
    without=(),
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

    cross, contrastive, _ = module(*whole(words), *whole(regions))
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
    assert_close(padded[:-1], alone[:-1])
    assert_close(padded.attention[:, :4, :2], alone.attention)


def test_the_loss_reaches_every_parameter():
    network, mask = amif.Amif(CONFIG, 6, 6), torch.ones(4, 5, dtype=torch.bool)
    output = network(torch.randn(4, 5, 6), mask, torch.randn(4, 5, 6), mask)
    network.loss(output, torch.tensor([0.0, 1, 0, 1])).backward()
    assert [name for name, p in network.named_parameters() if not p.grad.abs().sum() > 0] == []


def test_fusion_and_loss_follow_equations_19_to_22():
    network, mask = amif.Amif(CONFIG, 6, 6), torch.ones(4, 5, dtype=torch.bool)
    output = network(torch.randn(4, 5, 6), mask, torch.randn(4, 5, 6), mask)
    labels, attention = torch.tensor([0, 1, 0, 1]), network.modality_attention
    thetas, losses = network.ambiguity(output.levels[:, 0], output.levels[:, 2]), []
    for post, (text, cross, picture) in enumerate(output.levels):
        squeezed = torch.stack([text.mean(), cross.mean(), picture.mean()])
        omega = attention.expand(attention.reduce(squeezed).relu()).sigmoid()
        fused = torch.cat([omega[0] * text, omega[1] * cross, omega[2] * picture])
        chances, theta = network.classifier(fused).softmax(0), thetas[post]
        assert_close(output.logit[post].sigmoid(), chances[1])
        guidance = amif.jensen_shannon(torch.stack([1 - theta, theta, 1 - theta]), omega)
        losses.append(
            -chances[labels[post]].log() + 0.8 * guidance + 0.5 * output.contrastive[post]
        )
    assert_close(network.loss(output, labels.float()), torch.stack(losses).mean())


@pytest.mark.parametrize(
    ("ablation", "idle"),
    [
        ("ugie", {"text_gating", "picture_gating"}),
        ("cigr", {"reasoning"}),
        ("ifcl", set()),
        ("ag", {"ambiguity"}),
        ("aif", {"ambiguity", "modality_attention"}),
    ],
)
def test_an_ablation_takes_out_its_modules_and_no_others(ablation, idle):
    mask, words, regions = torch.ones(4, 5, dtype=torch.bool), *torch.randn(2, 4, 5, 6)
    losses = []
    for without in ((), (ablation,)):
        torch.manual_seed(0)
        network = amif.Amif(CONFIG.model_copy(update={"without": without}), 6, 6)
        losses.append(network.loss(network(words, mask, regions, mask), torch.eye(4)[0]))
    losses[1].backward()
    assert {name.split(".")[0] for name, p in network.named_parameters() if p.grad is None} == idle
    assert losses[0] != losses[1]


def test_exmores_cross_modal_encoder_follows_sections_4_4_and_4_5_and_skips_padding():
    module = CrossModalEncoder(8, DEFAULT.explainer).eval()
    caption, regions = torch.randn(3, 8), torch.randn(5, DEFAULT.explainer.pictures.width)
    q, k, v = module.query(caption), module.key(regions[:2]), module.value(regions[:2])
    heads = [slice(start, start + 2) for start in range(0, 8, 2)]
    z = [(q[:, head] @ k[:, head].T / math.sqrt(2)).softmax(1) @ v[:, head] for head in heads]
    x = module.attention_norm(caption + module.output(torch.cat(z, dim=1)))
    expected = module.output_norm(x + module.feed_forward(x))
    assert_close(module(caption[None], regions[None], torch.arange(5)[None] < 2)[0], expected)
