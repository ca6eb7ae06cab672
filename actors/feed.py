from dataclasses import dataclass

from deadpan.streaming.errors import StreamError
from deadpan.streaming.kafka.topics import Subscription
from deadpan.streaming.results.location import Location
from deadpan.streaming.results.table import ResultTable


class WrongTable(StreamError):
    """A node sees another table than the launcher did, or none."""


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
        table = ResultTable(self.folder) if ResultTable.exists(self.folder) else None
        if table is None or table.id != self.table_id:
            raise WrongTable(
                f"This node does not see the run's table at {self.folder}. "
                "Use a folder that every node shares, or s3://."
            )
        return table
