"""Which posts the detector learns from, arranged so that no shortcut predicts the label."""

import random
from dataclasses import replace
from itertools import cycle, islice

from deadpan.models.text import few_words
from deadpan.models.training.corpus import (
    Corpus,
    Labelled,
    invented_ordinary,
    invented_pairs,
    keep_pictures,
    sample,
)
from deadpan.models.training.picture_pools import PicturePools
from deadpan.models.training.recipes import Amounts

PICTURE_SHARE = 0.15
"""The share of each class that carries a picture from each pool."""

_MOST_PICTURE_WORDS = 24


def mixed_posts(
    corpus: Corpus, amounts: Amounts, pools: PicturePools, epoch: int
) -> list[Labelled]:
    def pictured_first(posts: list[Labelled], count: int | None) -> list[Labelled]:
        kept = keep_pictures(sample(posts, None), set(pools.all))
        return sorted(kept, key=lambda post: post.picture is None)[:count]

    def some(posts: list[Labelled]) -> list[Labelled]:
        return sample(posts, amounts.other_posts)

    # Each epoch takes the next everyday posts, for a broader idea of what is ordinary.
    everyday = sample(corpus.everyday("train"), None)
    count = min(amounts.everyday_posts or len(everyday), len(everyday))
    # A sarcastic tweet beside its plain reading shows that the topic is not the signal.
    pairs = sample(corpus.sign("train"), amounts.sign_pairs)
    rephrased = [Labelled(pair.meaning, False) for pair in corpus.rephrased("train")]
    invented = [Labelled(pair.text, True) for pair in invented_pairs()] + invented_ordinary()
    # The small sets are nearest to live feeds, so they count twice.
    twice = some(corpus.tweeteval("train")) + some(corpus.isarcasm("train")) + some(invented)
    return corpus.without_test_texts(
        pictured_first(corpus.mmsd2("train"), amounts.mmsd_posts)
        + pictured_first(corpus.mvsa("train"), amounts.other_posts)
        + list(islice(cycle(everyday), epoch * count, (epoch + 1) * count))
        + [Labelled(pair.text, True) for pair in pairs]
        + [Labelled(pair.meaning, False) for pair in pairs]
        + some(rephrased)
        + 2 * twice
    )


def balance_pictures(posts: list[Labelled], pools: PicturePools, seed: int) -> list[Labelled]:
    """Lend pictures to posts that have none, until a picture's source says nothing of the label.

    Left alone, every MMSD picture marks a sarcastic post and every MVSA picture an ordinary one,
    and the picture branch learns to tell the two collections apart instead.
    """
    chance = random.Random(seed)
    balanced = []
    for label in (False, True):
        members = [post for post in posts if post.sarcastic == label]
        chance.shuffle(members)
        quota = round(PICTURE_SHARE * len(members))
        own_pool, other_pool = pools.sarcastic, pools.ordinary
        if not label:
            own_pool, other_pool = other_pool, own_pool
        members.sort(key=lambda post: post.picture is None)
        for rank, post in enumerate(members):
            picture = None
            if rank < quota:
                picture = post.picture or chance.choice(own_pool)
            elif rank < 2 * quota:
                picture = chance.choice(other_pool)
            balanced.append(replace(post, picture=picture))
    return balanced


def balance_picture_words(posts: list[Labelled], seed: int) -> list[Labelled]:
    """Keep the words of some pictures, mostly where `--ocr auto` would read them.

    Only MMSD's pictures have been read, and most of those belong to sarcastic posts. Ordinary
    posts therefore borrow the words of ordinary pictures, until having words says nothing.
    """
    chance = random.Random(seed)
    lendable = [post.picture_words for post in posts if post.picture_words and not post.sarcastic]

    def with_words(post: Labelled, words: str | None) -> Labelled:
        start = " ".join((words or "").split()[:_MOST_PICTURE_WORDS])
        return replace(post, picture_words=start or None)

    kept = []
    for post in posts:
        keep = post.picture_words and chance.random() < (0.6 if few_words(post.text) else 0.05)
        kept.append(with_words(post, post.picture_words if keep else None))
    sarcastic = [post for post in kept if post.sarcastic]
    ordinary = [post for post in kept if not post.sarcastic]
    share = sum(bool(post.picture_words) for post in sarcastic) / max(1, len(sarcastic))
    missing = round(share * len(ordinary)) - sum(bool(post.picture_words) for post in ordinary)
    chance.shuffle(ordinary)
    ordinary.sort(key=lambda post: (bool(post.picture_words), not few_words(post.text)))
    borrowers = max(0, missing) if lendable else 0
    lent = [with_words(post, chance.choice(lendable)) for post in ordinary[:borrowers]]
    return sarcastic + lent + ordinary[borrowers:]
