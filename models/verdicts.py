"""The rules that turn a post and its logit into a verdict. Every entry point goes through them."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from deadpan.models import language
from deadpan.models.config import Calibration
from deadpan.models.pixels import Pixels, Regions
from deadpan.models.text import has_marker, with_picture_words
from deadpan.records import Result, Status

Explain = Literal["sarcastic", "all", "none"]

_ENGLISH = {"en", "eng", "english"}
_UNKNOWN = {"", "und", "unknown"}


@dataclass(frozen=True)
class Query:
    text: str
    pictures: tuple[Pixels, ...] = ()
    lang: str | None = None
    explain: Explain = "sarcastic"
    picture_words: str | None = None
    reply_to_text: str | None = None

    @property
    def words(self) -> str:
        """All that the models read."""
        return with_picture_words(self.text, self.picture_words)


@dataclass(frozen=True)
class ExplainerQuery:
    text: str
    regions: Regions | None
    """The detector's picture tokens, so that no picture is encoded twice."""
    pictures: tuple[Pixels, ...] = ()
    """In their place, for an explainer with a picture encoder of its own."""
    target: str | None = None
    reply_to_text: str | None = None


@dataclass(frozen=True)
class Explanation:
    text: str
    status: Status | None = None


@dataclass(frozen=True)
class Detection:
    result: Result
    to_explain: ExplainerQuery | None = None


def reads(lang: str | None) -> bool:
    """Whether the models take a post in this language. When unsure, they do."""
    return _primary(lang) in _ENGLISH | _UNKNOWN


def _primary(lang: str | None) -> str:
    return re.split("[-_]", (lang or "").strip().lower())[0]


@dataclass(frozen=True)
class Rules:
    calibration: Calibration
    model: str
    threshold: float | None = None
    """The user's cut, in place of the model's own."""

    def unscored(self, query: Query) -> Detection | None:
        """The outcome for a post that the models cannot judge, or `None` if they can."""
        lang = language.detect(query.text) if _primary(query.lang) in _UNKNOWN else query.lang
        if not reads(lang):
            status: Status = "unsupported_language"
        elif not query.text.strip() and not query.pictures:
            status = "nothing_to_score"
        else:
            return None
        return Detection(Result(status=status, lang=lang, marker=has_marker(query.text)))

    def judge(
        self, query: Query, logit: float, weights: list[float], regions: Regions | None
    ) -> Detection:
        fitted = self.calibration
        if regions is not None:
            logit -= fitted.picture_shift
        score = (1 + math.tanh((fitted.slope * logit + fitted.intercept) / 2)) / 2  # Sigmoid.
        threshold = fitted.threshold if self.threshold is None else self.threshold
        marker = has_marker(query.text)
        sarcastic = marker or score >= threshold
        explain = query.explain == "all" or (query.explain == "sarcastic" and sarcastic)
        result = Result(
            score=score,
            sarcastic=sarcastic,
            threshold=threshold,
            marker=marker,
            lang=query.lang,
            weight_text=weights[0],
            weight_cross=weights[1],
            weight_image=weights[2],
            status="explanation_skipped" if sarcastic and not explain else None,
            image_text=query.picture_words,
            model=self.model,
        )
        to_explain = ExplainerQuery(query.words, regions, (), result.target, query.reply_to_text)
        return Detection(result, to_explain if explain else None)
