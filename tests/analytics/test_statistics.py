from fractions import Fraction
from math import comb

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from deadpan.analytics.statistics import spike_p_value

periods = st.integers(0, 200).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@given(periods, periods)
@example((0, 0), (0, 0))
@example((5, 5), (0, 0))
@example((5, 5), (7, 7))
@example((45, 300), (270, 5400))
def test_any_counts_give_the_exact_hypergeometric_tail(window, baseline):
    (flagged, posts), (baseline_flagged, baseline_posts) = window, baseline
    total = flagged + baseline_flagged
    ways = sum(comb(posts, k) * comb(baseline_posts, total - k) for k in range(flagged, total + 1))
    exact = Fraction(ways, comb(posts + baseline_posts, total))
    assert spike_p_value(*window, *baseline) == pytest.approx(float(exact), rel=1e-8, abs=0)


def test_millions_of_posts_neither_overflow_nor_underflow():
    assert spike_p_value(100_000, 10**6, 10**6, 10**7) == pytest.approx(0.5, abs=0.01)
    assert spike_p_value(1, 10**6, 10**6, 10**7) == 1
    assert spike_p_value(300_000, 10**6, 10**6, 10**7) == 0


def test_more_flagged_than_posts_is_refused():
    with pytest.raises(ValueError, match="between 0"):
        spike_p_value(3, 2, 0, 10)
