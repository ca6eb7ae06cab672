"""How far a bridge has got, and the file that remembers it between runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import AwareDatetime, BaseModel, ValidationError

from deadpan.errors import StreamError
from deadpan.replacing import replacing


class Position(BaseModel):
    format_version: Literal[1] = 1
    url: str
    at: AwareDatetime
    """The time of the last thing received."""
    cursor: int | None = None
    """Where the server at `url` can resume, on a platform that can."""


def describe_gap(start: datetime, end: datetime) -> str:
    seconds = max(0.0, (end - start).total_seconds())
    period = f"from {start:%Y-%m-%d %H:%M:%S} to {end:%Y-%m-%d %H:%M:%S} UTC ({seconds:,.0f} s)"
    return f"Gap: posts and deletions {period} may be missing."


class PositionFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self.saved = Position.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError:
            raise StreamError(
                f"{path} is not a cursor file that this deadpan reads. "
                "Remove it to start from the present, or choose another with --cursor-file."
            ) from None

    @classmethod
    @contextmanager
    def claim(cls, path: Path) -> Iterator["PositionFile"]:
        """Two bridges with one file would each resume from the other's place."""
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(f"{path}.lock").acquire(blocking=False)
        except Timeout:
            raise StreamError(
                f"Another bridge is using {path}. Give this one its own --cursor-file."
            ) from None
        with lock:
            yield cls(path)

    def save(self, position: Position | None) -> None:
        if position is None or position == self.saved:
            return
        with replacing(self._path) as partial:
            partial.write_text(position.model_dump_json(), encoding="utf-8")
        self.saved = position
