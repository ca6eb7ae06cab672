"""The pipeline's scorer over models in this process, with no cluster."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Self, cast, get_args

from PIL import Image
from pydantic import ValidationError

from deadpan.errors import PictureUnavailable
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.inference import Detector, Explainer
from deadpan.models.looking import Looker, Seen
from deadpan.models.pixels import PictureError
from deadpan.models.settings import ModelSettings
from deadpan.models.verdicts import Detection, Explain, ExplainerQuery, Explanation, Query
from deadpan.records import Post, Result, ToScore
from deadpan.streaming.blame import Blamed
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.streaming.scoring import Picture, Scorer

GivenPicture = str | os.PathLike[str] | bytes | Image.Image
GivenPictures = GivenPicture | Sequence[GivenPicture] | None


class Analyzer:
    """Scores and explains posts. Keep one: loading the models takes seconds.

    `model` is a model folder (by default, the shipped weights), `threshold` replaces the model's
    own cut, and `device` is "cpu", "cuda" or "auto". `ocr` says when to read the words in a
    picture: "always", "never", or "auto", which skips small print under a longer caption.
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
        self._models = _LocalModels(settings)

    @classmethod
    def from_settings(cls, settings: ModelSettings) -> Self:
        analyzer = cls.__new__(cls)
        analyzer._models = _LocalModels(settings)
        return analyzer

    def analyze(
        self,
        texts: Iterable[str | None],
        images: Iterable[GivenPictures] | None = None,
        explain: Explain = "sarcastic",
        *,
        reply_to_text: Iterable[str | None] | None = None,
    ) -> list[Result]:
        """One result for each text, in order.

        `images` has one entry for each text: a path, bytes, a Pillow image, a list of those, or
        `None`. A picture that cannot be read leaves its post scored on the rest, with the reason
        in `image_status`. `reply_to_text` has, for each, the text that it answers, or `None`;
        the models do not read it.
        `explain` is "sarcastic", "all" or "none". A data frame's missing values count as `None`.
        """
        if explain not in get_args(Explain):
            raise ValueError(f"explain is 'sarcastic', 'all' or 'none', not {explain!r}")
        all_texts = _listed(texts, "texts")
        all_images = _listed(images, "images", len(all_texts))
        parents = _listed(reply_to_text, "reply_to_text", len(all_texts))
        posts, given = [], _GivenPictures()
        for text, pictures, parent in zip(all_texts, all_images, parents, strict=True):
            names = given.add(pictures)
            posts.append(Post(text=_text(text) or "", images=names, reply_to_text=_text(parent)))
        return self._run(
            [*map(ToScore, posts)], lambda some: Scorer(self._models, given, explain).score(some)
        )

    def analyze_posts(
        self, posts: Sequence[ToScore], pictures: PictureSettings, explain: Explain = "sarcastic"
    ) -> list[Result]:
        """What a replay would store for these posts."""
        from deadpan.streaming.pictures.fetcher import PictureFetcher
        from deadpan.streaming.pictures.turns import InTurn

        async def score(some: Sequence[ToScore]) -> list[Result | Blamed]:
            fetcher = PictureFetcher(pictures)
            try:
                fetch = InTurn(fetcher.fetch) if pictures.images else None
                return await Scorer(self._models, fetch, explain).score(some)
            finally:
                await fetcher.aclose()

        return self._run(posts, score)

    def _run(
        self,
        posts: Sequence[ToScore],
        score: Callable[[Sequence[ToScore]], Coroutine[None, None, list[Result | Blamed]]],
    ) -> list[Result]:
        """On a thread of its own, since the caller's may already run a loop, as in a notebook."""
        results, thread, step = [], ThreadPoolExecutor(1), self._models.posts_at_once
        try:
            for start in range(0, len(posts), step):
                results += thread.submit(asyncio.run, score(posts[start : start + step])).result()
        finally:
            thread.shutdown(wait=False)  # Or Ctrl-C would wait for the batch.
        return cast(list[Result], results)  # Only a replica's death blames a post.


class _LocalModels:
    posts_at_once = 1024

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._checkpoint = settings, Checkpoint.open(settings.model)
        self._look = Looker(self._checkpoint.detector.pictures, settings.ocr)
        self._turn = threading.Lock()
        self._detector = Detector(self._checkpoint, settings)
        self.pictures_per_post = self._checkpoint.detector.pictures.max_per_post

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._checkpoint, self._settings)

    async def look(self, picture: Picture, post_text: str) -> Seen:
        try:
            # Off the loop, where other pictures' downloads have deadlines.
            return await asyncio.to_thread(self._look_in_turn, picture, post_text)
        except PictureError as error:
            raise PictureUnavailable(error.status, str(error)) from None

    async def detect(self, queries: Sequence[Query]) -> list[Detection]:
        return self._detector(queries)

    async def explain(self, queries: Sequence[ExplainerQuery]) -> list[Explanation]:
        return self._explainer(queries)

    def _look_in_turn(self, picture: Picture, post_text: str) -> Seen:
        with self._turn:  # The largest pictures take most of a gigabyte each.
            return self._look(picture, post_text)


class _GivenPictures:
    """The scorer's `Fetch` for the caller's own pictures. A file is read when its turn comes."""

    def __init__(self) -> None:
        self._pictures: list[Path | Picture] = []

    def add(self, given: object) -> tuple[str, ...]:
        """The names under which one post's pictures can be fetched."""
        first = len(self._pictures)
        for picture in given if isinstance(given, list | tuple) else [given]:
            if isinstance(picture, Image.Image):
                self._pictures.append(picture)
            elif isinstance(picture, bytes | bytearray):
                self._pictures.append(bytes(picture))
            elif isinstance(picture, str | os.PathLike):
                self._pictures.append(Path(picture))
            elif not _is_missing(picture):
                kind = type(picture).__name__
                raise TypeError(f"an image is a path, bytes or a Pillow image, not {kind}")
        return tuple(map(str, range(first, len(self._pictures))))

    async def __call__(self, name: str) -> Picture:
        picture = self._pictures[int(name)]
        try:
            return picture.read_bytes() if isinstance(picture, Path) else picture
        except OSError as error:
            status = "gone" if isinstance(error, FileNotFoundError) else "unreadable"
            raise PictureUnavailable(status, str(error)) from None


def _listed(values: Iterable[object] | None, name: str, count: int | None = None) -> list[object]:
    if values is None and count is not None:
        return [None] * count
    if values is None or isinstance(values, str | bytes | os.PathLike | Image.Image):
        raise TypeError(f"{name}: the arguments are lists, with one entry a post: analyze([text])")
    listed = list(values)
    if count not in (None, len(listed)):
        raise ValueError(f"{count} texts but {len(listed)} {name}: give None where there is none")
    return listed


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return value
    if not _is_missing(value):
        raise TypeError(f"a text is a str, not {type(value).__name__}: {value!r:.40}")
    return None


def _is_missing(value: object) -> bool:
    is_nan = isinstance(value, float) and value != value
    return value is None or is_nan or value is getattr(sys.modules.get("pandas"), "NA", None)
