import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.models.checkpoint import Checkpoint
from deadpan.models.passages import MOST_PASSAGES, Reader
from deadpan.models.text import MAX_CHARACTERS
from deadpan.models.training.feed_mixture import target_tokens

CONFIG = Checkpoint.open().detector.model_copy(update={"normaliser": 2, "max_tokens": 72})
PLAIN = "We went to the shop on Monday and bought some things for the house. "
STING = "Oh great, another delay. Just what I needed today!"


@pytest.fixture(scope="module")
def read():
    return Reader(CONFIG)


@pytest.mark.parametrize(
    ("caption", "texts"),
    [("So good", ["So good", "So good Closed"]), ("https://t.co/abc", ["Closed"])],
)
def test_a_caption_is_read_both_alone_and_with_its_pictures_words(read, caption, texts):
    reading = read(caption, "Closed")
    assert [passage.text for passage in reading.passages] == texts
    assert not reading.long  # So the explainer is given both.


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("@acme @sam.bsky.social thanks!!!!!!", "<user> thanks !!!"),
        ("RT @acme: Tea &amp; cake https://t.co/abc", "Tea  &\ncake"),
        ("order 1234567 🙄🙄🙄", "order 7654321 🙄"),
        ("Lovely #sarcasm", "Lovely"),
    ],
)
def test_what_says_nothing_of_sarcasm_does_not_reach_the_detector(read, one, other):
    assert read(one).passages[0].tokens == read(other).passages[0].tokens


def test_capitals_reach_the_detector(read):
    assert read("just GREAT").passages[0].tokens != read("just great").passages[0].tokens


def test_a_short_post_is_one_passage(read):
    assert [passage.text for passage in read(PLAIN + STING).passages] == [PLAIN + STING]


@pytest.mark.parametrize("sentences", [6, 11, 50])
def test_the_end_of_a_long_post_is_also_read_nearly_alone(read, sentences):
    passages, whole, _ = read(PLAIN * sentences + STING)
    assert whole
    assert passages[-1].text in STING or passages[-1].text == PLAIN + STING
    assert any(passage.text.endswith(STING) for passage in passages)


@pytest.mark.parametrize("text", [PLAIN * 100, "🙄😀" * (MAX_CHARACTERS // 2)])
def test_a_post_past_the_limits_is_cut_and_says_so(read, text):
    passages, whole, _ = read(text)
    assert not whole
    assert len(passages) <= MOST_PASSAGES


@given(
    st.lists(st.sampled_from(["word ", "Stop. ", "@a ", "🙄", "é", "\n", "123456"]), max_size=300)
)
def test_passages_fit_the_model_and_leave_nothing_out(read, pieces):
    passages, whole, _ = read("first " + "".join(pieces) + " last")
    assert whole
    assert all(len(p.tokens) == len(p.spans) + 2 <= CONFIG.max_tokens for p in passages)
    assert passages[0].text.startswith("first")
    assert passages[-1].text.endswith("last")
    assert sum(p.text.count("word") for p in passages) >= pieces.count("word ")


@pytest.mark.parametrize(
    ("target", "words"),
    [("@acme", "@acme "), ("the new iOS update", "new iOS update"), ("the author's luck", "")],
)
def test_a_labelled_target_is_found_among_the_tokens(read, target, words):
    [passage] = read("🙄 @acme the best part is your new iOS update").passages
    first, last = target_tokens(passage, target)
    found = passage.text[passage.spans[first - 1][0] : passage.spans[last - 1][1]] if first else ""
    assert found == words
