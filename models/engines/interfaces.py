"""What every engine takes and gives."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from deadpan.models.decoding import Decoder, Indices
from deadpan.models.pixels import Pixels, Regions

Tokens = list[int]


class PictureEngine(Protocol):
    def __call__(self, pictures: Sequence[Pixels]) -> list[Regions]: ...


class DetectorEngine(Protocol):
    def __call__(
        self, texts: Sequence[Tokens], pictures: Sequence[Regions | None]
    ) -> NDArray[np.float32]:
        """For each text, its logit, the same beside an awful picture, and the three weights of ω.

        From a model that reads intent, then the chances of the three sentiments, and the target's
        first and last token.
        """


class ExplainerEngine(Protocol):
    batch: int
    """The most posts to decode together."""
    workers: int
    """How many batches may be decoded at once."""

    def __call__(
        self, texts: Sequence[Tokens], pictures: Sequence[Regions | None], words: Indices
    ) -> Decoder:
        """`words` is the tokens that each post adds to the plain ones, padded."""
