import numpy as np
import pytest

from deadpan.models import thresholds
from deadpan.models.config import Calibration
from deadpan.models.errors import ModelError
from deadpan.models.verdicts import Query, Rules

CALIBRATION = Calibration(slope=2, intercept=-1, picture_shift=0.5, threshold=0.4)
RULES = Rules(CALIBRATION, "model")
OMEGA = [0.1, 0.2, 0.3]


def test_the_score_is_the_calibrated_logit_less_the_pictures_shift():
    assert RULES.judge(Query("a"), 0.5, OMEGA, None).result.score == 0.5
    assert RULES.judge(Query("a"), 1.0, OMEGA, np.zeros((1, 1))).result.score == 0.5


@pytest.mark.parametrize(
    ("logit", "explain", "explained", "status"),
    [
        (5, "sarcastic", True, None),
        (-5, "sarcastic", False, None),
        (-5, "all", True, None),
        (5, "none", False, "explanation_skipped"),
    ],
)
def test_only_what_was_asked_for_goes_to_the_explainer(logit, explain, explained, status):
    found = RULES.judge(Query("a", explain=explain), logit, OMEGA, None)
    assert (found.to_explain is not None, found.result.status) == (explained, status)


def test_a_marker_flags_the_post_and_leaves_its_score_alone():
    result = RULES.judge(Query("fine /s"), -5, OMEGA, None).result
    assert (result.sarcastic, result.marker) == (True, True)
    assert result.score < 0.01


def test_a_users_threshold_replaces_the_models():
    result = Rules(CALIBRATION, "model", 0.9).judge(Query("a"), 1, OMEGA, None).result
    assert (result.sarcastic, result.threshold) == (False, 0.9)


@pytest.mark.parametrize(
    ("query", "status"),
    [
        (Query("hello", lang="en-GB"), None),
        (Query("lol"), None),
        (Query("hello", lang="de"), "unsupported_language"),
        (Query("El vuelo sale a las nueve y todavía estamos esperando."), "unsupported_language"),
        (Query("  "), "nothing_to_score"),
    ],
)
def test_posts_the_models_cannot_read_are_not_scored(query, status):
    outcome = RULES.unscored(query)
    assert (outcome and outcome.result.status) == status


def test_a_threshold_for_a_share_flags_that_share():
    assert thresholds.for_share([n / 100 for n in range(100)], 0.1) == 0.9


def test_a_threshold_for_a_precision_finds_the_most_that_it_can():
    scores = [n / 10 for n in range(10, 0, -1)]
    labels = [1, 1, 0, 1, 1, 1, 0, 0, 1, 0]
    assert thresholds.for_precision(scores, labels, 0.8) == 0.5
    with pytest.raises(ModelError, match=r"The best.* is 83%"):
        thresholds.for_precision(scores, labels, 0.9)
