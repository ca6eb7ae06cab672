"""What a running application says of itself."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from deadpan.streaming.kafka.lag import Lag
from deadpan.streaming.timings import Timings

Cause = Literal["kafka", "store", "registry", "feed"]
"""What a run can wait for. The last is a feed that stands still for any other reason."""

Waiting = dict[Cause, str]
"""Why, in words."""


@dataclass(frozen=True)
class ConsumerStatus:
    replica: str
    tally: Counter[str]
    timings: Timings
    waiting: Waiting
    failure: str | None


@dataclass
class RunStatus:
    lag: Lag | None = None
    """`None` until it is measured, and while it cannot be."""
    rate: float = 0.0
    """Records stored a second."""
    commit_age: float | None = None
    pending: int | None = None
    """Explanations still to write, once they are counted."""
    waiting: Waiting = field(default_factory=dict)
    replicas: dict[str, int] = field(default_factory=dict)
    consumers: list[ConsumerStatus] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)
    """Also of consumers that are gone."""
    upkeep_failure: str | None = None
    delivery_failures: dict[str, str] = field(default_factory=dict)
    """Why a hand-off or an alert cannot be delivered, by its name."""

    def summary(self) -> dict[str, object]:
        return {
            "lag": self.lag and self.lag.by_topic,
            "records_per_second": round(self.rate, 1),
            "commit_age_seconds": self.commit_age and round(self.commit_age, 1),
            "explanations_pending": self.pending,
            "waiting": self.waiting,
            "replicas": self.replicas,
            "stored": dict(self.tally),
            "upkeep_failure": self.upkeep_failure,
            "delivery_failures": self.delivery_failures,
        }
