"""What the detector learns from in one round on the real feeds."""

import math
import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import TypeVar, get_args

from deadpan.models.detector import DetectorNetwork
from deadpan.models.passages import Passage
from deadpan.models.training.baseline import word_model
from deadpan.models.training.corpus import Corpus, Labelled
from deadpan.models.training.crossed import ANY, PLAIN_OR_LOVELY, Gallery, crossed_examples
from deadpan.models.training.detector import Example
from deadpan.models.training.feeds import FeedPost, Feeds, Sarcasm, invented_customers
from deadpan.models.training.recipes import Round
from deadpan.models.training.set_phrases import set_phrases

AnyPost = TypeVar("AnyPost", FeedPost, Labelled)

_LABELS = {"no": 0.0, "unsure": 0.6, "sure": 1.0}
_RICH_IN_SARCASM = 1.0
"""The bias of the research sets and of the tagged posts, which were collected for their sarcasm."""
_PICTURE_SHARE = 0.2
_DETECTORS_PICKS = 3
"""From this round of labelling on, many ordinary posts are ones that fooled the detector."""
_NO_NAME = re.compile(r"the|an?|of|to|s|author|in|and|for|on|their|people")


class FeedMixture:
    """Each round draws the posts that earlier rounds saw least."""

    def __init__(
        self, network: DetectorNetwork, corpus: Corpus, gallery: Gallery, seed: int
    ) -> None:
        self._network, self._gallery, self._posts = network, gallery, Feeds(corpus).posts("train")
        self._mmsd = corpus.without_test_texts(corpus.mmsd2("train"))
        self._irony = corpus.tweeteval("train") + corpus.isarcasm("train")
        self._chance, self._seen = random.Random(seed), set[str]()

    def draw(self, round_: Round) -> list[Example]:
        posts = self._most_telling_first([p for p in self._posts if p.round <= round_.labels])
        wanted = zip(
            get_args(Sarcasm), (round_.ordinary, round_.unsure, round_.sarcastic), strict=True
        )
        drawn = [
            post
            for sarcasm, counts in wanted
            for feed, count in counts.items()
            for post in [p for p in posts if (p.feed, p.sarcasm) == (feed, sarcasm)][:count]
        ]
        drawn += self._least_seen(invented_customers(), round_.customer_posts)
        research = self._least_seen(self._mmsd, round_.mmsd_posts)
        research += self._least_seen(self._irony, round_.irony_posts)
        self._seen |= {post.text for post in drawn} | {post.text for post in research}
        return [
            *map(self._example, drawn),
            *self._research_examples(research),
            *crossed_examples(self._network, self._gallery, round_.crossed_posts, self._chance),
            *set_phrases(self._network, round_.invented_posts, self._chance),
        ]

    def _least_seen(self, posts: Sequence[AnyPost], count: int) -> list[AnyPost]:
        shuffled = self._chance.sample(posts, len(posts))
        return sorted(shuffled, key=lambda post: post.text in self._seen)[:count]

    def _most_telling_first(self, posts: list[FeedPost]) -> list[FeedPost]:
        """A weighted shuffle: posts worded like sarcasm teach most, as do those with sentiment."""
        if not posts:
            return []
        texts = [post.text for post in posts]
        model = word_model().fit(texts, [post.sarcasm != "no" for post in posts])

        def weight(post: FeedPost, likeness: float) -> float:
            worded = likeness if post.sarcasm == "no" and post.round < _DETECTORS_PICKS else 1
            return worded * {None: 1, "positive": 6}.get(post.sentiment, 4)

        keys = [
            (post.text in self._seen, -math.log(1 - self._chance.random()) / weight(post, likeness))
            for post, likeness in zip(posts, model.predict_proba(texts)[:, 1], strict=True)
        ]
        return [posts[index] for index in sorted(range(len(posts)), key=keys.__getitem__)]

    def _example(self, post: FeedPost) -> Example:
        passage = self._network.reader(post.text).passages[0]
        example = Example(
            passage.tokens,
            None,
            _LABELS[post.sarcasm],
            _RICH_IN_SARCASM if post.feed == "tagged" else 0,
            "negative" if post.sarcasm == "sure" else post.sentiment,
            target_tokens(passage, post.target) if post.target else None,
        )
        return self._with_a_lent_picture(example)

    def _research_examples(self, posts: Sequence[Labelled]) -> Iterable[Example]:
        for post in posts:
            tokens = self._network.reader(post.text).passages[0].tokens
            yield self._with_a_lent_picture(Example(tokens, None, post.sarcastic, _RICH_IN_SARCASM))

    def _with_a_lent_picture(self, example: Example) -> Example:
        """Most posts mean the same beside any picture. Praise beside an awful one may not."""
        if self._chance.random() >= _PICTURE_SHARE:
            return example
        settled = example.sarcastic or example.sentiment in ("negative", "neutral")
        picture = self._gallery.draw(ANY if settled else PLAIN_OR_LOVELY, self._chance)
        return replace(example, picture=picture)


def target_tokens(passage: Passage, target: str) -> tuple[int, int]:
    """The longest run of the target's words that the post has; or the first token, for none."""
    words = list(re.finditer(r"[@#]?\w+", passage.text))
    wanted = re.findall(r"\w+", target.lower())
    own = [word[0].lower().lstrip("@#") for word in words]
    run = SequenceMatcher(None, own, wanted, autojunk=False).find_longest_match()
    if all(map(_NO_NAME.fullmatch, own[run.a : run.a + run.size])):
        return 0, 0
    left, right = words[run.a].start(), words[run.a + run.size - 1].end()
    inside = [n for n, (start, end) in enumerate(passage.spans, 1) if start < right and end > left]
    return (inside[0], inside[-1]) if inside else (0, 0)
