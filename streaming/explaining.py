"""Explaining the posts whose verdicts were stored while the explainer was slow or dead."""

import asyncio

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
        self._pending: PendingExplanations | None = None
        self._turn = asyncio.Lock()

    async def count(self) -> int:
        """It does not wait for the explainer."""
        pending, _ = await self._oldest()
        return pending.count

    async def explain_some(self, replicas: int) -> None:
        pending, rows = await self._oldest()
        lots = [rows[at : at + _PER_REPLICA] for at in range(0, len(rows), _PER_REPLICA)]
        turns = asyncio.Semaphore(replicas)

        async def explain(lot: list[Row]) -> list[Result]:
            async with turns:
                return await self._scorer.explain_stored([*map(_stored, lot)])

        answers = [vars(one) for lot in await asyncio.gather(*map(explain, lots)) for one in lot]
        async with self._turn:
            await asyncio.to_thread(pending.fill, rows, answers)

    async def _oldest(self) -> tuple[PendingExplanations, list[Row]]:
        async with self._turn:
            if self._pending is None:
                self._pending = await asyncio.to_thread(PendingExplanations, self._results)
            return self._pending, await asyncio.to_thread(self._pending.next, AT_ONCE)


def _stored(row: Row) -> tuple[Post, Result]:
    post = Post(text=row["text"] or "")
    return post, Result(image_text=row["image_text"], target=row["target"])
