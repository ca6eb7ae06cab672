import pytest

from deadpan.models import backbones
from deadpan.models.leash import PLAIN_WORDS, Leash, own_tokens, plain_tokens
from deadpan.models.sentences import modest

LEASH = Leash("Thanks @Acme.Air for cancelling flight 214 to Oslo, only $3.50 back")


def passes(sentence):
    begun = all(LEASH.permits(sentence[:end]) for end in range(1, len(sentence) + 1))
    return begun and LEASH.permits(sentence, finished=True) and LEASH.holds(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "The author is annoyed at @Acme.Air for cancelling flight 214.",
        "The author isn't happy that flights to Oslo were cancelled, with $3.50 back.",
    ],
)
def test_the_posts_words_their_inflections_and_plain_words_pass(sentence):
    assert passes(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "The author is annoyed at trump.",
        "The author is annoyed at @Acme.",
        "The author is annoyed at @author.",
        "The flight is 21.",
        "The author got $50.3 back.",
        "The author got two back.",
        "The flight to Osl was bad.",
        "The flight to Oslos was bad.",
    ],
)
def test_a_name_handle_or_number_that_the_post_lacks_does_not(sentence):
    assert not passes(sentence)


def test_the_plain_words_hold_no_name_and_no_number():
    assert all(word.isalpha() and word.islower() for word in PLAIN_WORDS)
    assert not PLAIN_WORDS & {"one", "two", "ten", "hundred", "first", "second", "twice", "half"}


@pytest.mark.slow
def test_the_decoders_tokens_spell_what_the_post_permits_and_no_other_name():
    tokenizer = backbones.load_tokenizer("facebook/bart-base", 16)
    post = "Thanks so much, as ever.@Acme_Air for CANCELLING, to prioritize missing Oslo (-$3.50)"
    offered = plain_tokens(tokenizer) | own_tokens(tokenizer, post)

    def spelt(words):
        return set(tokenizer.encode(words, add_special_tokens=False).ids) <= offered

    assert all(map(spelt, ["The author isn't", " @Acme_Air", " cancelling", " missed Oslo"]))
    assert all(map(spelt, [" $3.50", " prioritizing"]))
    assert not any(map(spelt, [" Trump", " Paris", " 214"]))


def test_the_modest_sentence_names_only_the_target():
    assert modest("@acme") == "The author is unhappy with @acme."
    assert modest("the wifi") == 'The author is unhappy about "the wifi".'
