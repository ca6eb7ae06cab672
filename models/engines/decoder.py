"""What a batch keeps between the steps of its decoding, in either engine's kind of array."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deadpan.models.decoding import Indices, Scores

Step = Callable[[list[Indices], list[Any]], Sequence[Any]]
"""Runs `DecoderStep` on indices from the host, and on what the engine already holds."""

_WORTH_DROPPING = 0.7
"""Dropping finished posts copies the others' memory, so it waits until this share is left."""


class CachingDecoder:
    def __init__(self, step: Step, words: Any, mask: Any, memory: Sequence[Any]) -> None:
        self._step, self._posts, self._held = step, np.arange(len(mask)), [words, mask, *memory]
        self._past = [part[:, :, :0] for part in memory]

    def __call__(self, tokens: Indices, parents: Indices, posts: Indices) -> tuple[Scores, Indices]:
        if len(live := np.unique(posts)) < _WORTH_DROPPING * len(self._posts):
            kept = np.searchsorted(self._posts, live)
            self._posts, self._held = live, [part[kept] for part in self._held]
        first_rows, owners = np.searchsorted(posts, self._posts), self._posts.searchsorted(posts)
        ranks = np.arange(len(posts)) - first_rows[owners]
        grid = np.minimum(first_rows[:, None] + np.arange(ranks.max() + 1), len(posts) - 1)
        seats = owners * grid.shape[1] + ranks
        position = np.array([self._past[0].shape[2]])
        chances, offered, *self._past = self._step(
            [tokens, parents, position, grid, seats], [*self._held, *self._past]
        )
        return chances, offered
