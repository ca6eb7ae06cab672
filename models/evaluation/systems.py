"""The detectors that are compared: a checkpoint as users run it, and the baselines."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from deadpan.models import looking, pixels
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.models.evaluation.figures import Array
from deadpan.models.inference import Detector
from deadpan.models.progress import Progress, Step
from deadpan.models.settings import ModelSettings
from deadpan.models.training.baseline import word_model
from deadpan.models.training.calibration import false_alarm_cut
from deadpan.models.training.corpus import Labelled
from deadpan.models.verdicts import Query

_POSTS_AT_ONCE = 256
_KEPT_POSTS = 100_000  # The same posts and pictures come up in several measures.


class Verdicts(NamedTuple):
    scores: Array
    flagged: Array
    sentiments: Array | None = None


System = Callable[[Sequence[Query]], Verdicts]


class Model:
    def __init__(self, checkpoint: Checkpoint, settings: ModelSettings, progress: Progress) -> None:
        self.detector = Detector(
            checkpoint, settings.model_copy(update={"cache_posts": _KEPT_POSTS})
        )
        self._look = looking.Looker(checkpoint.detector.pictures, settings.ocr)
        self._progress, self._done = progress, 0

    def query(self, text: str, picture: Path | None) -> Query:
        """As English, which the research sets are. A plainly foreign post counts as ordinary."""
        try:
            seen = [self._look(picture.read_bytes(), text)] if picture else []
        except (OSError, pixels.PictureError) as error:
            raise ModelError(f"Cannot read {picture}: {error}.") from None
        return looking.query(text, seen, "en", "none")

    def queries(self, posts: Sequence[Labelled], *, pictures: bool) -> list[Query]:
        return [self.query(post.text, post.picture if pictures else None) for post in posts]

    def __call__(self, queries: Sequence[Query]) -> Verdicts:
        results = []
        for start in range(0, len(queries), _POSTS_AT_ONCE):
            some = queries[start : start + _POSTS_AT_ONCE]
            results += [found.result for found in self.detector(some)]
            self._done += len(some)
            self._progress(Step("scoring", self._done, 0))
        scores = np.array([result.score or 0.0 for result in results])
        flagged = np.array([bool(result.sarcastic) for result in results], bool)
        return Verdicts(scores, flagged, np.array([result.sentiment for result in results]))

    def text_only(self, queries: Sequence[Query]) -> Verdicts:
        return self([Query(query.text, (), query.lang, "none") for query in queries])


def tf_idf(training: Sequence[Labelled], ordinary: Sequence[Labelled]) -> System:
    """Logistic regression on words and pairs, cut as the model is on `ordinary` posts."""
    fitted = word_model().fit([p.text for p in training], [p.sarcastic for p in training])
    cut = false_alarm_cut(fitted.decision_function([post.text for post in ordinary]))

    def judge(queries: Sequence[Query]) -> Verdicts:
        scores = fitted.decision_function([query.text for query in queries])
        return Verdicts(scores, scores >= cut)

    return judge


def picture_features(model: Model, queries: Sequence[Query]) -> Array:
    regions = model.detector.pictures([query.pictures for query in queries])
    return np.array([tokens.mean(0, np.float32) for tokens in regions if tokens is not None])


def picture_classifier() -> Any:
    return make_pipeline(Normalizer(), LogisticRegression(C=100, solver="liblinear"))


def picture_only(
    model: Model, sarcastic: Sequence[Path], ordinary: Sequence[Path], validation: Sequence[Path]
) -> System:
    """Logistic regression on the mean picture token. It shows what the source gives away."""

    def features(paths: Sequence[Path]) -> Array:
        return picture_features(model, [model.query("", path) for path in paths])

    labels = np.repeat([True, False], [len(sarcastic), len(ordinary)])
    fitted = picture_classifier().fit(features([*sarcastic, *ordinary]), labels)
    cut = false_alarm_cut(fitted.decision_function(features(validation)))

    def judge(queries: Sequence[Query]) -> Verdicts:
        scores = fitted.decision_function(picture_features(model, queries))
        return Verdicts(scores, scores >= cut)

    return judge
