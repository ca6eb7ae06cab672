"""What a running application says of itself."""

from collections import Counter
from dataclasses import dataclass, field

from deadpan.streaming.kafka.lag import Lag
from deadpan.streaming.timings import Timings


@dataclass(frozen=True)
class ConsumerStatus:
    replica: str
    tally: Counter[str]
    timings: Timings
    waiting: str | None
    """Why the store cannot be used."""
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
    waiting: dict[str, str] = field(default_factory=dict)
    """For "kafka" or "store", why."""
    replicas: dict[str, int] = field(default_factory=dict)
    consumers: list[ConsumerStatus] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)
    """Also of consumers that are gone."""
    upkeep_failure: str | None = None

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
        }
