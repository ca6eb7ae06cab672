"""A user's own posts for `calibrate` and `train`: from an archive, or the dashboard's answers."""

import asyncio
import random
from collections.abc import Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from deadpan.analytics import feedback
from deadpan.errors import PictureUnavailable, StreamError
from deadpan.inputs.archives import Archives
from deadpan.models import looking
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.pixels import PictureError
from deadpan.models.verdicts import Query
from deadpan.printable import counted
from deadpan.records import Attached, Post, Rejected, is_local_path
from deadpan.settings import Settings
from deadpan.store.table import ResultTable
from deadpan.streaming.chunks import local_pictures
from deadpan.streaming.pictures.fetcher import PictureFetcher
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.terminal import say

MOST_POSTS = 5_000
"""Beyond this, a seeded sample is used."""

_LABEL_KEYS = ("label", "sarcastic", "is_sarcastic", "sarcasm")
_LABELS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "y", "sarcastic"), True),
    **dict.fromkeys(("0", "0.0", "false", "no", "n", "not sarcastic"), False),
}
_FETCHES_AT_ONCE = 8


@dataclass(frozen=True)
class _Found:
    post: Post
    label: bool
    pictures: Attached


def read(
    path: Path, model: Checkpoint, chosen: Settings, *, labelled: bool
) -> tuple[list[Query], list[bool]]:
    """The posts with their pictures decoded, and their labels (all false unless `labelled`)."""
    look, settings = looking.Looker(model.detector.pictures, chosen.models.ocr), chosen.pictures
    answered = labelled and ResultTable.exists(path)
    found = _sample(_answered(path) if answered else _archived(path, settings, labelled))
    if not found:
        wanted = "answers. Give some in its dashboard" if answered else "posts"
        if labelled and not answered:
            wanted = (
                "labelled posts. Add a column or key `label`, with 1 for sarcastic and 0 for not"
            )
        raise StreamError(f"{path} holds no {wanted}.")
    queries = asyncio.run(_as_queries(found, look, settings))
    pairs = zip(found, queries, strict=True)
    lost = sum(bool(one.post.images) and not query.pictures for one, query in pairs)
    if lost and settings.images:
        say(f"The pictures of {counted(lost, 'post')} could not be had, so only the text is used.")
    return queries, [one.label for one in found]


def _archived(path: Path, settings: PictureSettings, labelled: bool) -> Iterator[_Found]:
    archives, left_out = Archives([path], image_root=settings.image_root), 0
    for record in archives:
        for item in record.parse():
            if isinstance(item, Post):
                place = f"Record {record.offset} of {record.source}"
                if (label := _label(item, place) if labelled else False) is not None:
                    yield _Found(item, label, local_pictures(item, record))
                    continue
            left_out += isinstance(item, Post | Rejected)
    for note in archives.notes:
        say(note)
    if left_out:
        say(f"Left out {counted(left_out, 'record')}: unreadable, or with no label.")


def _label(post: Post, place: str) -> bool | None:
    extra = {key.strip().lower(): value for key, value in post.extra.items()}
    value = next((extra[key] for key in _LABEL_KEYS if extra.get(key) is not None), "")
    if not (written := str(value).strip().lower()):
        return None
    if written not in _LABELS:
        raise StreamError(f"{place} has the label {value!r}. Use 1 or 0, true or false, yes or no.")
    return _LABELS[written]


def _answered(results: Path) -> Iterator[_Found]:
    for row in feedback.labelled_posts(results).iter_rows(named=True):
        post = Post(text=row["text"] or "", images=tuple(row["images"] or ()))
        pictures: dict[str, bytes | PictureUnavailable] = {}
        archive = Path(row["source"] or "")
        for name in filter(is_local_path, post.images):
            file = (archive.parent / name).resolve()
            is_beside = archive.is_file() and file.is_relative_to(archive.parent.resolve())
            if is_beside and file.is_file():
                pictures[name] = file.read_bytes()
        yield _Found(post, row["label"], pictures)


def _sample(found: Iterator[_Found]) -> list[_Found]:
    chance, kept, seen = random.Random(0), list[_Found](), 0
    for seen, one in enumerate(found, 1):
        if seen <= MOST_POSTS:
            kept.append(one)
        elif (slot := chance.randrange(seen)) < MOST_POSTS:
            kept[slot] = one
    if seen > MOST_POSTS:
        say(f"Using a random {MOST_POSTS:,} of the {seen:,} posts.")
    return kept


async def _as_queries(
    found: list[_Found], look: looking.Looker, settings: PictureSettings
) -> list[Query]:
    slots = asyncio.Semaphore(_FETCHES_AT_ONCE)

    async def query(one: _Found, fetcher: PictureFetcher) -> Query:
        decoded = []
        for image in one.post.images[: look.config.max_per_post] if settings.images else ():
            with suppress(PictureUnavailable, PictureError):
                async with slots:
                    data = one.pictures.get(image) or await fetcher.fetch(image)
                if isinstance(data, bytes):
                    decoded.append(look(data, one.post.text))
        return looking.query(one.post.text, decoded, one.post.lang, "none")

    async with aclosing(PictureFetcher(settings)) as fetcher:
        return await asyncio.gather(*(query(one, fetcher) for one in found))
