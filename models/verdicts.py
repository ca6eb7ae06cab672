"""The rules that turn a post and its logit into a verdict. Every entry point goes through them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from deadpan.languages import primary_language
from deadpan.models import language
from deadpan.models.config import SENTIMENTS, Calibration, ScreenConfig
from deadpan.models.passages import Passage, Reading
from deadpan.models.pixels import Pixels, Regions
from deadpan.models.text import (
    HANDLE,
    has_marker,
    leans_on_picture,
    tidy,
    too_long,
    with_picture_words,
)
from deadpan.records import PICTURE_NOT_NEEDED, Result, Sentiment, Status

Explain = Literal["sarcastic", "all", "none"]

_WITHIN_REACH = 0.45  # Of the threshold. Real pictures can do more than the imagined one.
_SURE_PRAISE = 0.8  # The sarcasm that a screen misses looks to it like doubtful praise.
_EXCLAMATION = re.compile(r"\b(?:oh|ah|wow|gee|yay|yeah|yes|well|sure|thanks|lol)\b", re.I)
_WORD = re.compile(r"[^\s,!?:;()\"]+")


@dataclass(frozen=True)
class Query:
    text: str
    pictures: tuple[Pixels, ...] = ()
    lang: str | None = None
    explain: Explain = "sarcastic"
    picture_words: str | None = None
    unseen: bool = False
    """The post has pictures, which will be fetched only if the answer asks for them."""

    @property
    def words(self) -> str:
        """All that the models read."""
        return with_picture_words(self.text, self.picture_words)

    @property
    def pictured(self) -> bool:
        return self.unseen or bool(self.pictures)


@dataclass(frozen=True)
class ExplainerQuery:
    text: str
    regions: Regions | None
    """The detector's picture tokens, so that no picture is encoded twice."""
    pictures: tuple[Pixels, ...] = ()
    """In their place, for an explainer with a picture encoder of its own."""
    target: str | None = None
    passage: str | None = None
    """Of a long text, the part that the detector found most sarcastic."""
    sarcastic: bool = True


@dataclass(frozen=True)
class Explanation:
    text: str


@dataclass(frozen=True)
class Detection:
    result: Result
    to_explain: ExplainerQuery | None = None


ASK_WITH_PICTURES = Detection(Result())
"""The answer to a query whose unseen pictures could change the verdict or the explanation."""


@dataclass(frozen=True)
class Finding:
    """What the detector made of a post, before any threshold."""

    logit: float
    weights: Sequence[float]
    sentiment: Sentiment | None = None
    target: str | None = None
    passage: str | None = None
    whole: bool = True
    worst: float = math.inf
    """The logit beside an awful picture."""
    chances: Sequence[float] = ()
    """Of each sentiment."""

    @classmethod
    def of(cls, reading: Reading, outputs: Sequence[Sequence[float]]) -> "Finding":
        """A post is as sarcastic as its most sarcastic passage, and feels as they all do."""
        passage, top = max(zip(reading.passages, outputs, strict=True), key=lambda p: p[1][0])
        part = passage.text if reading.long else None
        worst = max(output[1] for output in outputs)
        found = cls(top[0], top[2:5], passage=part, whole=reading.whole, worst=worst)
        if len(top) == 5:
            return found
        chances = [sum(output[5 + n] for output in outputs) for n in range(len(SENTIMENTS))]
        return replace(
            found,
            sentiment=SENTIMENTS[chances.index(max(chances))],
            target=_target(passage, int(top[8]), int(top[9])),
            chances=[chance / len(outputs) for chance in chances],
        )


def _target(passage: Passage, first: int, last: int) -> str | None:
    """Whole words of the post. Of several handles in a row, the first is the one addressed."""
    if not 0 < first <= len(passage.spans):
        return None
    text = passage.text
    start, end = passage.spans[first - 1][0], passage.spans[:last][-1][1]
    for word in _WORD.finditer(text):  # A token may be part of a word.
        if word.start() < end and word.end() > start:
            start, end = min(start, word.start()), max(end, word.end())
    words = text[start:end].strip(" \"'.,!?:;()-")
    if handle := HANDLE.match(text, text.index(words, start)):
        return handle[0]
    return words if any(map(str.isalpha, _EXCLAMATION.sub("", words))) else None


