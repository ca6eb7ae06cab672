"""Explaining the posts whose verdicts were stored while the explainer was slow or dead."""

import asyncio
from functools import cached_property

from deadpan.records import Post, Result
from deadpan.store.location import Location
from deadpan.store.pending import PendingExplanations
from deadpan.store.schema import Row
from deadpan.streaming.scoring import Scorer

AT_ONCE = 256  # Each lot rewrites the files that hold it.
_PER_REPLICA = 32  # Few enough that live posts, queued behind them, meet their deadline.


class LateExplanations:
    def __init__(self, results: Location, scorer: Scorer) -> None:
        self._results, self._scorer = results, scorer
        self._turn = asyncio.Lock()

    async def count(self) -> int:
        """It does not wait for the explainer."""
        async with self._turn:
            return await asyncio.to_thread(lambda: self._pending.count())

    async def explain_some(self, replicas: int) -> None:
        async with self._turn:
            rows = await asyncio.to_thread(lambda: self._pending.next(AT_ONCE))
        lots = [rows[at : at + _PER_REPLICA] for at in range(0, len(rows), _PER_REPLICA)]
        turns = asyncio.Semaphore(replicas)

        async def explain(lot: list[Row]) -> list[Result]:
            async with turns:
                return await self._scorer.explain_stored([*map(_stored, lot)])

        answers = [vars(one) for lot in await asyncio.gather(*map(explain, lots)) for one in lot]
        async with self._turn:
            await asyncio.to_thread(self._pending.fill, rows, answers)

    @cached_property
    def _pending(self) -> PendingExplanations:
        return PendingExplanations(self._results)


def _stored(row: Row) -> tuple[Post, Result]:
    post = Post(text=row["text"] or "")
    return post, Result(image_text=row["image_text"], target=row["target"])
