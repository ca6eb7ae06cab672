"""How many words an explanation shares with its reference, by the usual scorers."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from nltk.translate.bleu_score import sentence_bleu
from nltk.translate.meteor_score import single_meteor_score
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics.bleu import BLEU

from deadpan.models.evaluation.figures import Array, percent

Pairs = Sequence[tuple[str, str]]
"""An output and its reference."""

Measure = tuple[str, Callable[[Array], float], Array]
"""A name, a statistic, and the row for each pair that it is computed from."""

_ORDERS = (1, 2, 3, 4)


def bleu_counts(pairs: Pairs) -> Array:
    scorer = BLEU(effective_order=True)
    scores = [scorer.sentence_score(output, [reference]) for output, reference in pairs]
    return np.array([[*one.counts, *one.totals, one.sys_len, one.ref_len] for one in scores])


def corpus_bleu(counts: Array, order: int = 4) -> float:
    sums = counts.sum(0).tolist()
    matched, totals = sums[:order], sums[4:8][:order]
    return BLEU.compute_bleu(matched, totals, sums[8], sums[9], "exp", max_ngram_order=order).score


def bleu(pairs: Pairs) -> Iterator[Measure]:
    counts = bleu_counts(pairs)
    for order in _ORDERS:
        yield f"BLEU-{order}, sacrebleu", partial(corpus_bleu, order=order), counts
    # The thesis averages unsmoothed sentence scores over whitespace tokens.
    weights = [(1 / order,) * order for order in _ORDERS]
    with warnings.catch_warnings(action="ignore"):
        each = np.array([sentence_bleu([ref.split()], out.split(), weights) for out, ref in pairs])
    for order in _ORDERS:
        yield f"BLEU-{order}, the thesis's scorer", percent, each[:, order - 1]


def rouge(pairs: Pairs) -> Iterator[Measure]:
    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
    scores = [scorer.score(reference, output) for output, reference in pairs]
    for kind in "12L":
        values = np.array([score[f"rouge{kind}"].fmeasure for score in scores])
        yield f"ROUGE-{kind}, stemmed", percent, values


def meteor(pairs: Pairs) -> Iterator[Measure]:
    """Raises `LookupError` without NLTK's WordNet."""
    values = [single_meteor_score(ref.split(), out.split()) for out, ref in pairs]
    yield "METEOR", percent, np.array(values)
