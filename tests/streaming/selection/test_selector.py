from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.errors import SettingsError
from deadpan.records import Deletion, Post, Rejected
from deadpan.settings import load
from deadpan.streaming.selection.selector import Selector
from deadpan.streaming.selection.settings import SelectionSettings
from deadpan.streaming.selection.watch import parse_watch

AIRLINE = 'airline=@acme,#acmeair,"acme air",-jobs'


def detect(text):
    return "de" if "schon wieder" in text else None


def selector(**settings):
    return Selector(SelectionSettings(**settings), detect)


def matches(terms, text="", **fields):
    return selector(watch=[f"w={terms}"]).keep(Post(text=text, **fields), "k") is not None


@pytest.mark.parametrize(
    ("terms", "text"),
    [
        ("acme", "Thanks, ACME!"),
        ("acme", "acme's finest"),
        ("acme", "acmeair and #acme"),
        ("acme", "Acme™ did it again"),
        ("acme", "𝐀𝐂𝐌𝐄"),
        ("acme", "今日もacmeの遅延"),
        ("遅延", "今日も遅延です"),
        ("straße", "STRASSE"),
        ("café", "cafe\u0301"),
        ("joe's", "Joe’s diner"),
        ('"acme air"', "Acme\n  Air again"),
        ("acme air", "acme air again"),
        ("“acme, inc”", "Acme, Inc. again"),
        ("c++", "I love C++."),
        ("❤️", "so much❤"),
        ("@acme", ".@Acme. Thanks"),
        ("@acme", "hello @acme@social.example"),
        ("@acme", "hello @acme.bsky.social"),
        ("@acme.example", "hello @acme.example."),
        ("#acmeair", "late (#AcmeAir)"),
        ("-jobs", "anything else"),
    ],
)
def test_a_term_matches_whole_words_in_any_case(terms, text):
    assert matches(terms, text)


@pytest.mark.parametrize(
    ("terms", "text"),
    [
        ("acme", "acmeair acme_jobs acme2"),
        ("राम", "रामायण"),
        ('"acme air"', "air acme, acme airline"),
        ("a.c", "abc"),
        ("(a+)+$", "aaaa"),
        ("@acme", "acme @acmeair @acme_jobs bob@acme @acme.other.example"),
        ("@acme@one.example", "@acme@two.example"),
        ("#acme", "acme #acmeair https://example.com/#acme"),
        ("acme,-jobs", "acme #Jobs"),
        ('acme,-"we are hiring"', "Acme: we are hiring"),
        ("acme,-@bot", "acme via @bot"),
    ],
)
def test_parts_of_words_patterns_and_excluded_posts_do_not_match(terms, text):
    assert not matches(terms, text)


def test_handles_and_hashtags_match_the_fields_of_a_post_too():
    assert matches("@acme", author="ACME")
    assert matches("@did:plc:abc", author="did:plc:abc")
    assert matches("@acme@one.example", "hi @acme", mentions=("acme@one.example",))
    assert matches("#acmeair", hashtags=("acmeair",))
    assert not matches("acme,-@acmebot", "acme", author="AcmeBot")


def test_the_texts_own_language_wins_and_an_unknown_one_counts_as_english():
    assert matches("acme,lang:de", "acme schon wieder", lang="en-GB")
    assert matches("acme,lang:fr,lang:de", "acme schon wieder", lang="und")
    assert not matches("acme,lang:en", "acme schon wieder")
    assert not matches("acme,lang:en", "something else", lang="en")
    assert not matches("acme,-lang:de", "acme schon wieder")
    assert selector(lang=["EN"]).keep(Post(text="ok"), "k")
    assert not selector(lang=["de,fr"]).keep(Post(text="ok"), "k")


def test_a_kept_post_names_every_watch_that_it_matches():
    chosen = selector(watch=["late=delay", AIRLINE, "rail=train"])
    kept = chosen.keep(Post(text="@acme another delay", watches=("old",)), "k")
    assert kept.watches == ("airline", "late")


def test_deletions_and_rejected_records_pass_every_filter():
    strict = selector(watch=[AIRLINE], lang=["de"], since="1h", sample=1e-9)
    for item in (Deletion(id="1"), Rejected(error="broken", raw=b"{")):
        assert strict.keep(item, "k") is item


def test_since_is_inclusive_until_is_not_and_undated_posts_are_dropped():
    march = selector(since="2026-03-02", until="2026-03-04T01:00+01:00")
    posts = {day: Post(created_at=datetime(2026, 3, day, tzinfo=UTC)) for day in range(1, 6)}
    assert [day for day, post in posts.items() if march.keep(post, "k")] == [2, 3]
    assert march.keep(Post(text="undated"), "k") is None


