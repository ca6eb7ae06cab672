import numpy as np
import pytest
import sacrebleu
import torch
from sklearn import metrics

from deadpan.models.evaluation import figures, overlap, similarity, word_classes
from deadpan.models.training.corpus import Corpus

PAIRS = [
    ("the author hates the long queue.", "the author is annoyed by the long queue."),
    ("it is not a good day for a walk.", "it is not a good day to walk outside."),
]


def measured(measures):
    return {name: statistic(rows) for name, statistic, rows in measures}


def test_the_statistics_are_scikit_learns():
    chance = np.random.default_rng(0)
    labels = chance.random(200) < 0.3
    scores = (labels + chance.normal(size=200)).round(1)
    assert figures.auc(scores, labels) == pytest.approx(100 * metrics.roc_auc_score(labels, scores))
    for name in ("accuracy", "precision", "recall", "f1"):
        expected = 100 * getattr(metrics, f"{name}_score")(labels, scores > 0.5)
        assert getattr(figures, name)(scores > 0.5, labels) == pytest.approx(expected)


def test_an_interval_is_as_wide_as_the_binomials():
    (found := figures.Findings()).add(("s", "m", "model"), figures.percent, np.arange(400) < 80)
    [figure] = found.figures
    assert (figure.value, figure.posts) == (20, 400)
    assert (figure.low, figure.high) == pytest.approx((16.1, 23.9), abs=0.5)


def test_what_cannot_be_measured_is_a_note_and_no_figure():
    (found := figures.Findings()).add(
        ("s", "AUC", "model"), figures.auc, np.ones(3), np.ones(3, bool)
    )
    assert (found.figures, len(found.notes)) == ([], 1)


def test_bleu_from_counts_is_sacrebleus_corpus_score():
    outputs, references = zip(*PAIRS, strict=True)
    expected = sacrebleu.corpus_bleu(outputs, [references]).score
    assert measured(overlap.bleu(PAIRS))["BLEU-4, sacrebleu"] == pytest.approx(expected)


def test_copying_mores_posts_scores_as_is_known(shared):
    pairs = [(p.text.lower(), p.meaning.lower()) for p in Corpus(shared / "data").more("test")]
    scores = measured([*overlap.bleu(pairs), *overlap.rouge(pairs)])
    names = ["BLEU-4, sacrebleu", "ROUGE-L, stemmed"]
    assert [scores[name] for name in names] == pytest.approx([21.4, 42.5], abs=0.7)


def test_the_thesiss_scorer_averages_sentences_over_whitespace_tokens():
    scores = measured(overlap.bleu([("a b c d", "a b c d"), ("a b c d.", "a b c d")]))
    assert scores["BLEU-1, the thesis's scorer"] == pytest.approx((100 + 75) / 2)
    assert scores["BLEU-4, the thesis's scorer"] == pytest.approx(50)


def test_bertscore_matches_each_token_with_its_nearest():
    edge, a, b, c = torch.eye(4)
    output, reference = torch.stack([edge, a, b, edge]), torch.stack([edge, a, c, c, a, edge])
    assert similarity.greedy_match(output, reference[[0, 1, 5]]) == pytest.approx((0.5, 1, 2 / 3))
    assert similarity.greedy_match(output, reference) == pytest.approx((0.5, 0.5, 0.5))


def test_meteor_and_word_classes_credit_synonyms():
    pairs = [("the big car stopped", "the large car stopped")]
    try:
        scores = measured(word_classes.word_classes(pairs))
        # NLTK's METEOR looks up stems, and "larg" has no synonyms.
        scores |= measured(overlap.meteor([("the big car stopped", "the big auto stopped")]))
    except LookupError:
        pytest.skip("NLTK's WordNet and tagger are not installed")
    assert (scores["Adjectives, shared"], scores["Adjectives, synonyms"]) == (0, 1)
    assert scores["Nouns, shared"] == 1
    assert scores["METEOR"] > 99
