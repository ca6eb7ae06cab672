"""Turning the detector's logits into probabilities and a threshold, on validation posts."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from deadpan.models.checkpoint import Checkpoint
from deadpan.models.config import Calibration
from deadpan.models.detector import DetectorNetwork
from deadpan.models.inference import Judge
from deadpan.models.progress import Progress, Step
from deadpan.models.settings import ModelSettings
from deadpan.models.training.corpus import Labelled, sample
from deadpan.models.training.feeds import FeedPost, Feeds
from deadpan.models.training.material import Material
from deadpan.models.verdicts import Query

Logits = NDArray[np.float64]

FEED_SARCASM_RATE = 0.04
"""Scores are probabilities for a feed with this much sarcasm, as brands' feeds have."""

FALSE_ALARM_RATE = 0.007
"""The share of ordinary posts that the threshold flags: then three flags in four are right."""

_CALIBRATING_FEEDS = ("airline", "support")
_POSTS_AT_ONCE = 256


def on_feeds(
    folder: Path, feeds: Feeds, most: int | None, device: torch.device, progress: Progress
) -> tuple[Calibration, dict[str, float]]:
    """For the detector in `folder`, run as users will run it."""
    valid = [p for p in feeds.posts("valid") if p.feed in _CALIBRATING_FEEDS and not p.round]
    sarcastic = sample([post for post in valid if post.sarcasm == "sure"], most)
    ordinary = sample([post for post in valid if post.sarcasm == "no"], most)
    judge = Judge(Checkpoint.open(folder), "detector", ModelSettings.on(device.type))

    def logits(posts: list[FeedPost]) -> Logits:
        findings = []
        for start in range(0, len(posts), _POSTS_AT_ONCE):
            findings += judge([Query(post.text) for post in posts[start : start + _POSTS_AT_ONCE]])
            progress(Step("calibrating", len(findings), len(posts)))
        return np.array([finding.logit for finding in findings])

    found, rest = logits(sarcastic), logits(ordinary)
    cut = false_alarm_cut(rest)
    figures = {
        "Sarcasm found on brands' feeds": float(np.mean(found >= cut)),
        "Ordinary posts flagged": float(np.mean(rest >= cut)),
    }
    return fit_calibration(found, rest, 0, cut), figures


def on_research_sets(
    network: DetectorNetwork, material: Material, progress: Progress
) -> tuple[Calibration, dict[str, float]]:
    """The calibration, and what it achieves on the validation posts that chose it."""
    corpus = material.corpus
    # A detector that reads a picture's tone has learnt from lent pictures, and needs no shift.
    regions = {} if network.tone else material.regions(network.config.pictures, progress)

    def logits(posts: list[Labelled], *, pictures: bool = False) -> Logits:
        shown = [regions[post.picture] if pictures and post.picture else None for post in posts]
        return network.predict([post.text for post in posts], shown)[0].double().numpy()

    def validation(posts: list[Labelled]) -> list[Labelled]:
        return sample(corpus.without_test_texts(posts), material.recipe.amounts.validation_posts)

    if material.published:  # The papers take the likelier class.
        posts = material.detection_validation
        right = (logits(posts, pictures=True) > 0) == [post.sarcastic for post in posts]
        return material.recipe.detector.calibration, {"Accuracy, MMSD": float(right.mean())}

    report: dict[str, float] = {}
    positives = []
    for name, read in (
        ("MMSD2.0", corpus.mmsd2),
        ("TweetEval irony", corpus.tweeteval),
        ("iSarcasmEval", corpus.isarcasm),
    ):
        posts = validation(read("valid"))
        scored, labels = logits(posts), np.array([post.sarcastic for post in posts])
        report[f"AUC, {name} text"] = float(roc_auc_score(labels, scored))
        positives.append(scored[labels])
    # Half of the everyday posts that training never saw are left for `evaluate`.
    ordinary = [logits(validation(read("valid"))) for read in (corpus.mvsa, corpus.everyday)]
    pictured = [post for post in corpus.mvsa("valid") if post.picture in regions]
    shift = float(np.mean(logits(pictured, pictures=True) - logits(pictured))) if pictured else 0

    cut = max(map(false_alarm_cut, ordinary))
    report["Ordinary posts flagged"] = float(np.mean(np.concatenate(ordinary) >= cut))
    report["Sarcastic MMSD2.0 posts found"] = float(np.mean(positives[0] >= cut))
    return fit_calibration(np.concatenate(positives), np.concatenate(ordinary), shift, cut), report


def false_alarm_cut(ordinary: Logits) -> float:
    return float(np.quantile(ordinary, 1 - FALSE_ALARM_RATE))


def fit_calibration(
    sarcastic: Logits, ordinary: Logits, picture_shift: float, cut: float
) -> Calibration:
    slope, intercept = _platt(sarcastic, ordinary)
    # Where the classes stand well apart, the gap is shared, or any new ordinary post could be cut.
    sides = np.array([cut, min(sarcastic[sarcastic >= cut], default=cut)])
    threshold = float(expit(slope * sides + intercept).mean())
    return Calibration(
        slope=round(slope, 4),
        intercept=round(intercept, 4),
        picture_shift=round(picture_shift, 4),
        threshold=round(threshold, 4),
    )


def _platt(sarcastic: Logits, ordinary: Logits) -> tuple[float, float]:
    labels = np.repeat([1, 0], [len(sarcastic), len(ordinary)])
    weights = np.where(
        labels, FEED_SARCASM_RATE / len(sarcastic), (1 - FEED_SARCASM_RATE) / len(ordinary)
    )
    logits = np.concatenate([sarcastic, ordinary])[:, None]
    fitted = LogisticRegression(C=100).fit(logits, labels, sample_weight=weights * len(labels))
    # A slope that is not positive would turn the ranking over.
    return max(float(fitted.coef_[0, 0]), 0.01), float(fitted.intercept_[0])
