"""Adapting the detector to a user's own labelled posts."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from deadpan.models.adapters import load_unmerged, trained_weights
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.detector import DetectorNetwork
from deadpan.models.errors import ModelError
from deadpan.models.inference import Detector
from deadpan.models.memo import fingerprint
from deadpan.models.pretrained import choose_device
from deadpan.models.progress import Progress
from deadpan.models.settings import ModelSettings
from deadpan.models.text import for_detector
from deadpan.models.training.calibration import (
    FALSE_ALARM_RATE,
    Logits,
    false_alarm_cut,
    fit_calibration,
)
from deadpan.models.training.corpus import held_out
from deadpan.models.training.detector import Example, fit_detector
from deadpan.models.training.fit import make_trainable
from deadpan.models.training.recipes import Schedule
from deadpan.models.verdicts import Query

SCHEDULE = Schedule(
    epochs=3, batch_size=16, backbone_rate=2e-4, head_rate=1e-4, frozen=r"tone\.axis.*"
)
_FEWEST_OF_EACH = 3


def fine_tune(
    start: Checkpoint,
    posts: Sequence[Query],
    labels: Sequence[bool],
    out: Path,
    device_name: str,
    progress: Progress,
) -> dict[str, tuple[float, float]]:
    """Write the adapted model to `out`. Returns figures before and after, on a held-out fifth."""
    start.check_derivable(out)
    truth, kept_back = np.array(labels, bool), np.array([*map(_kept_back, posts)], bool)
    shares = [(truth == label) & (kept_back == back) for label in (0, 1) for back in (0, 1)]
    if min(share.sum() for share in shares) < _FEWEST_OF_EACH:
        raise ModelError(
            f"{truth.sum()} sarcastic and {(~truth).sum()} ordinary posts are too few to both "
            "train and check on. Label at least 30 of each, and better a few hundred."
        )
    device, config = choose_device(device_name), start.detector
    detect = Detector(start, ModelSettings.on(device.type))
    regions = detect.pictures([post.pictures for post in posts])
    # The labels have no sentiment. Held to its own, the model does not forget how to read it.
    felt = [None if found.result.sarcastic else found.result.sentiment for found in detect(posts)]
    network = DetectorNetwork(config)
    make_trainable(network)
    load_unmerged(network, start.weights("detector"))
    network.to(device).eval()

    def held_out_logits() -> tuple[Logits, Logits]:
        chosen = np.flatnonzero(kept_back).tolist()
        logits, _ = network.predict([posts[i].words for i in chosen], [regions[i] for i in chosen])
        pictured = torch.tensor([regions[i] is not None for i in chosen])
        shifted = (logits - config.calibration.picture_shift * pictured).double().numpy()
        return shifted[truth[chosen]], shifted[~truth[chosen]]

    before = held_out_logits()
    tokens = network.tokenise([post.words for post in posts])
    examples = [
        Example(tokens[i], regions[i], labels[i], sentiment="negative" if labels[i] else felt[i])
        for i in np.flatnonzero(~kept_back).tolist()
    ]
    # Whole weights take far smaller steps than adapters.
    schedule = SCHEDULE if config.lora else SCHEDULE.model_copy(update={"backbone_rate": 1e-5})
    # Named by its inputs, so that new labels never resume an old run.
    run = hashlib.sha256(f"{start.id}{tokens}{labels}".encode()).hexdigest()[:16]
    state = out / "work" / run / "detector.safetensors"
    fit_detector(network, [examples] * schedule.epochs, {}, schedule, state, progress)
    after = held_out_logits()

    calibration = fit_calibration(
        *after, config.calibration.picture_shift, false_alarm_cut(after[1])
    )
    start.derive(out, calibration, trained_weights(network))
    shutil.rmtree(state.parent)
    return {
        "AUC": (_auc(*before), _auc(*after)),
        f"Sarcasm found at {FALSE_ALARM_RATE:.1%} false alarms": (_found(*before), _found(*after)),
    }


def _kept_back(post: Query) -> bool:
    if for_detector(post.words) or not post.pictures:
        return held_out(post.words)
    return fingerprint(post.pictures)[0] % 5 == 0


def _auc(sarcastic: Logits, ordinary: Logits) -> float:
    labels = np.repeat([1, 0], [len(sarcastic), len(ordinary)])
    return float(roc_auc_score(labels, np.concatenate([sarcastic, ordinary])))


def _found(sarcastic: Logits, ordinary: Logits) -> float:
    return float(np.mean(sarcastic >= false_alarm_cut(ordinary)))
