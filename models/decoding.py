"""Beam search over many posts at once. A beam that falls far behind costs no more steps."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Scores = NDArray[np.float32]

CANDIDATES = 16
"""How many next tokens a decoder offers for each beam."""

_FEWEST_TOKENS = 3
_NO_REPEAT = 4
_FAR_BEHIND = 1.5
"""In log-probability, from a post's best beam."""

Permits = Callable[[list[int], int], bool]
"""Whether a token may follow those written so far."""

Decoder = Callable[[Indices, Indices, Indices], tuple[Scores, Indices]]
"""Takes each beam's last token, the row of the last call that it continues, and its post, in the
order of the posts. Gives each beam's likeliest next tokens: their log-probabilities and ids."""


class Draft(NamedTuple):
    likelihood: float
    """The mean log-probability of its tokens."""
    tokens: list[int]


class _Beam(NamedTuple):
    surprise: float
    """The negative log-probability of its tokens."""
    tokens: list[int]
    parent: int
    post: int

    @property
    def likelihood(self) -> float:
        return -self.surprise / len(self.tokens)

    def continued(self, row: int, chances: Scores, offered: Indices) -> Iterator["_Beam"]:
        for chance, token in zip(chances[row].tolist(), offered[row].tolist(), strict=True):
            yield _Beam(self.surprise - chance, [*self.tokens, token], row, self.post)


@dataclass(frozen=True)
class Search:
    beams: int
    max_tokens: int
    start: Sequence[int]
    """The special tokens that open every output."""
    end: int

    def __call__(self, decoder: Decoder, permits: Sequence[Permits]) -> list[list[Draft]]:
        """For each post, the finished outputs that it permits, likeliest first."""
        posts = np.arange(len(permits))
        for token in self.start:
            offers = decoder(np.full_like(posts, token), posts, posts)
        beams = [_Beam(0, [], post, post) for post in posts.tolist()]
        drafts: list[list[Draft]] = [[] for _ in posts]
        for length in range(1, self.max_tokens + 1):
            following = []
            for post, own in groupby(enumerate(beams), lambda row: row[1].post):
                candidates = heapq.merge(*(beam.continued(row, *offers) for row, beam in own))
                following += self._advance(candidates, permits[post], drafts[post])
            if not (beams := following) or length == self.max_tokens:
                break
            offers = decoder(*np.array([(b.tokens[-1], b.parent, b.post) for b in beams]).T.copy())
        return [sorted(own, reverse=True) for own in drafts]

    def _advance(
        self, candidates: Iterable[_Beam], permits: Permits, drafts: list[Draft]
    ) -> list[_Beam]:
        """One post's next beams, from its candidates in order. Those that end join `drafts`."""
        kept: list[_Beam] = []
        limit = np.inf
        for beam in candidates:
            if len(kept) == self.beams or beam.surprise > limit:
                break
            *written, token = beam.tokens
            if self._banned(beam.tokens) or not permits(written, token):
                continue
            limit = min(limit, beam.surprise + _FAR_BEHIND)
            if token == self.end:
                drafts.append(Draft(beam.likelihood, written))
            else:
                kept.append(beam)
        if kept and drafts and max(drafts).likelihood >= kept[0].likelihood:
            return []
        return kept

    def _banned(self, tokens: list[int]) -> bool:
        """Ending too soon, and writing any four tokens a second time."""
        if tokens[-1] == self.end:
            return len(tokens) <= _FEWEST_TOKENS
        starts = range(len(tokens) - _NO_REPEAT)
        return any(tokens[start : start + _NO_REPEAT] == tokens[-_NO_REPEAT:] for start in starts)
