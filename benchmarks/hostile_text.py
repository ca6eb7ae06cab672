"""Looks for text that a post's text functions take more than linear time over.

    python -m benchmarks.hostile_text --seconds 60

Each trial repeats a short run of awkward characters between a random start and end, and compares
the CPU time for that text with the time for one an eighth as long.
"""

import argparse
import random
import time
from collections.abc import Callable

from deadpan.inputs.formats import text as markup
from deadpan.models import language, sentences, text
from deadpan.records import Post
from deadpan.streaming.selection.selector import Selector
from deadpan.streaming.selection.settings import SelectionSettings

_PIECES = [
    *"\u0f73\u0f75\u0344\u0301\u0316\u0345\u0327\uff9e\u0e48\u0e38\u1100\u1161\u11a8\ufdfa",
    *"\u200d\ufe0f\u20e3\u202e\u3000\U0001f1e9\U0001f3fb\U0001f468\U000e0067🙄İß™ノ益я",
    *" \n\t.,!?:;'\"#@&<>()[]/\\-_$a1",
    *("http", "https://", "www.", "rt ", "/s", "&#", "&amp;", "<a ", "<user>", "emoji_", "train"),
]
_GROWTH = 8
_MOST_TIME_GROWTH = 3 * _GROWTH
_NOISE_S = 0.01

_selector = Selector(SelectionSettings(watch=["w=train,a,@a,#a,lang:en,-aa"]), language.detect)
_FUNCTIONS: dict[str, Callable[[str], object]] = {
    "selection": lambda t: _selector.keep(Post(text=t, author=t, hashtags=(t,)), "key"),
    "language": language.detect,
    "has_marker": text.has_marker,
    "for_detector": text.for_detector,
    "for_explainer": text.for_explainer,
    "few_words": text.few_words,
    "with_picture_words": lambda t: text.with_picture_words(t, t),
    "as_sentence": lambda t: sentences.as_sentence("@a is late", t),
    "html_to_text": markup.html_to_text,
    "hashtags_in": markup.hashtags_in,
    "mentions_in": lambda t: markup.mentions_in(t, None),
}


def _seconds(function: Callable[[str], object], argument: str) -> float:
    started = time.process_time()
    function(argument)
    return time.process_time() - started


def _grows_too_fast(function: Callable[[str], object], short: str, long: str) -> bool:
    for _ in range(3):  # A pause for garbage collection does not come three times running.
        slow = _seconds(function, long)
        if slow < _NOISE_S or slow < _MOST_TIME_GROWTH * _seconds(function, short):
            return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    chance = random.Random(arguments.seed)
    trials = findings = 0
    until = time.process_time() + arguments.seconds
    while time.process_time() < until:
        start, unit, end = ("".join(chance.choices(_PIECES, k=chance.randint(1, 2))) for _ in "123")
        # The models read 2,000 characters, so growth has to be looked for below that as well.
        repeats = chance.choice((1_900, 16_000)) // _GROWTH // len(unit)
        short, long = (start + unit * times + end for times in (repeats, repeats * _GROWTH))
        for name, function in _FUNCTIONS.items():
            if _grows_too_fast(function, short, long):
                print(f"{name}: {start!a} + {unit!a} * {repeats * _GROWTH} + {end!a}")
                findings += 1
        trials += 1
    print(f"{trials} texts through {len(_FUNCTIONS)} functions: {findings} findings")
    raise SystemExit(bool(findings))


if __name__ == "__main__":
    main()