def test_a_sample_depends_on_the_seed_and_the_key_but_not_on_order():
    def sample(keys, **settings):
        chosen = selector(**settings)
        return {key for key in keys if chosen.keep(Post(key=key), "elsewhere")}

    keys = [str(number) for number in range(2000)]
    tenth = sample(keys, sample=0.1)
    assert 160 < len(tenth) < 240
    assert tenth == sample(reversed(keys), sample=0.1) != sample(keys, sample=0.1, seed=1)
    assert tenth < sample(keys, sample=0.2)
    assert tenth == {key for key in keys if selector(sample=0.1).keep(Post(), key)}


def test_fingerprints_are_equal_for_equal_filters_only():
    one = selector(watch=["a=x,Y", "b=z"], lang=["en", "de"], since="2026-03-02", seed=1)
    same = selector(watch=['b="z"', "a=y, x"], lang="de,en", since="2026-03-02T01:00+01:00")
    assert one.fingerprint == same.fingerprint
    assert selector(since="24h").fingerprint == selector(since="1d").fingerprint
    different = [
        {},
        {"watch": ["a=x"]},
        {"watch": ["a=-x"]},
        {"watch": ["a=#x"]},
        {"watch": ["b=x"]},
        {"lang": ["en"]},
        {"since": "2026-03-02"},
        {"until": "2026-03-02"},
        {"sample": 0.5},
        {"sample": 0.5, "seed": 1},
    ]
    assert len({selector(**each).fingerprint for each in different}) == len(different)


@pytest.mark.parametrize(
    "config",
    [
        f"watch: ['{AIRLINE}']",
        "watch: {airline: '@acme, #acmeair, acme air, -jobs'}",
        "watch: {airline: ['@acme', '#acmeair', acme air, -jobs]}",
        "watch: {airline: {handles: acme, hashtags: ['#acmeair'], terms: acme air, exclude: jobs}}",
    ],
)
def test_every_form_in_the_config_file_gives_the_same_watch(config, tmp_path):
    (tmp_path / "c.yaml").write_text(config + "\nsince: 2026-03-02\nlang: no")
    settings = load(tmp_path / "c.yaml").selection
    assert [parse_watch(line) for line in settings.watch] == [parse_watch(AIRLINE)]
    assert (settings.since, settings.lang) == ("2026-03-02", ["no"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"watch": ["@acme"]}, "--watch: a watch starts with a short name"),
        ({"watch": ["a="]}, "no terms"),
        ({"watch": ['a="acme air']}, "quotes must close"),
        ({"watch": ["a=acme -jobs"]}, "needs commas"),
        ({"watch": ["a=acme OR ajax"]}, "needs commas"),
        ({"watch": ["a=acme,-"]}, "empty"),
        ({"watch": ["a=@"]}, "not a handle"),
        ({"watch": ["a=#acme air"]}, "not a hashtag"),
        ({"watch": ["a=x,-X"]}, "both wanted and excluded"),
        ({"watch": ["a=lang:english"]}, "not a language code"),
        ({"watch": ["a=x", "a=y"]}, "2 watches are called a"),
        ({"watch": {"a": ["x", None]}}, "# starts a comment"),
        ({"watch": {"a": {"handle": "x"}}}, "handle is not one of"),
        ({"since": "yesterday"}, "--since: 'yesterday' is not a time"),
        ({"since": "1h", "until": "2h"}, "must be earlier"),
        ({"sample": 10}, "--sample"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(flags, message):
    with pytest.raises(SettingsError, match=message):
        load(**flags)


@given(st.text(alphabet='ab ,"-@#:\\(*lng', max_size=20), st.text(max_size=20))
def test_any_watch_is_either_refused_or_usable(terms, text):
    try:
        chosen = selector(watch=[f"w={terms}"])
    except ValueError as error:
        refusal = str(error)
    else:
        assert chosen.keep(Post(text=text), "k") in (None, Post(text=text, watches=("w",)))
        return
    assert "in the watch w" in refusal


@pytest.mark.parametrize("filters", [{"watch": ["w=acme"]}, {"lang": "de"}])
def test_an_edit_that_no_longer_matches_outdates_its_earlier_versions(filters):
    edited = datetime(2026, 3, 2, tzinfo=UTC)
    post = Post(platform="x", key="x:1", id="1", author="sam", text="Sorted now", edited_at=edited)

    assert selector(**filters).keep(post, "k") == Deletion(
        platform="x", key="x:1", edited_at=edited
    )
