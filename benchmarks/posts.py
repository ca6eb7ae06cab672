"""The posts of the speed benchmarks: a quarter with a picture, a tenth sarcastic, no repeats."""

import io
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from deadpan.models.text import for_detector
from deadpan.models.training.corpus import Corpus, invented_ordinary, invented_pairs, sample
from deadpan.models.training.feeds import Feeds

_SIDE = 680  # X's small rendition.
_WORDS = ("again", "today", "honestly", "folks", "well", "anyway", "tonight", "right", "so", "now")


@dataclass(frozen=True)
class Post:
    text: str
    sarcastic: bool
    picture: bytes | None


def mix(count: int, data: Path | None) -> list[Post]:
    """Every 20 posts have the mix. From the research sets in `data`, or else invented."""
    sarcastic, ordinary, pictures = _real(Corpus(data)) if data else _invented()
    posts = []
    for number in range(count):
        is_sarcastic = number % 10 == 0
        picture = _jpeg(next(pictures)) if number % 4 == 0 else None
        posts.append(Post(next(sarcastic if is_sarcastic else ordinary), is_sarcastic, picture))
    return posts


def to_brands(count: int, data: Path) -> list[Post]:
    """Text only, and as sarcastic as they come. The models were not trained on them."""
    posts = Feeds(Corpus(data)).posts("valid")
    distinct = {for_detector(p.text): p for p in posts if p.feed in ("airline", "support")}
    return [Post(p.text, p.sarcasm == "sure", None) for p in sample(distinct.values(), count)]


def _real(corpus: Corpus) -> tuple[Iterator[str], Iterator[str], Iterator[Image.Image]]:
    """Held-out posts first, so that about as many are flagged as on a real feed."""
    splits = ("valid", "test", "train")
    sarcastic = [post for split in splits for post in corpus.mmsd2(split) if post.sarcastic]
    ordinary = [p for s in splits for p in sample(corpus.mvsa(s) + corpus.everyday(s), None)]
    paths = sample([post.picture for post in sarcastic + ordinary if post.picture], None)
    first, second = (
        iter({for_detector(post.text): post.text for post in posts if post.text}.values())
        for posts in (sarcastic, ordinary)
    )
    return first, second, map(Image.open, paths)


def _invented() -> tuple[Iterator[str], Iterator[str], Iterator[Image.Image]]:
    def varied(texts: list[str]) -> Iterator[str]:
        for length in itertools.count():
            for words in itertools.product(_WORDS, repeat=length):
                yield from (" ".join([*words, text]) for text in texts)

    chance = random.Random(0)
    return (
        varied([pair.text for pair in invented_pairs()]),
        varied([post.text for post in invented_ordinary()]),
        (Image.frombytes("RGB", (24, 18), chance.randbytes(1296)) for _ in itertools.count()),
    )


def _jpeg(picture: Image.Image) -> bytes:
    size, file = [_SIDE * side // max(picture.size) for side in picture.size], io.BytesIO()
    picture.convert("RGB").resize(size).save(file, "JPEG", quality=85)
    return file.getvalue()
