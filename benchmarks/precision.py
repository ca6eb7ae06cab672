"""What 8 bits cost: the shipped CPU engine beside fp32, on the same validation posts.

python -m benchmarks.precision DATA [--posts 1000]
"""

import argparse
from pathlib import Path

import numpy as np

from deadpan.models.checkpoint import Checkpoint
from deadpan.models.evaluation import figures, overlap
from deadpan.models.evaluation.explanation import written
from deadpan.models.evaluation.systems import Model
from deadpan.models.inference import Explainer
from deadpan.models.settings import ModelSettings
from deadpan.models.training.corpus import Corpus, sample


def measure(corpus: Corpus, precision: str, count: int) -> dict[str, float]:
    checkpoint = Checkpoint.open(None)
    settings = ModelSettings.model_validate(
        {"device": "cpu", "precision": precision, "ocr": "never"}
    )
    model = Model(checkpoint, settings, lambda _: None)
    labelled = sample(corpus.mmsd2("valid"), count)
    scores = model(model.queries(labelled, pictures=False)).scores
    ordinary = sample(corpus.mvsa("valid"), count // 4) + sample(
        corpus.everyday("valid"), count * 3 // 4
    )
    flagged = model(model.queries(ordinary, pictures=True)).flagged

    pairs = sample(corpus.more("val"), count)
    outputs = written(Explainer(checkpoint, settings), checkpoint, pairs, lambda _: None)
    counts = overlap.bleu_counts(
        [(o, p.meaning.lower()) for o, p in zip(outputs, pairs, strict=True)]
    )
    return {
        "AUC, MMSD2.0 text": figures.auc(scores, np.array([post.sarcastic for post in labelled])),
        "% of ordinary posts flagged": figures.percent(flagged),
        "BLEU-4, MORE": overlap.corpus_bleu(counts),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--posts", type=int, default=1_000, help="of each kind")
    asked = parser.parse_args()
    exact, rounded = (measure(Corpus(asked.data), way, asked.posts) for way in ("fp32", "int8"))
    print(f"{'':30}{'fp32':>8}{'int8':>8}{'change':>8}")
    for name, value in exact.items():
        print(f"{name:30}{value:8.2f}{rounded[name]:8.2f}{rounded[name] - value:+8.2f}")


if __name__ == "__main__":
    main()
