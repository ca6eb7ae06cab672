"""How long jobs say how far they are."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    stage: str
    done: int
    total: int
    loss: float | None = None


Progress = Callable[[Step], None]
