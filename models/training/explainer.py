"""Training the explainer, on pairs rewritten to look like live posts and wanted answers."""

import random
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from deadpan.models.exmore import ExMore
from deadpan.models.picture_encoder import Regions
from deadpan.models.text import for_explainer
from deadpan.models.training.corpus import Corpus, Explained, keep_pictures, sample
from deadpan.models.training.fit import Progress, add_adapters, fit, shuffled_batches
from deadpan.models.training.recipes import Recipe

_NAME_PARTS = re.split(
    " ",
    "acme air rail city metro north blue star net bank post shop care help mobile energy "
    "sam alex jo lee kim max ria official uk hq app tv 24 _",
)
_GENDERED = re.compile(r"\b(?:he|she|his|him|her|himself|herself)\b")
_NEUTRAL = [
    (re.compile(rf"\b{pattern}\b"), replacement)
    for pattern, replacement in [
        (r"s?he(?: is|'s)", "they are"),
        (r"s?he (?:isn't)", "they aren't"),
        (r"s?he was(n't)?", r"they were\1"),
        (r"s?he has(n't)?", r"they have\1"),
        (r"s?he does(n't)?", r"they do\1"),
        (r"s?he(?= (?:\w+ly |just |still |never |always )?\w+s\b)", "the author"),
        (r"s?he", "they"),
        (r"(?:him|her)self", "themselves"),
        (r"him|her(?=[.,]|$| (?:to|an?|the|for|in|on|at|with|up|so|and|feel)\b)", "them"),
        (r"his|her", "their"),
    ]
]


def as_live(pair: Explained, chance: random.Random) -> Explained:
    """Put invented handles and numbers where MORE has placeholders, and drop guessed genders.

    The model then learns to copy the real ones from a post, and never to write a placeholder.
    """
    text, meaning = for_explainer(pair.text), for_explainer(pair.meaning)
    inventors = {
        "<user>": lambda: "@" + "".join(chance.sample(_NAME_PARTS, chance.randint(1, 3))),
        "<num>": lambda: str(chance.choice([chance.randint(2, 12), chance.randint(2, 120)])),
    }
    for placeholder, invent in inventors.items():
        values = [invent() for _ in range(text.count(placeholder))]
        for value in values:
            text = text.replace(placeholder, value, 1)
            meaning = meaning.replace(placeholder, value, 1)
        unnamed = "someone" if placeholder == "<user>" else "some"
        meaning = meaning.replace(placeholder, values[0] if values else unnamed)
    if "author" in meaning and not _GENDERED.search(text):
        for pattern, replacement in _NEUTRAL:
            meaning = pattern.sub(replacement, meaning)
    return Explained(
        text, meaning if meaning.endswith((".", "!", "?")) else f"{meaning}.", pair.picture
    )


def train_explainer(
    corpus: Corpus,
    recipe: Recipe,
    regions: Mapping[Path, Regions],
    state_file: Path,
    device: torch.device,
    progress: Progress,
) -> ExMore:
    torch.manual_seed(0)
    network = ExMore(recipe.explainer)
    add_adapters(network.backbone, recipe.explainer.lora)
    network.to(device)

    pairs = corpus.without_test_texts(
        keep_pictures(sample(corpus.more("train"), recipe.more_pairs), set(regions))
        + sample(corpus.sign("train"), recipe.sign_pairs)
    )
    schedule, batches = recipe.explainer_schedule, []
    for epoch in range(schedule.epochs):
        chance = random.Random(epoch)
        batches += shuffled_batches(
            [as_live(pair, chance) for pair in pairs],
            schedule.batch_size,
            lambda pair: (pair.picture is None, len(network.tokenizer.encode(pair.text).ids)),
            epoch,
        )

    def loss_of(batch: list[Explained]) -> Tensor:
        pictures = [regions[pair.picture] if pair.picture else None for pair in batch]
        return network.loss([p.text for p in batch], pictures, [p.meaning for p in batch])

    fit(network, batches, loss_of, schedule, state_file, progress)
    return network


@torch.inference_mode()
def validation_loss(network: ExMore, corpus: Corpus, recipe: Recipe) -> float:
    """Cross-entropy per token on MORE's validation captions, without their pictures."""
    chance = random.Random(0)
    pairs = [as_live(pair, chance) for pair in sample(corpus.more("val"), recipe.validation_posts)]
    losses = [
        network.loss([p.text for p in batch], [None] * len(batch), [p.meaning for p in batch])
        for batch in shuffled_batches(pairs, 16, lambda pair: len(pair.text), 0)
    ]
    return torch.stack(losses).mean().item()
