import random

import polars as pl
import pytest

from deadpan.analytics import ranking
from deadpan.analytics.counts import Rate

SCHEMA = dict.fromkeys(["key", "text", "author", "repost_of", "created_at"], pl.String) | {
    "hashtags": pl.List(pl.String),
    "sarcastic": pl.Boolean,
}


def rank(*groups, background=("pleasant flight", 50, 950)):
    """Each group is a text, and how many sarcastic and other posts have it."""
    rows = [
        {
            "key": f"{text}{n}",
            "text": text,
            "author": text,
            "hashtags": [text],
            "sarcastic": n < yes,
        }
        for text, yes, no in (*groups, background)
        for n in range(yes + no)
    ]
    return ranking.rank(pl.LazyFrame(rows, SCHEMA))


def counts(terms):
    return [(term.term, term.posts, term.sarcastic) for term in terms]


def test_the_interval_matches_newcombes_worked_example():
    rate = Rate.of(81, 263)
    assert (rate.low, rate.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_reposts_do_not_narrow_an_interval():
    assert Rate.of(500, 1000, reposts=990) == Rate.of(5, 10)


def test_80_of_100_beats_4_of_4_and_1_of_1_is_not_listed():
    found = rank(("lone", 1, 0), ("rare", 4, 0), ("common", 80, 20))
    for terms in (found.unusual_phrases, found.unusual_hashtags, found.unusual_accounts):
        assert counts(terms) == [("common", 100, 80), ("rare", 4, 4)]


def test_a_phrase_stands_for_its_words_and_counts_once_a_post():
    found = rank(("Lost luggage, LOST luggage", 30, 5))
    assert counts(found.unusual_phrases) == [("lost luggage", 35, 30)]


def test_links_handles_fillers_markers_and_marked_reposts_are_not_phrases():
    groups = [("@acme it is the https://a.example/x #sarcasm /s", 40, 0), ("RT @a: queue", 40, 0)]
    assert rank(*groups).unusual_phrases == []


def test_among_thousands_of_words_luck_alone_lists_none():
    chance = random.Random(1)
    words = ["".join(chance.choices("bcfhkmrvwz", k=7)) for _ in range(5000)]
    verdicts = (chance.random() < 0.1 for _ in range(3000))
    noise = [(" ".join(chance.choices(words, k=8)), yes, not yes) for yes in verdicts]
    assert rank(*noise, background=("", 0, 0)).unusual_phrases == []


def test_phrases_that_are_found_in_a_sample_are_counted_in_all_the_posts(monkeypatch):
    monkeypatch.setattr(ranking, "_SAMPLE", 200)
    found = rank(("delay", 100, 11))
    assert (counts(found.unusual_phrases), found.phrases_sampled) == ([("delay", 111, 100)], True)
