import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.analytics import ranking
from deadpan.analytics.rates import Rate


def posts(*groups):
    """Each group is a text, and how many sarcastic and other posts have it."""
    rows = [(text, n < yes) for text, yes, no in groups for n in range(yes + no)]
    return pl.LazyFrame(rows, {"text": pl.String, "sarcastic": pl.Boolean}, orient="row")


def terms(*groups, **options):
    background = ("pleasant flight", 50, 950)
    return ranking.unusual_terms(posts(*groups, background), 10, **options)["term"].to_list()


def test_the_interval_matches_newcombes_worked_example():
    rate = Rate.of(81, 263)
    assert (rate.low, rate.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_reposts_do_not_narrow_an_interval():
    assert Rate.of(500, 1000, reposts=990) == Rate.of(5, 10)


def test_80_of_100_beats_4_of_4_and_1_of_1_is_not_listed():
    assert terms(("once", 1, 0), ("few", 4, 0), ("many", 80, 20)) == ["many", "few"]


def test_accounts_are_ranked_the_same_way():
    rows = posts(("once", 1, 0), ("few", 4, 0), ("many", 80, 20)).rename({"text": "author"})
    ranked = ranking.unusual_accounts(rows, 0.1, 10)
    assert ranked.select("term", "posts", "sarcastic").rows() == [("many", 100, 80), ("few", 4, 4)]


def test_a_phrase_stands_for_its_words_and_counts_once_a_post():
    rows = posts(("Another delay, another DELAY", 30, 5), ("pleasant flight", 5, 200))
    assert ranking.unusual_terms(rows, 5).select("term", "posts").rows() == [("another delay", 35)]


def test_links_handles_fillers_and_markers_are_not_terms():
    assert terms(("@acme it is the https://a.example/x #sarcasm /s #bags", 40, 0)) == ["#bags"]


def test_a_copied_joke_gives_one_distinct_term():
    joke = ("Splendid. Marvellous. Perfect.", 40, 0)
    assert (len(terms(joke)), terms(joke, distinct=True)) == (3, ["marvellous"])


def test_among_thousands_of_words_luck_alone_lists_none():
    chance = random.Random(1)
    rows = [
        (" ".join(f"w{chance.randrange(5000)}" for _ in range(8)), chance.random() < 0.1)
        for _ in range(3000)
    ]
    noise = pl.LazyFrame(rows, ["text", "sarcastic"], orient="row")
    assert ranking.unusual_terms(noise, 10).is_empty()


def test_many_posts_are_counted_in_a_sample(monkeypatch):
    monkeypatch.setattr(ranking, "MOST_TEXTS", 200)
    ranked = ranking.unusual_terms(posts(("delay", 100, 0), ("fine", 0, 900)), 5)
    assert ranked.select("term", "posts").rows() == [("delay", 20)]


@given(st.lists(st.tuples(st.none() | st.text(), st.none() | st.booleans()), max_size=6))
def test_any_text_is_ranked_without_error(rows):
    frame = pl.LazyFrame(rows * 5, {"text": pl.String, "sarcastic": pl.Boolean}, orient="row")
    ranked = ranking.unusual_terms(frame, 3)
    assert ranked.columns == ["term", "posts", "sarcastic", "rate", "lower_bound"]
    assert (ranked["lower_bound"] <= ranked["rate"]).all()
