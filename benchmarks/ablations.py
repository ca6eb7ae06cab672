"""AMIF's five ablations and three sweeps, at a size that fits two cores.

    python -m benchmarks.ablations DATA [--work DIR] [--sweeps] [--tsne FILE]

The backbone is a frozen MiniLM, run once, so that only AMIF differs between rows. Half of the
posts are captions whose label only the picture gives. For a full-size run of any row, give its
setting to `deadpan train --set`.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from deadpan.models.amif import Amif, AmifOutput
from deadpan.models.config import AmifConfig
from deadpan.models.detector import DetectorNetwork
from deadpan.models.evaluation.feeds import crossed_pairs
from deadpan.models.evaluation.figures import auc, percent
from deadpan.models.evaluation.tsne_plot import plot_tsne
from deadpan.models.pretrained import in_similar_batches, pad
from deadpan.models.training import tone
from deadpan.models.training.corpus import Corpus, Labelled, sample
from deadpan.models.training.crossed import Gallery, crossed_examples
from deadpan.models.training.detector import Example
from deadpan.models.training.fit import shuffled_batches
from deadpan.models.training.picture_cache import encode_pictures
from deadpan.models.training.picture_pools import PicturePools
from deadpan.models.training.recipes import DEFAULT, QUICK

RECIPE = DEFAULT.changed(
    [f"detector.backbone={QUICK.detector.backbone}", "amounts.pictures_per_class=200"]
)
SEEDS = (0, 1, 2)
ABLATIONS = [f"without=[{module}]" for module in ("ugie", "cigr", "ifcl", "ag", "aif")]
SWEEPS = [
    *(f"ambiguity_weight={value}" for value in (0.2, 0.5, 1.0)),
    *(f"contrastive_weight={value}" for value in (0.1, 1.0)),
    *(f"reasoning_steps={value}" for value in (1, 2, 4)),
]

Encoded = tuple[Tensor, Tensor, float]
"""A post's words, its regions and its label."""


@torch.no_grad()
def encode(network: DetectorNetwork, examples: list[Example]) -> list[Encoded]:
    distinct, words = list({tuple(example.tokens) for example in examples}), {}
    for batch in in_similar_batches(distinct, 64, len):
        padded, mask = pad([torch.tensor(distinct[index]) for index in batch])
        states = network.backbone(padded, attention_mask=mask).last_hidden_state
        for index, row in zip(batch, states, strict=True):
            words[distinct[index]] = row[: len(distinct[index])]
    return [
        (words[tuple(e.tokens)], network.seen(network.regions([e.picture])[0])[0], e.sarcastic)
        for e in examples
    ]


def read(amif: Amif, batch: list[Encoded]) -> AmifOutput:
    return amif(*pad([post[0] for post in batch]), *pad([post[1] for post in batch]))


def train(config: AmifConfig, posts: list[Encoded], seed: int) -> Amif:
    torch.manual_seed(seed)
    amif = Amif(config, posts[0][0].shape[1], posts[0][1].shape[1])
    steps = shuffled_batches(posts, 32, lambda post: len(post[0]), seed)
    optimiser = torch.optim.AdamW(amif.parameters(), fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-4, len(steps), pct_start=0.1)
    for batch in steps:
        amif.loss(read(amif, batch), torch.tensor([float(post[2]) for post in batch])).backward()
        optimiser.step()
        optimiser.zero_grad()
        rates.step()
    return amif.eval()


def prepare(corpus: Corpus, work: Path, count: int) -> list[list[Encoded]]:
    """The training posts, MMSD2.0's validation texts, and the four sides of the crossed pairs."""
    torch.manual_seed(0)
    network = DetectorNetwork(RECIPE.feeds.taken_on(RECIPE.detector))
    pairs = crossed_pairs()
    pools, config = PicturePools.choose(corpus, RECIPE), network.config.pictures
    gallery, tested = (
        encode_pictures(paths, config, work / "pictures", torch.device("cpu"), lambda _: None)
        for paths in (
            pools.sarcastic + pools.ordinary,
            [corpus.folder / pair[side] for pair in pairs for side in ("good", "bad")],
        )
    )
    tone.aim(network.tone, config, gallery)

    def texts(posts: list[Labelled], most: int) -> list[Example]:
        return [
            Example(network.reader(post.text).passages[0].tokens, None, post.sarcastic)
            for post in sample(corpus.without_test_texts(posts), most)
        ]

    pictures = Gallery([*gallery.values()], network.tone)
    crossed = crossed_examples(network, pictures, count // 2, random.Random(0))
    sides = [
        [Example(*network.tokenise([p[words]]), tested[corpus.folder / p[side]], 0) for p in pairs]
        for words in ("praise", "complaint")
        for side in ("good", "bad")
    ]
    training = texts(corpus.mmsd2("train"), count // 2) + crossed
    return [encode(network, some) for some in (training, texts(corpus.mmsd2("valid"), 500), *sides)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("model/work"), help="for picture tokens")
    parser.add_argument("--posts", type=int, default=4_000, help="to train on")
    parser.add_argument("--sweeps", action="store_true", help="also vary λ, λ_IFCL and T")
    parser.add_argument("--tsne", type=Path, help="plot the features of each ablation")
    asked = parser.parse_args()
    training, texts, *sides = prepare(Corpus(asked.data), asked.work, asked.posts)
    labels, features = [bool(post[2]) for post in texts], {}
    changes = ABLATIONS + (SWEEPS if asked.sweeps else [])
    print(f"{'detector.amif.':24}AUC, MMSD2.0 text  % crossed right  % both verdicts right")
    for change, seed in [("", seed) for seed in SEEDS] + [(change, 0) for change in changes]:
        config = RECIPE.changed([f"detector.amif.{change}"] if change else []).detector.amif
        amif, name = train(config, training, seed), change or f"in full, seed {seed}"
        with torch.no_grad():
            on_text = read(amif, texts)
            good, bad, fair, unfair = (read(amif, side).logit.sigmoid().numpy() for side in sides)
        figures = (
            auc(on_text.logit.numpy(), np.array(labels)),
            percent(bad - good > unfair - fair),
            percent((bad >= 0.5) & (good < 0.5)),
        )
        print(f"{name:24}" + "".join(f"{figure:17.1f}" for figure in figures), flush=True)
        if seed == 0 and change not in SWEEPS:
            features[name] = on_text.fused.numpy()
    if asked.tsne:
        plot_tsne(features, labels, asked.tsne)


if __name__ == "__main__":
    main()
