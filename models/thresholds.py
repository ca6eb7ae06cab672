"""Choosing a threshold from the scores of a user's own posts."""

from collections.abc import Sequence

from deadpan.models.errors import ModelError

FEWEST_FLAGGED = 5
"""A precision measured on fewer posts than this means nothing."""


def for_share(scores: Sequence[float], share: float) -> float:
    """The threshold that flags `share` of these posts."""
    flagged = round(share * len(scores))
    if flagged < 1:
        raise ModelError(f"{share:.2%} of {len(scores)} posts is less than one. Give more posts.")
    return sorted(scores, reverse=True)[flagged - 1]


def for_precision(scores: Sequence[float], labels: Sequence[bool], precision: float) -> float:
    """The threshold that finds the most sarcasm while at least `precision` of flags are right."""
    if all(labels) or not any(labels):
        raise ModelError("Precision needs both sarcastic and ordinary posts among the labels.")
    ranked = sorted(zip(scores, labels, strict=True), reverse=True)
    right, found, best, threshold = 0, 0, 0.0, None
    for flagged, (score, label) in enumerate(ranked, 1):
        right += label
        tied = flagged < len(ranked) and ranked[flagged][0] == score
        if flagged >= FEWEST_FLAGGED and not tied:
            best = max(best, right / flagged)
            if right / flagged >= precision and right > found:
                found, threshold = right, score
    if threshold is None:
        raise ModelError(
            f"No threshold reaches a precision of {precision:.0%} on these {len(ranked)} posts. "
            f"The best, with at least {FEWEST_FLAGGED} flagged, is {best:.0%}."
        )
    return threshold
