"""Short, plain sarcasm, of which real feeds have too little to teach it: "Great, it broke"."""

import random
from collections.abc import Iterator
from itertools import cycle, islice

from deadpan.models.detector import DetectorNetwork
from deadpan.models.training.corpus import invented, invented_ordinary, invented_pairs
from deadpan.models.training.detector import Example

_CHEERS = ["Great", "Lovely", "Brilliant", "Perfect", "Wonderful", "Fantastic", "Nice", "Awesome"]
_CHEERS += ["Oh good", "Excellent", "Yay", "Amazing", "Super", "Cool", "Marvellous", "Oh great"]
_GROANS = ["Ugh", "Oh no", "Damn", "So annoying", "Sadly", "Help"]


def set_phrases(network: DetectorNetwork, count: int, chance: random.Random) -> list[Example]:
    """Half are a cheer or a groan with some news, and half are the invented posts."""

    def example(text: str, sarcastic: bool, sentiment: str | None) -> Example:
        text = text.lower() if chance.random() < 0.2 else text
        return Example(network.tokenise([text])[0], None, sarcastic, sentiment=sentiment)

    def said(cries: list[str], news: str) -> str:
        cry, opening = chance.choice(cries), news[0].upper() + news[1:]
        forms = f"{cry}, {news}", f"{cry}. {opening}.", f"{opening}. {cry}.", f"{cry}! {opening}"
        return chance.choices(forms, (5, 2, 2, 1))[0]

    def exclaimed() -> Iterator[Example]:
        for line in cycle(invented("mishaps.txt")):
            bad, good = line.split(" | ")
            yield example(said(_CHEERS, bad), True, "negative")
            if chance.random() < 0.6:
                yield example(said(_CHEERS, good), False, "positive")
            if chance.random() < 0.6:
                yield example(chance.choice([said(_GROANS, bad), bad]), False, "negative")

    posts = [(pair.text, True, "negative") for pair in invented_pairs()]
    sincere = [(post.text, False, None) for post in invented_ordinary()]
    drawn = chance.sample([*posts, *sincere], min(count // 2, len(posts) + len(sincere)))
    return [*islice(exclaimed(), count // 2), *(example(*post) for post in drawn)]
