import sys
import unicodedata
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.models import language
from deadpan.models.text import for_detector, for_explainer
from deadpan.streaming.selection.words import fold
from deadpan.unicode import nfkc


@pytest.fixture
def runs_sorted(monkeypatch):
    """The longest run of marks in each text that Python is asked to normalise."""
    longest, normalize = [], unicodedata.normalize

    def counting(form, text):
        marks = (unicodedata.combining(normalize("NFKD", one)[0]) > 0 for one in text)
        longest.append(max((len(list(run)) for mark, run in groupby(marks) if mark), default=0))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", counting)
    return longest


@pytest.mark.parametrize("function", [fold, for_detector, for_explainer, language.detect])
@pytest.mark.parametrize(
    "marks", ["\u0f73", "\u0f75", "\u0316\u0345", "\u0301\uff9e", "\u0301\ufe0f\u0316"]
)
def test_no_text_function_sorts_a_long_run_of_marks(function, marks, runs_sorted):
    function("train " + marks * 1_000)

    assert 0 < max(runs_sorted) <= 30


def test_every_mark_of_unicode_counts_towards_a_run(runs_sorted):
    decomposed = filter(unicodedata.decomposition, map(chr, range(sys.maxunicode + 1)))
    marks = [one for one in map(chr, range(0x20000)) if unicodedata.combining(one)]

    nfkc("".join(one * 31 for one in marks))
    nfkc("".join(one * 31 for one in decomposed if unicodedata.category(one) in ("Lm", "Mn")))

    assert max(runs_sorted) <= 30


@given(st.lists(st.text(max_size=25) | st.sampled_from(["e\u0301" + "🙄" * 40, "ｶ\uff9e" * 40])))
def test_ordinary_text_is_normalised_as_python_does(words):
    text = " ".join(words)

    assert nfkc(text) == unicodedata.normalize("NFKC", text)
