"""What the explainer learns from in a round on real feeds."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from deadpan.models.leash import Leash
from deadpan.models.text import for_explainer, tidy
from deadpan.models.training.corpus import Corpus, Explained, keep_pictures
from deadpan.models.training.feeds import FeedPost, Feeds, invented_customers
from deadpan.models.training.live_pairs import as_live
from deadpan.models.training.recipes import ExplainerRound

_LENT_PICTURES = 0.2
"""Few of these posts have a picture, and having one must not come to mean the style of MORE."""

_MOST_STRAYS = 1
"""A meaning with more words that its post lacks would only teach the explainer to invent."""


class MeaningMixture:
    def __init__(self, corpus: Corpus, pictures: Sequence[Path]) -> None:
        self._posts, self._pictures = Feeds(corpus).posts("train"), pictures
        self._more = corpus.without_test_texts(keep_pictures(corpus.more("train"), set(pictures)))

    def draw(self, round_: ExplainerRound, seed: int) -> list[Explained]:
        chance = random.Random(seed)

        def some(pairs: list[Explained], count: int) -> list[Explained]:
            close = [p for p in pairs if Leash(p.text).strays(p.meaning) <= _MOST_STRAYS]
            return chance.sample(close, min(count, len(close)))

        def finished(pair: Explained) -> Explained:
            lent = chance.choice(self._pictures) if chance.random() < _LENT_PICTURES else None
            meaning = pair.meaning[0].upper() + pair.meaning[1:]
            return replace(pair, meaning=meaning, picture=pair.picture or lent)

        labelled = [post for post in self._posts if post.round <= round_.labels]
        pairs = some(_explained(labelled), round_.feed_posts)
        pairs += some(_explained(invented_customers()), round_.customer_posts)
        more = [_untagged(as_live(pair, chance, normaliser=2)) for pair in self._more]
        pairs += some(more, round_.more_posts)
        return [*map(finished, pairs)]


def _explained(posts: Sequence[FeedPost]) -> list[Explained]:
    return [
        Explained(for_explainer(post.text, normaliser=2), tidy(post.meaning))
        for post in posts
        if post.sarcasm == "sure" and post.meaning
    ]


def _untagged(pair: Explained) -> Explained:
    """An explanation may use a hashtag's word, but not its sign."""
    return replace(pair, meaning=pair.meaning.replace("#", ""))
