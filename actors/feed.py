from dataclasses import dataclass

from deadpan.actors.status import Cause
from deadpan.errors import StoreUnavailable, StreamError
from deadpan.store.location import Location
from deadpan.store.table import ResultTable
from deadpan.streaming.kafka.topics import Subscription


class WrongTable(StreamError):
    """A node sees another table than the launcher did."""


def cause_of(error: StreamError) -> Cause:
    return "store" if isinstance(error, StoreUnavailable | WrongTable) else "kafka"


@dataclass(frozen=True)
class Feed:
    """The topics to consume and the table to fill, as the launcher found them."""

    subscription: Subscription
    folder: Location
    table_id: str
    patient: bool = False
    """Wait for every explanation, rather than keep verdicts coming."""

    def open_table(self) -> ResultTable:
        """Each node would otherwise write a local table of its own, unnoticed."""
        problem = (
            f"A node does not see the run's table at {self.folder}. "
            "It must be on a mounted folder that every node shares, or on S3."
        )
        if not ResultTable.exists(self.folder):
            raise StoreUnavailable(problem)
        if (table := ResultTable(self.folder)).id != self.table_id:
            raise WrongTable(problem)
        return table
