"""What an alert says."""

import hashlib
from datetime import datetime
from typing import Literal

from pydantic import BaseModel


class Spike(BaseModel, frozen=True):
    kind: Literal["spike"] = "spike"
    watch: str | None
    """`None` for posts stored with no watch set."""
    since: datetime
    at: datetime
    """The window is from `since` to just before `at`."""
    posts: int
    flagged: int
    authors: int
    """Of the flagged posts."""
    baseline_posts: int
    baseline_flagged: int
    p_value: float


class Silence(BaseModel, frozen=True):
    kind: Literal["silence"] = "silence"
    watch: None = None
    since: datetime
    at: datetime
    lag: int | None = None
    """Records waiting in Kafka. Some mean that the pipeline has stalled, and not the feed."""


Alert = Spike | Silence


def alert_id(table_id: str, alert: Alert) -> str:
    """The same for every attempt at delivery, and in a backtest that finds the same window."""
    identity = repr((table_id, alert.kind, alert.watch, int(alert.since.timestamp())))
    return hashlib.sha256(identity.encode()).hexdigest()[:16]
