"""AMIF's five ablations and three sweeps, at a size that fits two cores.

    python -m benchmarks.ablations DATA [--work DIR] [--tsne FILE]

The backbone is a frozen MiniLM, run once, so that only AMIF differs between rows. For a full-size
run of any row, give its setting to `deadpan train --set`.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch

from deadpan.models.amif import Amif
from deadpan.models.config import AmifConfig
from deadpan.models.detector import DetectorNetwork
from deadpan.models.evaluation.figures import auc
from deadpan.models.evaluation.tsne_plot import plot_tsne
from deadpan.models.pretrained import in_similar_batches, pad
from deadpan.models.training.corpus import Corpus, Labelled, sample
from deadpan.models.training.fit import shuffled_batches
from deadpan.models.training.material import Material
from deadpan.models.training.picture_cache import encode_pictures
from deadpan.models.training.recipes import DEFAULT, QUICK

RECIPE = DEFAULT.changed([f"detector.backbone={QUICK.detector.backbone}"])
SEEDS = (0, 1, 2)
ABLATIONS = [f"without=[{module}]" for module in ("ugie", "cigr", "ifcl", "ag", "aif")]
SWEEPS = [
    *(f"ambiguity_weight={value}" for value in (0.2, 0.5, 1.0)),
    *(f"contrastive_weight={value}" for value in (0.1, 1.0)),
    *(f"reasoning_steps={value}" for value in (1, 2, 4)),
]
_CPU = torch.device("cpu")

Encoded = tuple[torch.Tensor, torch.Tensor, bool]
"""A post's words, its regions and its label."""


@torch.no_grad()
def encode(network: DetectorNetwork, posts: list[Labelled], work: Path) -> list[Encoded]:
    paths = {post.picture for post in posts if post.picture}
    regions = encode_pictures(
        paths, network.config.pictures, work / "pictures", _CPU, lambda _: None
    )
    tokens, words = [*map(torch.tensor, network.tokenise([post.text for post in posts]))], {}
    for batch in in_similar_batches(tokens, 64, len):
        padded, mask = pad([tokens[index] for index in batch])
        states = network.backbone(padded, attention_mask=mask).last_hidden_state
        words |= {
            index: row[: len(tokens[index])] for index, row in zip(batch, states, strict=True)
        }

    def shown(post: Labelled) -> torch.Tensor:
        x = torch.tensor(regions[post.picture]) if post.picture else network.regions.no_picture
        return torch.layer_norm(x.float(), x.shape[1:])

    return [(words[index], shown(post), post.sarcastic) for index, post in enumerate(posts)]


def read(amif: Amif, batch: list[Encoded]) -> Any:
    return amif(*pad([post[0] for post in batch]), *pad([post[1] for post in batch]))


def batches(posts: list[Encoded], seed: int) -> list[list[Encoded]]:
    return shuffled_batches(posts, 32, lambda post: (len(post[1]), len(post[0])), seed)


def train(config: AmifConfig, posts: list[Encoded], seed: int) -> Amif:
    torch.manual_seed(seed)
    amif, steps = Amif(config, posts[0][0].shape[1], posts[0][1].shape[1]), batches(posts, seed)
    optimiser = torch.optim.AdamW(amif.parameters(), fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-4, len(steps), pct_start=0.1)
    for batch in steps:
        amif.loss(read(amif, batch), torch.tensor([float(post[2]) for post in batch])).backward()
        optimiser.step()
        optimiser.zero_grad()
        rates.step()
    return amif.eval()


@torch.no_grad()
def test(amif: Amif, posts: list[Encoded]) -> tuple[float, Any, list[bool]]:
    """The AUC, and the fused features with their labels."""
    ordered = batches(posts, 0)
    outputs, labels = [read(amif, batch) for batch in ordered], [p[2] for b in ordered for p in b]
    logits = torch.cat([output.logit for output in outputs]).numpy()
    return auc(logits, np.array(labels)), torch.cat([o.fused for o in outputs]).numpy(), labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("model/work"), help="for picture tokens")
    parser.add_argument("--posts", type=int, default=4_000, help="to train on")
    parser.add_argument("--tsne", type=Path, help="plot the features of each ablation")
    asked = parser.parse_args()
    corpus, network = Corpus(asked.data), DetectorNetwork(RECIPE.detector)
    material = Material(corpus, RECIPE, asked.work, _CPU)
    pictured = [post for post in corpus.mmsd2("valid") if post.sarcastic and post.picture]
    training, texts, with_pictures = (
        encode(network, posts, asked.work)
        for posts in (
            sample(material.detection_posts(0), asked.posts),
            material.detection_validation,
            sample(pictured, 150) + sample(corpus.mvsa("valid"), 150),
        )
    )
    print(f"{'Validation AUC, detector.amif.':32}MMSD2.0 text  against MVSA, with pictures")
    features, labels = {}, []
    for change, seed in [("", seed) for seed in SEEDS] + [(c, 0) for c in ABLATIONS + SWEEPS]:
        config = RECIPE.changed([f"detector.amif.{change}"] if change else []).detector.amif
        amif, name = train(config, training, seed), change or f"in full, seed {seed}"
        on_text, fused, labels = test(amif, texts)
        print(f"{name:32}{on_text:12.1f}{test(amif, with_pictures)[0]:14.1f}", flush=True)
        if seed == 0 and change not in SWEEPS:
            features[name] = fused
    if asked.tsne:
        plot_tsne(features, labels, asked.tsne)


if __name__ == "__main__":
    main()
