"""Explanations for a live feed, where verdicts must not wait for a slow or dead explainer."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from deadpan.store.schema import EXPLANATION_PENDING, Row

Explain = Callable[[Sequence[Any]], Awaitable[Sequence[Row]]]


class WithDeadline:
    """Once one request is late, the others are marked pending at once, until it is answered."""

    def __init__(self, explain: Explain, seconds: float) -> None:
        self._explain, self._seconds = explain, seconds
        self._overdue: asyncio.Future[Sequence[Row]] | None = None

    async def __call__(self, queries: Sequence[Any]) -> Sequence[Row]:
        if self._overdue is None or self._overdue.done():
            asked = asyncio.ensure_future(self._explain(queries))
            try:
                return await asyncio.wait_for(asyncio.shield(asked), self._seconds)
            except TimeoutError:
                if self._overdue is None or self._overdue.done():
                    self._overdue = asked
            finally:
                if asked is not self._overdue:
                    asked.cancel()
        return [{"status": EXPLANATION_PENDING}] * len(queries)
