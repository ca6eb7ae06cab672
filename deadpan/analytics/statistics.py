"""The test that tells a spike from chance."""

from math import exp, lgamma


def spike_p_value(flagged: int, posts: int, baseline_flagged: int, baseline_posts: int) -> float:
    """The chance of this many flagged posts or more, if both periods had the same rate.

    This is Fisher's exact test, one-sided. It holds for small counts, and allows for the
    baseline being a sample too. With no posts in either period it gives 1.
    """
    if not (0 <= flagged <= posts and 0 <= baseline_flagged <= baseline_posts):
        raise ValueError("A flagged count lies between 0 and its number of posts.")
    if flagged * baseline_posts > baseline_flagged * posts:
        return _tail(flagged, posts, baseline_flagged, baseline_posts)
    if flagged == 0 or baseline_flagged == baseline_posts:
        return 1.0
    # The other tail is the short one here: the baseline having more than it does.
    return 1 - _tail(baseline_flagged + 1, baseline_posts, flagged - 1, posts)


def _tail(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """The hypergeometric chance of `hits` or more, for `hits` above its mean."""
    term = exp(
        _log_choose(size, hits)
        + _log_choose(other_size, other_hits)
        - _log_choose(size + other_size, hits + other_hits)
    )
    total = 0.0
    while term > total * 1e-12:
        total += term
        term *= (size - hits) * other_hits / ((hits + 1) * (other_size - other_hits + 1))
        hits, other_hits = hits + 1, other_hits - 1
    return min(total, 1.0)


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
