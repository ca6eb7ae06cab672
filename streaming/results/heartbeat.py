"""What a run or replay says about itself, in a file beside its results."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from deadpan.streaming.results.table import STATE_FOLDER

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

    def write(self, results: Path) -> None:
        path = _path(results)
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(self.model_dump_json())
        partial.replace(path)

    @classmethod
    def read(cls, results: Path) -> "Heartbeat | None":
        """The current heartbeat, or `None` when no run is up."""
        try:
            beat = cls.model_validate_json(_path(results).read_bytes())
        except (OSError, ValidationError):
            return None
        return beat if datetime.now(UTC) - beat.at < _STALE_AFTER else None

    @staticmethod
    @contextmanager
    def cleared_afterwards(results: Path) -> Iterator[None]:
        try:
            yield
        finally:
            _path(results).unlink(missing_ok=True)


def _path(results: Path) -> Path:
    return results / STATE_FOLDER / "run.json"
