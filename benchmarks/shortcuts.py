"""What the shortcuts cost, against running everything on every post.

python -m benchmarks.shortcuts DATA
"""

import argparse
import time
from pathlib import Path

import numpy as np

from deadpan import Analyzer
from deadpan.models.evaluation.feeds import crossed_pairs
from deadpan.models.evaluation.figures import percent
from deadpan.models.settings import ModelSettings
from deadpan.models.training.corpus import Corpus, Labelled, sample
from deadpan.models.training.feeds import Feeds

_PICTURED_POSTS = 400


def on_brands(analyzer: Analyzer, data: Path) -> dict[str, float]:
    valid = Feeds(Corpus(data)).posts("valid")
    posts = [p for p in valid if p.feed in ("airline", "support") and p.sarcasm != "unsure"]
    started = time.process_time()
    results = analyzer.analyze([post.text for post in posts], explain="none")
    seconds = time.process_time() - started
    judged = list(zip(posts, results, strict=True))
    felt = [r.sentiment == p.sentiment for p, r in judged if p.feed == "airline"]
    return {
        "Recall": percent(np.array([bool(r.sarcastic) for p, r in judged if p.sarcasm == "sure"])),
        "Precision": percent(np.array([p.sarcasm == "sure" for p, r in judged if r.sarcastic])),
        "Sentiment right": percent(np.array(felt)),
        "Mean score, %": 100 * float(np.mean([result.score or 0 for result in results])),
        "CPU ms a post": 1000 * seconds / len(posts),
    }


def on_pictured_posts(analyzer: Analyzer, data: Path) -> dict[str, float]:
    corpus = Corpus(data)
    sarcastic = [post for post in corpus.mmsd2("valid") if post.picture and post.sarcastic]

    def flagged(posts: list[Labelled]) -> float:
        results = analyzer.analyze([p.text for p in posts], [p.picture for p in posts], "none")
        return percent(np.array([bool(result.sarcastic) for result in results]))

    started = time.process_time()
    return {
        "Recall on MMSD2.0": flagged(sample(sarcastic, _PICTURED_POSTS)),
        "MVSA flagged": flagged(sample(corpus.mvsa("valid"), _PICTURED_POSTS)),
        "CPU ms with a picture": 1000 * (time.process_time() - started) / (2 * _PICTURED_POSTS),
    }


def on_crossed_pairs(analyzer: Analyzer, data: Path) -> dict[str, float]:
    pairs = crossed_pairs()

    def margins(words: str, side: str) -> np.ndarray:
        texts, pictures = [pair[words] for pair in pairs], [data / pair[side] for pair in pairs]
        results = analyzer.analyze(texts, pictures, "none")
        return np.array([result.score - result.threshold for result in results])

    good, bad = margins("praise", "good"), margins("praise", "bad")
    rise_of_complaint = margins("complaint", "bad") - margins("complaint", "good")
    return {
        "Praise ranked right": percent(bad > good),
        "Crossed right": percent(bad - good > rise_of_complaint),
        "Both verdicts right": percent((bad >= 0) & (good < 0)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    analyzers = (Analyzer.from_settings(ModelSettings(shortcuts=on)) for on in (False, True))
    whole, short = (
        on_brands(one, data) | on_pictured_posts(one, data) | on_crossed_pairs(one, data)
        for one in analyzers
    )
    print(f"{'':22}{'everything':>12}{'shortcuts':>12}")
    for name, value in whole.items():
        print(f"{name:22}{value:12.1f}{short[name]:12.1f}")


if __name__ == "__main__":
    main()
