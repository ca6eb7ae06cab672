"""The detector on the research sets, and on a user's own labels."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from deadpan.models.evaluation import figures, systems
from deadpan.models.evaluation.figures import MODEL, Array, Findings, auc, percent
from deadpan.models.evaluation.systems import Model, System
from deadpan.models.text import HANDLE
from deadpan.models.training.baseline import word_model
from deadpan.models.training.corpus import Corpus, Labelled, sample
from deadpan.models.training.mixture import mixed_posts
from deadpan.models.training.picture_pools import PicturePools
from deadpan.models.training.recipes import DEFAULT
from deadpan.models.verdicts import Query

TEXT_ONLY, PICTURE_ONLY, TF_IDF = "text only", "picture only", "TF-IDF"

_BASELINE_PICTURES = 150
_FOLDS = 5
_AT_THRESHOLD = {
    "Accuracy": figures.accuracy,
    "Precision": figures.precision,
    "Recall": figures.recall,
    "F1": figures.f1,
}


def on_research_sets(model: Model, corpus: Corpus, limit: int | None, found: Findings) -> None:
    if corpus.has("mmsd/test2.txt"):
        _on_original_mmsd(model, sample(corpus.mmsd("test"), limit), found)
    if not corpus.has("mmsd2/test.json") and corpus.has("mmsd/test2.txt"):
        return

    recipe = DEFAULT.limited(limit) if limit else DEFAULT
    pools = PicturePools.choose(corpus, recipe)
    training = mixed_posts(corpus, recipe.amounts, pools, epoch=0)
    words = systems.tf_idf(training, corpus.mvsa("valid") + corpus.everyday("valid"))
    few = (
        pool[:_BASELINE_PICTURES] for pool in (pools.sarcastic, pools.ordinary, pools.validation)
    )
    for_text: dict[str, System] = {MODEL: model, TF_IDF: words}
    for_pictures: dict[str, System] = {MODEL: model, TEXT_ONLY: model.text_only, TF_IDF: words}
    for_pictures |= {PICTURE_ONLY: systems.picture_only(model, *few)}

    def measure(
        name: str, judges: dict[str, System], queries: list[Query], labels: Array | None = None
    ) -> None:
        if not queries:
            found.notes.append(f"{name} has no posts to measure.")
            return
        for system, judge in judges.items():
            verdicts, place = judge(queries), ("Detector", name, system)
            if labels is None:
                found.add(place, percent, verdicts.flagged)
            else:
                found.add(place, auc, verdicts.scores, labels)

    test = corpus.mmsd2("test")
    pictured = sample([post for post in test if post.sarcastic and post.picture], limit)
    mvsa = sample(corpus.mvsa("test"), limit)
    sarcastic, ordinary = (model.queries(posts, pictures=True) for posts in (pictured, mvsa))
    everyday = model.queries(sample(corpus.everyday("test"), limit), pictures=False)
    measure("% flagged of MVSA test", for_pictures, ordinary)
    measure("% flagged of held-out everyday", for_text, everyday)
    measure("% found of MMSD2.0 test with pictures", for_pictures, sarcastic)
    measure(
        "AUC, those against MVSA test", for_pictures, sarcastic + ordinary, _labels(pictured + mvsa)
    )
    for name, all_posts in (
        ("MMSD2.0 test text", test),
        ("TweetEval irony validation", corpus.tweeteval("valid")),
        ("iSarcasmEval validation", corpus.isarcasm("valid")),
    ):
        posts = sample(all_posts, limit)
        measure(f"AUC, {name}", for_text, model.queries(posts, pictures=False), _labels(posts))

    chance = random.Random(0)
    lent = [replace(post, picture=chance.choice(pictured).picture) for post in mvsa if pictured]
    if lent:
        rise = model(model.queries(lent, pictures=True)).flagged.astype(int)
        place = ("Detector", "Points more flagged with sarcastic pictures", MODEL)
        found.add(place, percent, rise - model.text_only(ordinary).flagged)
    _on_rewritten(model, everyday[:300] + [Query(post.text, lang="en") for post in pictured], found)


def on_own_labels(
    model: Model, queries: Sequence[Query], given: Sequence[bool], found: Findings
) -> None:
    scored = np.array([found.result.score is not None for found in model.detector(queries)])
    if not scored.all():
        found.notes.append(f"Left out {(~scored).sum():,} posts that are empty or not in English.")
    if not scored.any():
        return
    queries, section = list(compress(queries, scored)), "Your posts"
    labels = np.array(given, bool)[scored]
    pictured = np.array([bool(query.pictures) for query in queries])

    def ranked(system: str, scores: Array, truth: Array) -> None:
        found.add((section, "AUC", system), auc, scores, truth)
        found.add((section, "Average precision", system), figures.average_precision, scores, truth)

    judges = {MODEL: model} | ({TEXT_ONLY: model.text_only} if pictured.any() else {})
    for system, judge in judges.items():
        verdicts = judge(queries)
        ranked(system, verdicts.scores, labels)
        for name, statistic in _AT_THRESHOLD.items():
            found.add((section, name, system), statistic, verdicts.flagged, labels)
        found.add((section, "% flagged of ordinary", system), percent, verdicts.flagged[~labels])

    def cross_validated(system: str, classifier: Callable[[], object], x: object, y: Array) -> None:
        if min(y.sum(), (~y).sum()) < _FOLDS:
            found.notes.append(f"The {system} baseline needs {_FOLDS} posts of each kind.")
            return
        folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0)
        scores = cross_val_predict(classifier(), x, y, cv=folds, method="decision_function")
        ranked(system, scores, y)

    cross_validated(TF_IDF, word_model, [query.words for query in queries], labels)
    if pictured.any():
        features = systems.picture_features(model, queries)
        cross_validated(PICTURE_ONLY, systems.picture_classifier, features, labels[pictured])


def _on_original_mmsd(model: Model, posts: list[Labelled], found: Findings) -> None:
    """The AMIF paper's table 1."""
    if np.mean([post.picture is not None for post in posts]) < 0.9:
        found.notes.append("The original MMSD was not measured: most of its pictures are missing.")
        return
    flagged = model(model.queries(posts, pictures=True)).flagged
    for name, statistic in _AT_THRESHOLD.items():
        found.add(("Detector", f"{name}, MMSD test", MODEL), statistic, flagged, _labels(posts))


def _on_rewritten(model: Model, queries: list[Query], found: Findings) -> None:
    def rewritten(text: str) -> str:
        spaced = re.sub(r"(?<=[a-z])(n't|[,!?])", r" \1", HANDLE.sub("@someone_else", text))
        return f"  {spaced.replace(' ', '  ')} https://example.com/a"

    others = [replace(query, text=rewritten(query.text)) for query in queries]
    place = ("Detector", "% changed by spacing, handle and link", MODEL)
    found.add(place, percent, model(queries).flagged != model(others).flagged)


def _labels(posts: Sequence[Labelled]) -> Array:
    return np.array([post.sarcastic for post in posts], bool)
