"""Small files beside the results that record what has been sent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

import orjson
from pydantic import BaseModel

from deadpan.errors import StreamError
from deadpan.store.files import STATE_FOLDER, Busy, files_at
from deadpan.store.location import Where

FORMAT_VERSION = 1

State = TypeVar("State", bound=BaseModel)


class StateFile(Generic[State]):
    def __init__(self, results: Where, name: str, model: type[State]) -> None:
        self._files, self._name = files_at(results), f"{STATE_FOLDER}/{name}"
        self.path = self._files.uri(f"{self._name}.json")
        self._model = model
        self._is_held: Callable[[], bool] | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold this from reading to writing. Raises `Busy` if another process does."""
        with self._files.lock(f"{self._name}.lock") as self._is_held:
            try:
                yield
            finally:
                self._is_held = None

    @property
    def lost_lock(self) -> bool:
        """On S3, a holder that was frozen or cut off for a minute is one no longer."""
        return self._is_held is not None and not self._is_held()

    def read(self) -> State | None:
        if (stored := self._files.read(f"{self._name}.json")) is None:
            return None
        try:
            content = orjson.loads(stored)
            if (version := content["format_version"]) > FORMAT_VERSION:
                raise StreamError(
                    f"{self.path} has format version {version}, and this deadpan reads up to "
                    f"{FORMAT_VERSION}. Upgrade deadpan."
                )
            return self._model.model_validate(content)
        except (ValueError, LookupError, TypeError):
            raise StreamError(
                f"{self.path} is damaged. It records what was sent: remove it to start afresh."
            ) from None

    def write(self, state: State) -> None:
        """After a crash or a power cut, the file holds either the old state or this one."""
        if self.lost_lock:
            raise Busy(f"Another process may have taken over {self.path}.")
        content = {"format_version": FORMAT_VERSION} | state.model_dump(mode="json")
        self._files.write(f"{self._name}.json", orjson.dumps(content))