def language_of(text: str, stated: str | None) -> str | None:
    """Clients often state a default, so the text's own language wins where it is clear."""
    found = language.detect(text)
    return stated if found in (None, primary_language(stated)) else found


def reads(text: str, stated: str | None) -> bool:
    """Whether the models take this post. When unsure of its language, they do."""
    return primary_language(language_of(text, stated)) in ("en", None)


@dataclass(frozen=True)
class Rules:
    calibration: Calibration
    model: str
    threshold: float | None = None
    """The user's cut, in place of the model's own."""

    def at_a_glance(self, query: Query) -> Detection | None:
        """The answer where no network is needed to give it."""
        if not reads(query.text, query.lang):
            status: Status = "unsupported_language"
        elif query.unseen and (query.explain == "all" or leans_on_picture(query.text)):
            return ASK_WITH_PICTURES
        elif not query.text.strip() and not query.pictures:
            status = "nothing_to_score"
        else:
            return None
        result = Result(
            status=status,
            lang=language_of(query.text, query.lang),
            marker=has_marker(query.text),
            image_status="skipped" if query.unseen else None,
        )
        return Detection(result)

    def screened(self, query: Query, finding: Finding, screen: ScreenConfig) -> bool:
        """Whether the screen's finding may stand, without the detector's."""
        sure = max(screen.sure, _SURE_PRAISE) if finding.sentiment == "positive" else screen.sure
        return self._plain(query, finding.logit, screen.far_below) and max(finding.chances) >= sure

    def needs_pictures(self, query: Query, on_words: Finding) -> bool:
        """A picture turns praise to sarcasm, tips a close call, and informs an explanation."""
        highest = max(on_words.logit, on_words.worst - self.calibration.picture_shift)
        wordless = not tidy(query.words)
        return query.explain == "all" or wordless or not self._plain(query, highest, _WITHIN_REACH)

    def judge(self, query: Query, finding: Finding, regions: Regions | None) -> Detection:
        fitted, threshold = self.calibration, self._cut
        score = self._score(finding.logit - (0 if regions is None else fitted.picture_shift))
        marker = has_marker(query.text)
        sarcastic = marker or score >= threshold
        explain = query.explain == "all" or (query.explain == "sarcastic" and sarcastic)
        # By the model's own cut: what an author means does not move with a user's threshold.
        mocks = finding.sentiment and (marker or score >= fitted.threshold)
        status: Status | None = "explanation_skipped" if sarcastic and not explain else None
        result = Result(
            score=score,
            sarcastic=sarcastic,
            sentiment="negative" if mocks else finding.sentiment,
            target=finding.target if sarcastic else None,
            threshold=threshold,
            marker=marker,
            lang=language_of(query.text, query.lang) if query.lang else None,
            weight_text=finding.weights[0],
            weight_cross=finding.weights[1],
            weight_image=finding.weights[2],
            status=status if finding.whole and not too_long(query.text) else "text_cut",
            image_status=PICTURE_NOT_NEEDED if query.unseen else None,
            image_text=query.picture_words,
            model=self.model,
        )
        to_explain = ExplainerQuery(
            query.words,
            regions,
            (),
            finding.target,
            finding.passage,
            sarcastic,
        )
        return Detection(result, to_explain if explain else None)

    def _plain(self, query: Query, logit: float, far_below: float) -> bool:
        lowest_cut = min(self._cut, self.calibration.threshold)
        return self._score(logit) < far_below * lowest_cut and not has_marker(query.text)

    @property
    def _cut(self) -> float:
        return self.calibration.threshold if self.threshold is None else self.threshold

    def _score(self, logit: float) -> float:
        fitted = self.calibration
        return (1 + math.tanh((fitted.slope * logit + fitted.intercept) / 2)) / 2  # Sigmoid.
