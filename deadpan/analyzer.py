"""The models in this process, with no cluster."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, get_args

from PIL import Image
from pydantic import ValidationError

from deadpan.models import looking
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.inference import Detector, Explainer
from deadpan.models.pixels import PictureError
from deadpan.models.settings import ModelSettings
from deadpan.models.verdicts import Explain, Explanation, Query
from deadpan.records import Result

Picture = str | os.PathLike[str] | bytes | Image.Image
Pictures = Picture | Sequence[Picture] | None

_POSTS_AT_ONCE = 1024


class Analyzer:
    """Scores and explains posts. Keep one: loading the models takes seconds.

    `model` is a model folder (by default, the shipped weights), `threshold` replaces the model's
    own cut, and `device` is "cpu", "cuda" or "auto". `ocr` says when to read the words in a
    picture: "always", "never", or "auto" for posts with few words of their own.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        threshold: float | None = None,
        device: str = "auto",
        ocr: str = "auto",
    ) -> None:
        given = {
            "model": model and Path(model),
            "threshold": threshold,
            "device": device,
            "ocr": ocr,
        }
        try:
            settings = ModelSettings.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            raise ValueError(f"{problem['loc'][0]}: {problem['msg']}") from None
        self._open(settings)

    @classmethod
    def _from_settings(cls, settings: ModelSettings) -> Self:
        analyzer = cls.__new__(cls)
        analyzer._open(settings)
        return analyzer

    def _open(self, settings: ModelSettings) -> None:
        self._settings, self._checkpoint = settings, Checkpoint.open(settings.model)
        self._look = looking.Looker(self._checkpoint.detector.pictures, settings.ocr)
        self._detector = Detector(self._checkpoint, settings)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._checkpoint, self._settings)

    def analyze(
        self,
        texts: Iterable[str],
        images: Iterable[Pictures] | None = None,
        explain: Explain = "sarcastic",
    ) -> list[Result]:
        """One result for each text, in order.

        `images` has one entry for each text: a path, bytes, a Pillow image, a list of those, or
        `None`. A picture that cannot be read leaves its post scored on the rest, with the reason
        in `image_status`. `explain` is "sarcastic", "all" or "none".
        """
        if explain not in get_args(Explain):
            raise ValueError(f"explain is 'sarcastic', 'all' or 'none', not {explain!r}")
        if isinstance(texts, str) or isinstance(images, str | bytes | os.PathLike | Image.Image):
            raise TypeError("texts and images are lists, with one entry a post: analyze([text])")
        all_texts = list(texts)
        all_images = [None] * len(all_texts) if images is None else list(images)
        if len(all_images) != len(all_texts):
            raise ValueError(
                f"{len(all_texts)} texts but {len(all_images)} images: give None for no picture"
            )
        posts = list(zip(all_texts, all_images, strict=True))
        results = []
        for start in range(0, len(posts), _POSTS_AT_ONCE):
            some = posts[start : start + _POSTS_AT_ONCE]
            results += self._analyze([self._query(*post, explain) for post in some])
        return results

    def _analyze(self, posts: list[tuple[Query, str | None]]) -> list[Result]:
        detections = self._detector([query for query, _ in posts])
        wanted = [found.to_explain for found in detections if found.to_explain]
        explained = iter(self._explainer(wanted) if wanted else [])
        return [
            replace(
                found.result,
                image_status=status,
                **(_columns(next(explained)) if found.to_explain else {}),
            )
            for found, (_, status) in zip(detections, posts, strict=True)
        ]

    def _query(self, text: str, pictures: Pictures, explain: Explain) -> tuple[Query, str | None]:
        """With the reason why a picture is missing, if one is."""
        if not isinstance(text, str | None):
            raise TypeError(f"a text is a str, not {type(text).__name__}: {text!r:.40}")
        several = pictures if isinstance(pictures, list | tuple) else [pictures]
        seen, status = [], None
        for picture in [one for one in several if one is not None][
            : self._look.config.max_per_post
        ]:
            try:
                seen.append(self._look(_loaded(picture), text or ""))
            except PictureError as error:
                status = status or error.status
            except OSError as error:
                status = status or (
                    "gone" if isinstance(error, FileNotFoundError) else "unreadable"
                )
        return looking.query(text or "", seen, None, explain), status


def _columns(explained: Explanation) -> dict[str, Any]:
    return {"explanation": explained.text, "status": explained.status}


def _loaded(picture: object) -> bytes | Image.Image:
    if isinstance(picture, Image.Image):
        return picture
    if isinstance(picture, bytes | bytearray):
        return bytes(picture)
    if isinstance(picture, str | os.PathLike):
        return Path(picture).read_bytes()
    raise TypeError(f"an image is a path, bytes or a Pillow image, not {type(picture).__name__}")
