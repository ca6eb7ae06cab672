"""Which pictures a recipe trains with. Encoding them is slow on a CPU, so it may cap them."""

from dataclasses import dataclass
from pathlib import Path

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

        def mvsa(split: str, count: int | None) -> list[Path]:
            return sample((post.picture for post in corpus.mvsa(split) if post.picture), count)

        return cls(
            sarcastic[: recipe.amounts.pictures_per_class],
            mvsa("train", recipe.amounts.pictures_per_class),
            mvsa("valid", recipe.amounts.validation_pictures),
        )

    @property
    def all(self) -> list[Path]:
        return self.sarcastic + self.ordinary + self.validation
