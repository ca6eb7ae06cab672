"""Not waiting for a slow or dead helper, whose work can be done later."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class WithDeadline(Generic[Question, Answer]):
    """Gives `None` for a late answer. Until that has come, it gives `None` without asking."""

    def __init__(self, ask: Callable[[Question], Awaitable[Answer]], seconds: float) -> None:
        self._ask, self._seconds = ask, seconds
        self._overdue: asyncio.Future[Answer] | None = None

    async def __call__(self, question: Question) -> Answer | None:
        if self._overdue is None or self._overdue.done():
            asked = asyncio.ensure_future(self._ask(question))
            try:
                return await asyncio.wait_for(asyncio.shield(asked), self._seconds)
            except TimeoutError:
                if self._overdue is None or self._overdue.done():
                    self._overdue = asked
            finally:
                if asked is not self._overdue:
                    asked.cancel()
        return None
