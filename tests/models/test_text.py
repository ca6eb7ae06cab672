import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.models.sentences import as_sentence, only_repeats
from deadpan.models.text import for_detector, for_explainer, has_marker


@pytest.mark.parametrize(
    ("live", "research"),
    [
        ("I can't WAIT for #Monday!", "i ca n't wait for # monday !"),
        ("@acme didn’t   help.", "<user> didn 't help ."),
        ("Only 45 minutes late https://t.co/abc", "only <num> minutes late <url>"),
        ("RT @acme: Tea &amp; cake, please", "tea & cake\\u002c please emoji_206"),
        ("@a @b.bsky.social @c@mastodon.example thanks", "<user> thanks"),
        ("Lovely #sarcasm", "lovely"),
    ],
)
def test_live_and_pretokenised_text_reach_the_detector_alike(live, research):
    assert for_detector(live) == for_detector(research)


def test_emoji_reach_the_detector_as_words():
    assert for_detector("great 🙄") == "great [ face with rolling eyes ]"


def test_the_explainer_keeps_handles_and_numbers():
    assert for_explainer("Thanks @Acme , 45 min late 🙄 /s") == "thanks @acme, 45 min late"
    kept = for_explainer("Thanks @Acme , 45 min LATE 🙄🙄 /s", normaliser=2)
    assert kept == "Thanks @Acme, 45 min LATE [face with rolling eyes]"


@pytest.mark.parametrize("text", ["sure /s", "Sure. /S.", "#Sarcasm yes", "ok # sarcastic"])
def test_an_authors_marker_is_recognised(text):
    assert has_marker(text)


@pytest.mark.parametrize(
    "text", ["100 MB/s", "see /status", "https://a.example/x#sarcasm", "#sarcasmfree", "sarcasm"]
)
def test_lookalikes_are_no_marker(text):
    assert not has_marker(text)


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_becomes_valid_single_spaced_unicode(text):
    for prepared in (for_detector(text), for_explainer(text)):
        assert prepared.encode().decode() == " ".join(prepared.split())


@pytest.mark.parametrize(
    ("generated", "post", "sentence"),
    [
        ("it's not fun in oslo", "So fun in Oslo", "It's not fun in Oslo."),
        ("i hate @acmeair.", "Love you @AcmeAir", "I hate @AcmeAir."),
        ("the author blames Acmeair", "Love you @AcmeAir", "The author blames @AcmeAir."),
        ("Gate A12 and the S23 are bad", "Gate A12, my S23", "Gate A12 and the S23 are bad."),
        ("they hate Best Buy", "Best Buy rocks", "They hate Best Buy."),
        ("easyJet is late", "easyJet, so punctual", "easyJet is late."),
        ("US Air told us little", "Love US Air", "US Air told us little."),
        ("they doubt Nasa", "Sure, NASA", "They doubt NASA."),
        ("it is not GREAT.", "This is just GREAT", "It is not great."),
        ("The Iphone is Bad", "iPhone, how lovely", "The iPhone is bad."),
        (
            "the guy at irs sent an at&t bill",
            "a guy at IRS got my AT&T bill",
            "The guy at IRS sent an AT&T bill.",
        ),
    ],
)
def test_output_becomes_a_sentence_about_the_real_post(generated, post, sentence):
    assert as_sentence(generated, post) == sentence


@pytest.mark.parametrize(
    ("generated", "repeats"),
    [
        ("the author love the long queue.", True),
        ("love the long queue, not bad", True),
        ("the author hates the long queue.", False),
        ("the queue is bad.", False),
    ],
)
def test_an_explanation_with_nothing_of_its_own_only_repeats(generated, repeats):
    post = "Love the long queue" + (", not bad" if "bad" in generated else "")
    assert only_repeats(generated, post) == repeats
