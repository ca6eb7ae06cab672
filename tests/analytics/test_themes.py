import random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deadpan.analytics import themes
from deadpan.analytics.kinds import IS_COMPLAINT
from deadpan.analytics.matching import has_theme
from deadpan.analytics.themes import find_targets, find_themes

SCHEMA = dict.fromkeys(
    ["key", "author", "text", "sentiment", "target", "repost_of", "created_at"], pl.String
) | {"sarcastic": pl.Boolean}
OPENINGS = [
    "@bigbank",
    "Terrible, @bigbank.",
    "Thanks @bigbank,",
    "BigBank, my account:",
    "Two hours!",
]
CHAT = ["a question on my account", "I opened an account", "the new branch is lovely"]


def feed(*groups):
    """Each group is the ways to word a complaint, and how many posts there are of it."""
    chance = random.Random(0)
    texts = [(chance.choice(ways), "negative") for ways, size in groups for _ in range(size)]
    texts += [(chance.choice(CHAT), "neutral") for _ in range(150)]
    return frame(
        {"text": f"{chance.choice(OPENINGS)} {text}", "sentiment": sentiment}
        for text, sentiment in texts
    )


def frame(rows):
    usual = {"sarcastic": False, "sentiment": "negative"}
    return pl.LazyFrame([usual | {"key": str(n)} | row for n, row in enumerate(rows)], SCHEMA)


CARD = ["declined card again", "the card was declined", "why a declined card?", "cards declining"]
HOLD = ["I am on hold", "still on hold", "on hold since Monday"]
FEES = ["what are these fees", "another fee", "so many fees"]


def test_themes_read_as_phrases_on_any_subject_with_their_usual_counts():
    found = find_themes(
        feed((CARD, 90), (HOLD, 40), (FEES, 20)), feed((CARD, 30), (FEES, 60)), periods=3
    )
    assert [(theme.name, theme.posts, theme.usual) for theme in found] == [
        ("declined card", 90, 10),
        ("on hold", 40, 0),
        ("fees", 20, 20),
    ]
    assert all("hold" in example.text for example in found[1].examples)


def test_a_few_calm_mentions_on_a_bad_day_do_not_hide_its_theme():
    calm = [{"text": text, "sentiment": "neutral"} for text in [*CHAT * 3, *HOLD]]
    today = frame([*calm, *({"text": text} for text in HOLD * 10 + FEES * 10)])
    assert "on hold" in [theme.name for theme in find_themes(today, feed((HOLD, 20), (FEES, 60)))]


def test_counts_are_exact_when_themes_come_from_a_sample(monkeypatch):
    monkeypatch.setattr(themes, "_SAMPLE", 100)
    posts = feed((CARD, 500), (HOLD, 300))
    assert [theme.posts for theme in find_themes(posts, posts.clear())] == [500, 300]


@pytest.mark.parametrize(
    "copy", [{"author": "one"}, {"repost_of": "1"}, {"text": "RT @one: the vault leaks"}]
)
def test_one_voice_repeated_is_no_theme(copy):
    posts = pl.concat([feed((HOLD, 40)), frame([{"text": "the vault leaks"} | copy] * 200)])
    assert [theme.name for theme in find_themes(posts, posts.clear())] == ["on hold"]


def test_targets_are_counted_in_any_letter_case():
    posts = frame(
        {"target": target} for target in ["@Acme", "@acme", "your app", "the app", "App", None]
    )
    found = find_targets(posts, posts.head(1), periods=2)
    assert [(own.name, own.posts, own.usual) for own in found] == [("app", 3, 0), ("@acme", 2, 0.5)]


@settings(max_examples=3)
@given(st.lists(st.none() | st.text(), min_size=30))
def test_any_text_is_read_without_error(texts):
    posts = frame({"text": text} for text in texts * 5)
    assert all(theme.posts for theme in find_themes(posts, posts))


def test_real_themes_fall_into_the_topics_that_people_gave(shared):
    rows = pl.read_ndjson(shared / "data/feeds/airline_valid.jsonl", infer_schema_length=None)
    posts = rows.with_columns(key="id", sarcastic=False, repost_of=None).lazy()
    clear = set()
    for theme in find_themes(posts, posts.clear()):
        topics = posts.filter(IS_COMPLAINT, has_theme(theme.name)).collect()["topic"]
        topic, size = topics.value_counts(sort=True).row(0)
        if size > theme.posts / 2:
            clear.add(topic)
    assert clear >= {"Customer Service Issue", "Late Flight", "Cancelled Flight", "Lost Luggage"}
