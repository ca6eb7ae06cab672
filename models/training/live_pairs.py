"""Rewriting MORE's pairs to look like live posts, and like the answers that users want."""

import random
import re

from deadpan.models.sentences import polite
from deadpan.models.text import for_explainer
from deadpan.models.training.corpus import Explained

_NAME_PARTS = re.split(
    " ",
    "acme air rail city metro north blue star net bank post shop care help mobile energy "
    "sam alex jo lee kim max ria official uk hq app tv 24 _",
)
_GENDERED = re.compile(r"\b(?:he|she|his|him|her|himself|herself)\b")
_NEUTRAL = [
    (re.compile(rf"\b(?:{pattern})\b"), replacement)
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


def as_live(pair: Explained, chance: random.Random, normaliser: int = 1) -> Explained:
    """Put invented handles and numbers where MORE has placeholders, and drop guessed genders.

    The model then learns to copy the real ones from a post, and never to write a placeholder.
    """
    text, meaning = for_explainer(pair.text, normaliser), polite(for_explainer(pair.meaning))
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
