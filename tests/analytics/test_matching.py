import random

import polars as pl
import pytest

from deadpan.analytics.matching import has_term, has_theme, matches_search
from deadpan.errors import StreamError
from deadpan.records import Post
from deadpan.streaming.selection.selector import Selector
from deadpan.streaming.selection.settings import SelectionSettings
from deadpan.streaming.selection.watch import parse_term

SCHEMA = dict.fromkeys(["text", "author", "lang"], pl.String) | dict.fromkeys(
    ["hashtags", "mentions"], pl.List(pl.String)
)
TEXTS = [
    "No ice in my drink #acme",
    "Nice service #acmeair",
    "I can’t stay ON\nHOLD",
    "hold on, I can't",
    "They lost my luggage, @acme.",
    None,
]
PIECES = [
    *(
        "acme",
        "ACME",
        "Ａcme",
        "air",
        "straße",
        "STRASSE",
        "can’t",
        "東京",
        "é",
        "e\u0301",
        "™",
        "İ",
    ),
    *(" ", " ", "\n", "#", "@", ".", "-", "_", "&", "1", "https://a.example/", ".bsky.social"),
]
TERMS = ["acme", '"acme air"', "#acme", "@acme", "@acme.air", "strasse", "can't", "東京", "é", "1."]


def matching(test, rows):
    return pl.DataFrame(rows, SCHEMA).select(pl.arg_where(test)).to_series().to_list()


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ("ice", [0]),
        ("#acme", [0]),
        ("can’t", [2, 3]),
        ("“on hold”", [2]),
        ('"on hold', [2]),
        ("luggage lost", [4]),
        ("@acme", [4]),
        ("flyer1", [1]),
        ("@Flyer1", [1]),
        ("ice, luggage", [0, 4]),
        ("hold -stay", [3]),
        ("-hold lang:en", [0, 1, 4, 5]),
        ("(.*", []),
    ],
)
def test_a_search_takes_the_terms_of_a_watch(search, expected):
    rows = [{"text": text, "author": f"flyer{n}"} for n, text in enumerate(TEXTS)]
    assert matching(matches_search(search), rows) == expected


@pytest.mark.parametrize(("search", "complaint"), [("@", "not a handle"), ("a " * 21, "at most")])
def test_a_slip_in_a_search_is_named(search, complaint):
    with pytest.raises(StreamError, match=complaint):
        matches_search(search)


@pytest.mark.parametrize("term", TERMS)
def test_a_term_finds_the_posts_that_a_watch_keeps(term):
    chance = random.Random(term)
    texts = ["".join(chance.choices(PIECES, k=chance.randrange(7))) for _ in range(4000)]
    watch = Selector(SelectionSettings(watch=[f"w={term}"]), lambda text: None)
    kept = [n for n, text in enumerate(texts) if isinstance(watch.keep(Post(text=text), ""), Post)]
    assert matching(has_term(parse_term(term)), [{"text": text} for text in texts]) == kept


@pytest.mark.parametrize(
    ("theme", "has", "lacks"),
    [
        (
            "cancelled flight",
            "My flights were all canceled",
            "cancelled the car that I had for the flight",
        ),
        ("on hold", "two hours ON hold!", "hold on"),
        ("battery", "#batteries", "batter"),
        ("charged", "stop charging me", "a charger"),
        ("plan", "as planned", "a planet"),
    ],
)
def test_a_theme_takes_in_the_forms_of_its_words(theme, has, lacks):
    assert matching(has_theme(theme), [{"text": has}, {"text": lacks}]) == [0]
