"""Calling a replica that may die, without losing a post or blaming the wrong one.

A slow or dead replica means waiting. A record is blamed only when it fails while nothing else
is running there, and a control request then succeeds.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol, TypeVar

from deadpan.backoff import Backoff

Question = TypeVar("Question", contravariant=True)
Answer = TypeVar("Answer", covariant=True)

STARTED_SECONDS = 0.05
"""Time for the word that an item has started to leave the replica, before the item can kill it."""

_FAILURES_BEFORE_SUSPICION = 2
_FAILURES_BEFORE_BLAME = 2
_LOOKS_HUNG_SECONDS = 10  # Such a failure is enough alone: another would hold everyone up again.
_LONGEST_PAUSE_SECONDS = 2.0


class Unanswered(Exception):
    """Nothing says that the request was at fault: no replica took it, or others ran beside it."""


class Failed(Exception):
    """The replica died or raised while it held the request."""


@dataclass(frozen=True)
class Blamed:
    reason: str


class Replicas(Protocol[Question, Answer]):
    """Each method may raise `Unanswered` or `Failed`."""

    async def together(self, items: Sequence[Question]) -> Sequence[Answer]: ...

    async def alone(self, item: Question) -> Answer:
        """With the replica to itself. `Failed` only once it had started on this item."""

    async def control(self) -> None:
        """A request that is known to be harmless."""


async def answers(
    replicas: Replicas[Question, Answer], items: Sequence[Question]
) -> Sequence[Answer | Blamed]:
    failures = 0
    while failures < _FAILURES_BEFORE_SUSPICION:
        asked_at = time.monotonic()
        try:
            return await replicas.together(items)
        except Failed:
            looks_hung = time.monotonic() - asked_at >= _LOOKS_HUNG_SECONDS
            failures += _FAILURES_BEFORE_SUSPICION if looks_hung else 1
        except Unanswered:
            pass
        await until_working(replicas)
    return [await _tried_alone(replicas, item) for item in items]


async def without_raising(
    ask: Callable[[Sequence[Question]], Awaitable[Sequence[Answer]]],
    items: Sequence[Question],
    harmless: Question,
) -> list[Answer | Blamed]:
    """The same for work in this process. It raises only what is no item's fault."""
    try:
        return [*await ask(items)]
    except (OSError, MemoryError):
        raise
    except Exception as error:
        if len(items) > 1:
            return [one for item in items for one in await without_raising(ask, [item], harmless)]
        await ask([harmless])
        return [Blamed(f"it raised {error!r:.200}")]


async def until_working(replicas: Replicas[Question, Answer]) -> None:
    backoff = Backoff(0.1, _LONGEST_PAUSE_SECONDS)
    while True:
        await asyncio.sleep(backoff.failed())
        with suppress(Failed, Unanswered):
            return await replicas.control()


async def _tried_alone(replicas: Replicas[Question, Answer], item: Question) -> Answer | Blamed:
    reasons: list[str] = []
    while len(reasons) < _FAILURES_BEFORE_BLAME:
        try:
            return await replicas.alone(item)
        except Failed as error:
            reasons.append(str(error))
        except Unanswered:
            pass
        await until_working(replicas)
    return Blamed(reasons[-1])
