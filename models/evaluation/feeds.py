"""The detector on the validation posts of real feeds, with unsure posts left out."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from deadpan.models.evaluation import figures, systems
from deadpan.models.evaluation.figures import MODEL, Array, Findings, percent
from deadpan.models.evaluation.systems import Model, Verdicts
from deadpan.models.training.baseline import word_model
from deadpan.models.training.corpus import Corpus, Labelled, sample
from deadpan.models.training.feeds import FeedPost, Feeds
from deadpan.models.verdicts import Query

SECTION, TF_IDF, VADER = "Real feeds", "TF-IDF", "VADER"

_NAMES = {
    "airline": "airlines",
    "support": "other brands",
    "everyday": "general talk",
    "bluesky": "Bluesky",
}
_LONG_POSTS, _PLAIN_CHARACTERS = 50, 350
_VADER_NEUTRAL = 0.05  # Its authors' cut.


def on_feeds(model: Model, corpus: Corpus, limit: int | None, found: Findings) -> None:
    feeds = Feeds(corpus)
    if not feeds.present:
        found.notes.append(f"Real feeds were left out: {corpus.folder} has no feeds/.")
        return
    training, valid = (
        [post for post in feeds.posts(split) if post.sarcasm != "unsure" and post.feed in _NAMES]
        for split in ("train", "valid")
    )
    words = systems.tf_idf(
        [Labelled(post.text, post.sarcasm == "sure") for post in training],
        [Labelled(post.text, False) for post in valid if post.sarcasm == "no"],
    )
    for feed, name in _NAMES.items():
        posts = sample([post for post in valid if post.feed == feed], limit)
        queries = [Query(post.text) for post in posts]
        for system, judge in ((MODEL, model), (TF_IDF, words)):
            _sarcasm(name, system, posts, judge(queries), found)
    felt = [post for post in valid if post.sentiment and post.feed == "airline"]
    _sentiment(model, training, sample(felt, limit), found)
    _long_posts(model, valid, min(limit or _LONG_POSTS, _LONG_POSTS), found)
    _crossed_pictures(model, corpus, limit, found)


def _sarcasm(
    name: str, system: str, posts: Sequence[FeedPost], verdicts: Verdicts, found: Findings
) -> None:
    labels = np.array([post.sarcasm == "sure" for post in posts], bool)
    praise = np.array([post.sentiment == "positive" for post in posts], bool) & ~labels
    flagged = verdicts.flagged

    def place(measure: str) -> tuple[str, str, str]:
        return SECTION, f"{measure}, {name}", system

    found.add(place("Precision"), figures.precision, flagged, labels)
    found.add(place("Recall"), figures.recall, flagged, labels)
    found.add(place("Average precision"), figures.average_precision, verdicts.scores, labels)
    found.add(place("% flagged of ordinary posts"), percent, flagged[~labels])
    if praise.any():
        found.add(place("% flagged of praise"), percent, flagged[praise])


def _sentiment(
    model: Model, training: Sequence[FeedPost], posts: Sequence[FeedPost], found: Findings
) -> None:
    """Against the labels of the airline set's own annotators."""
    texts, known = [post.text for post in posts], [p for p in training if p.feed == "airline"]
    words = word_model().fit([post.text for post in known], [post.sentiment for post in known])
    vader = SentimentIntensityAnalyzer()
    compound = np.array([vader.polarity_scores(text)["compound"] for text in texts])
    sides = [compound <= -_VADER_NEUTRAL, compound >= _VADER_NEUTRAL]
    said: dict[str, Array | None] = {
        MODEL: model([*map(Query, texts)]).sentiments,
        TF_IDF: words.predict(texts),
        VADER: np.select(sides, ["negative", "positive"], "neutral"),
    }
    wanted = np.array([post.sentiment for post in posts])
    disguised = np.array([post.sarcasm == "sure" for post in posts]) & (wanted == "negative")
    for system, sentiments in said.items():
        if sentiments is None or not any(sentiments):
            found.notes.append("This model gives no sentiment.")
            continue
        right = sentiments == wanted
        found.add((SECTION, "% right sentiment, airlines", system), percent, right)
        found.add((SECTION, "The same, sarcastic complaints", system), percent, right[disguised])


def _long_posts(model: Model, valid: Sequence[FeedPost], count: int, found: Findings) -> None:
    sarcastic = sample([post.text for post in valid if post.sarcasm == "sure"], None)
    alone = model([*map(Query, sarcastic)]).flagged
    plain = iter(sample([p.text for p in valid if p.sarcasm == "no" and p.text[-1] == "."], None))

    def after_plain_talk(text: str) -> Query:
        opening = ""
        while len(opening) < _PLAIN_CHARACTERS and (more := next(plain, None)):
            opening += f"{more} "
        return Query(opening + text)

    endings = [text for text, flagged in zip(sarcastic, alone, strict=True) if flagged][:count]
    place = (SECTION, "% still found at the end of a long post", MODEL)
    found.add(place, percent, model([*map(after_plain_talk, endings)]).flagged)


def crossed_pairs() -> list[dict[str, str]]:
    """Each pair is a good and a bad picture of one subject, with a praise and a complaint."""
    with Path(__file__).with_name("crossed_pairs.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _crossed_pictures(model: Model, corpus: Corpus, limit: int | None, found: Findings) -> None:
    listed = crossed_pairs()
    pairs = [pair for pair in listed if corpus.has(pair["good"]) and corpus.has(pair["bad"])]
    pairs = pairs[:limit]
    judged = {
        (words, picture): model([model.query(p[words], corpus.folder / p[picture]) for p in pairs])
        for words in ("praise", "complaint")
        for picture in ("good", "bad")
    }

    def rise(words: str) -> Array:
        return judged[words, "bad"].scores - judged[words, "good"].scores

    both = judged["praise", "bad"].flagged & ~judged["praise", "good"].flagged
    for measure, right in (
        ("% of praise higher beside the bad one", rise("praise") > 0),
        ("% where it rises more than the complaint", rise("praise") > rise("complaint")),
        ("% with both verdicts on the praise right", both),
    ):
        found.add(("Crossed pictures", measure, MODEL), percent, right)
