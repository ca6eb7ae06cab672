"""Beam search over many posts at once. One beam is greedy decoding. Finished posts drop out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Scores = NDArray[np.float32]

CANDIDATES = 24
"""How many next tokens a decoder offers for each beam."""

_FEWEST_TOKENS = 3
_NO_REPEAT = 4
_BANNED = -1e9

Permits = Callable[[list[int], int], bool]
"""Whether a token may follow those written so far."""


class Draft(NamedTuple):
    likelihood: float
    """The mean log-probability of its tokens."""
    tokens: list[int]


class Decoder(Protocol):
    """Holds the key-value caches of one batch."""

    def step(self, tokens: Indices, parents: Indices) -> tuple[Scores, Indices]:
        """The likeliest next tokens' log-probabilities and ids, posts × beams × CANDIDATES.

        `tokens` is posts × beams. `parents` has the same shape, and says which of the last
        step's rows, counted across posts, each token continues.
        """

    def keep(self, posts: Indices) -> None:
        """Go on with only these of the current posts."""


@dataclass(frozen=True)
class Search:
    beams: int
    max_tokens: int
    start: Sequence[int]
    """The special tokens that open every output."""
    end: int

    def __call__(self, decoder: Decoder, permits: Sequence[Permits]) -> list[list[Draft]]:
        """For each post, the finished outputs that it permits, likeliest first."""
        posts = np.arange(count := len(permits))
        parents = posts[:, None]
        for token in self.start:
            chances, offered = decoder.step(np.full((count, 1), token), parents)
        written = np.zeros((count, 1, 0), np.int64)
        scores = np.zeros((count, 1), np.float32)
        drafts: list[list[Draft]] = [[] for _ in posts]
        best_scores = np.full(count, _BANNED / self.max_tokens / 2)

        for length in range(1, self.max_tokens + 1):
            allowed = self._allowed([permits[post] for post in posts.tolist()], written, offered)
            totals = scores[..., None] + np.where(allowed, chances, _BANNED)
            totals, offered = totals.reshape(len(posts), -1), offered.reshape(len(posts), -1)
            ranked = np.argsort(-totals, axis=1, kind="stable")
            ends = np.take_along_axis(offered, ranked, 1) == self.end
            for row, rank in zip(*np.nonzero(ends[:, : self.beams]), strict=True):
                choice, post = ranked[row, rank], posts[row]
                if (total := float(totals[row, choice])) > _BANNED / 2:
                    finished = written[row, choice // chances.shape[2]].tolist()
                    drafts[post].append(Draft(total / length, finished))
                    best_scores[post] = max(best_scores[post], total / length)

            going_on = np.argsort(ends, axis=1, kind="stable")[:, : self.beams]
            chosen = np.take_along_axis(ranked, going_on, 1)
            scores = np.take_along_axis(totals, chosen, 1)
            rows = np.flatnonzero(scores[:, 0] / length > best_scores[posts])
            if not len(rows) or length == self.max_tokens:
                break
            if len(rows) < len(posts):
                decoder.keep(rows)
            tokens = np.take_along_axis(offered, chosen, 1)[rows]
            beams = chosen[rows] // chances.shape[2]
            parents = rows[:, None] * written.shape[1] + beams
            written = np.concatenate([written[rows[:, None], beams], tokens[..., None]], axis=2)
            posts, scores = posts[rows], scores[rows]
            chances, offered = decoder.step(tokens, parents)
        return [sorted(own, reverse=True) for own in drafts]

    def _allowed(
        self, permits: Sequence[Permits], written: Indices, offered: Indices
    ) -> NDArray[np.bool_]:
        """Of each beam's candidates, the first few that may follow. No later one could be kept."""
        allowed, unbanned = np.zeros(offered.shape, bool), ~self._banned(written, offered)
        for row, beam in np.ndindex(offered.shape[:2]):
            before, tokens = written[row, beam].tolist(), offered[row, beam].tolist()
            ranks = np.flatnonzero(unbanned[row, beam])
            permitted = (rank for rank in ranks if permits[row](before, tokens[rank]))
            allowed[row, beam, [*islice(permitted, self.beams + 1)]] = True
        return allowed

    def _banned(self, written: Indices, offered: Indices) -> NDArray[np.bool_]:
        """Ending too soon, and writing any four tokens a second time."""
        if written.shape[2] < _FEWEST_TOKENS:
            return offered == self.end
        if written.shape[2] < _NO_REPEAT:
            return np.zeros(offered.shape, bool)
        runs = sliding_window_view(written, _NO_REPEAT, axis=2)
        same_start = (runs[..., :-1] == written[:, :, None, 1 - _NO_REPEAT :]).all(-1)
        return np.asarray((same_start[..., None] & (runs[..., -1:] == offered[:, :, None])).any(2))
