"""What a run or replay says about itself, in a file beside its results."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from deadpan.errors import StoreUnavailable
from deadpan.store.files import STATE_FOLDER, files_at
from deadpan.store.location import Where

_NAME = f"{STATE_FOLDER}/run.json"
_STALE_AFTER = timedelta(seconds=30)


class Heartbeat(BaseModel):
    format_version: int = 1
    at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    api_url: str | None
    """Where `POST /v1/analyze` is served. A replay serves none."""
    lag: int | None
    """Records in Kafka that are not stored yet."""
    replicas: dict[str, int] = {}
    """Those that are running, by deployment."""
    waiting: str | None = None
    """What holds the run up, in words."""
    upkeep_failure: str | None = None

    def write(self, results: Where) -> None:
        """A store that is full or out of reach misses this beat, and the run goes on."""
        with suppress(StoreUnavailable):
            files_at(results).write(_NAME, self.model_dump_json().encode())

    @classmethod
    def read(cls, results: Where) -> "Heartbeat | None":
        """The current heartbeat, or `None` when no run is up."""
        try:
            beat = cls.model_validate_json(files_at(results).read(_NAME) or b"")
        except (StoreUnavailable, ValidationError):
            return None
        return beat if datetime.now(UTC) - beat.at < _STALE_AFTER else None

    @staticmethod
    @contextmanager
    def cleared_afterwards(results: Where) -> Iterator[None]:
        try:
            yield
        finally:
            files_at(results).discard([_NAME])
