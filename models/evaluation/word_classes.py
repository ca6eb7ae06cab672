"""The thesis's comparison of adjectives, adverbs, verbs and nouns (its section 5.5)."""

import re
from collections.abc import Iterator

import nltk
import numpy as np
from nltk.corpus import wordnet

from deadpan.models.evaluation.figures import mean
from deadpan.models.evaluation.overlap import Measure, Pairs

_TAGS = {"Adjectives": "JJ", "Adverbs": "RB", "Verbs": "VB", "Nouns": "NN"}
_COLUMNS = ("in the reference", "written", "difference", "shared", "synonyms")


def word_classes(pairs: Pairs) -> Iterator[Measure]:
    """Raises `LookupError` without NLTK's tagger and WordNet."""
    written, wanted = (
        nltk.pos_tag_sents([re.findall(r"[\w']+", text) for text in side])
        for side in zip(*pairs, strict=True)
    )
    for name, prefix in _TAGS.items():
        rows = [
            compare(*([word for word, tag in side if tag.startswith(prefix)] for side in pair))
            for pair in zip(written, wanted, strict=True)
        ]
        for column, values in zip(_COLUMNS, np.array(rows).T, strict=True):
            yield f"{name}, {column}", mean, values


def compare(written: list[str], wanted: list[str]) -> tuple[int, ...]:
    meanings = (meaning for word in wanted for meaning in wordnet.synsets(word))
    synonyms = {name for meaning in meanings for name in meaning.lemma_names()}
    shared, alike = len(set(written) & set(wanted)), sum(word in synonyms for word in written)
    return len(wanted), len(written), abs(len(wanted) - len(written)), shared, alike
