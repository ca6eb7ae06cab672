"""Small files beside the results that record what has been sent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

import orjson
from filelock import FileLock, Timeout
from pydantic import BaseModel

from deadpan.streaming.errors import StreamError
from deadpan.streaming.results.table import STATE_FOLDER

FORMAT_VERSION = 1

State = TypeVar("State", bound=BaseModel)


class Busy(StreamError):
    """Another process is doing the same job."""


class StateFile(Generic[State]):
    def __init__(self, results: Path, name: str, model: type[State]) -> None:
        self.path = results / STATE_FOLDER / f"{name}.json"
        self._model = model

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold this from reading to writing. The lock goes with its process, however that ends."""
        self.path.parent.mkdir(exist_ok=True)
        try:
            lock = FileLock(self.path.with_suffix(".lock")).acquire(timeout=0)
        except Timeout:
            raise Busy(f"Another process is using {self.path}.") from None
        with lock:
            yield

    def read(self) -> State | None:
        try:
            content = orjson.loads(self.path.read_bytes())
            if (version := content["format_version"]) > FORMAT_VERSION:
                raise StreamError(
                    f"{self.path} has format version {version}, and this deadpan reads up to "
                    f"{FORMAT_VERSION}. Upgrade deadpan."
                )
            return self._model.model_validate(content)
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError):
            raise StreamError(
                f"{self.path} is damaged. It records what was sent: remove it to start afresh."
            ) from None

    def write(self, state: State) -> None:
        """After a crash or a power cut, the file holds either the old state or this one."""
        content = {"format_version": FORMAT_VERSION} | state.model_dump(mode="json")
        partial = self.path.with_suffix(".partial")
        with partial.open("wb") as file:
            file.write(orjson.dumps(content))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path)
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
