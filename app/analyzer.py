"""The models in this process, with no cluster."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import get_args

from PIL import Image

from deadpan.models import pixels
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.inference import Detector, Explainer
from deadpan.models.verdicts import Explain, Query, Result

Picture = str | os.PathLike[str] | bytes | Image.Image
Pictures = Picture | Sequence[Picture] | None

_POSTS_AT_ONCE = 256


class Analyzer:
    """Scores and explains posts. Keep one: loading the models takes seconds.

    `model` is a model folder (by default, the shipped weights), `threshold` replaces the model's
    own cut, and `device` is "cpu", "cuda" or "auto".
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        threshold: float | None = None,
        device: str = "auto",
    ) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise ValueError(f"threshold is between 0 and 1, unlike {threshold}")
        self._checkpoint = Checkpoint.open(Path(model) if model else None)
        self._device = device
        self._detector = Detector(self._checkpoint, device, threshold)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._checkpoint, self._device)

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
            results += self._analyze(posts[start : start + _POSTS_AT_ONCE], explain)
        return results

    def _analyze(self, posts: list[tuple[str, Pictures]], explain: Explain) -> list[Result]:
        queries, image_statuses = [], []
        for text, pictures in posts:
            if not isinstance(text, str | None):
                raise TypeError(f"a text is a str, not {type(text).__name__}: {text!r:.40}")
            decoded, status = self._decode_all(pictures)
            queries.append(Query(text or "", decoded, explain=explain))
            image_statuses.append(status)
        detections = self._detector(queries)
        wanted = [found.to_explain for found in detections if found.to_explain]
        sentences = iter(self._explainer(wanted) if wanted else [])
        return [
            replace(
                found.result,
                explanation=next(sentences) if found.to_explain else None,
                image_status=status,
            )
            for found, status in zip(detections, image_statuses, strict=True)
        ]

    def _decode_all(self, pictures: Pictures) -> tuple[tuple[pixels.Pixels, ...], str | None]:
        config = self._checkpoint.detector.pictures
        several = pictures if isinstance(pictures, list | tuple) else [pictures]
        decoded, status = [], None
        for picture in [one for one in several if one is not None][: config.max_per_post]:
            try:
                if isinstance(picture, Image.Image):
                    decoded.append(pixels.from_image(picture, config))
                elif isinstance(picture, bytes | bytearray):
                    decoded.append(pixels.decode(bytes(picture), config))
                elif isinstance(picture, str | os.PathLike):
                    decoded.append(pixels.decode(Path(picture).read_bytes(), config))
                else:
                    raise TypeError(
                        f"an image is a path, bytes or a Pillow image, not {type(picture).__name__}"
                    )
            except pixels.PictureError as error:
                status = status or error.status
            except OSError as error:
                status = status or (
                    "gone" if isinstance(error, FileNotFoundError) else "unreadable"
                )
        return tuple(decoded), status
