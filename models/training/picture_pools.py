"""Which pictures a recipe trains with. Encoding them is slow on a CPU, so it may cap them."""

import hashlib
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from deadpan.models.errors import ModelError
from deadpan.models.training.corpus import Corpus, sample
from deadpan.models.training.recipes import Recipe


@dataclass(frozen=True)
class PicturePools:
    sarcastic: list[Path]
    ordinary: list[Path]
    validation: list[Path]

    @classmethod
    def choose(cls, corpus: Corpus, recipe: Recipe) -> "PicturePools":
        detected = {
            post.picture for post in corpus.mmsd2("train") if post.picture and post.sarcastic
        }
        explained = {pair.picture for pair in corpus.more("train") if pair.picture}
        # Pictures that serve both models come first.
        both, one = sorted(detected & explained), sorted(detected ^ explained)
        validation = {post.picture for post in corpus.mmsd2("valid")}
        sarcastic = [
            path for path in sample(both, None) + sample(one, None) if path not in validation
        ]
        # A meme can be attached to several posts, under as many names.
        tests = corpus.mmsd2("test") + corpus.mvsa("test") + corpus.more("test")
        tested = {_digest(post.picture) for post in tests if post.picture}

        def untested(paths: list[Path], count: int | None) -> list[Path]:
            return list(islice((path for path in paths if _digest(path) not in tested), count))

        def mvsa(split: str, count: int | None) -> list[Path]:
            pictures = (post.picture for post in corpus.mvsa(split) if post.picture)
            return untested(sample(pictures, None), count)

        pools = cls(
            untested(sarcastic, recipe.amounts.pictures_per_class),
            mvsa("train", recipe.amounts.pictures_per_class),
            mvsa("valid", recipe.amounts.validation_pictures),
        )
        if not (pools.sarcastic and pools.ordinary and pools.validation):
            raise ModelError(
                f"{corpus.folder} lacks training pictures of MMSD2.0 or MVSA. "
                "docs/reference/training.md lists what the data folder must hold."
            )
        return pools

    @property
    def all(self) -> list[Path]:
        return self.sarcastic + self.ordinary + self.validation


def _digest(picture: Path) -> bytes:
    return hashlib.sha256(picture.read_bytes()).digest()
