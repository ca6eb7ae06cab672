"""What alerts and the hand-off cannot deliver, in files that any process can read."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pydantic import AwareDatetime, BaseModel, ValidationError

from deadpan.errors import StoreUnavailable
from deadpan.store.files import STATE_FOLDER, files_at
from deadpan.store.location import Where

_FOLDER = f"{STATE_FOLDER}/troubles"
_RENEWED_AFTER = timedelta(seconds=30)
_STALE_AFTER = timedelta(minutes=5)
"""By then its sender has died."""


class Trouble(BaseModel):
    name: str
    cause: str
    since: AwareDatetime
    at: AwareDatetime


def read_troubles(results: Where) -> list[Trouble]:
    """Those of the senders that are running."""
    files, found = files_at(results), []
    with suppress(StoreUnavailable):
        for name in sorted(files.children(_FOLDER)):
            if name.endswith(".json"):
                with suppress(ValidationError):  # Cleared meanwhile.
                    found.append(Trouble.model_validate_json(files.read(f"{_FOLDER}/{name}") or ""))
    return [trouble for trouble in found if datetime.now(UTC) - trouble.at < _STALE_AFTER]


class TroubleNote:
    """One sender's file. It is there only while something is wrong."""

    def __init__(self, results: Where, name: str) -> None:
        self._files, self._name = files_at(results), name
        self._path = f"{_FOLDER}/{hashlib.sha256(name.encode()).hexdigest()[:16]}.json"
        self._written: Trouble | None = None

    def keep(self, cause: str | None) -> None:
        """Call it often. A store that is away misses the note, and the sender goes on."""
        last, now = self._written, datetime.now(UTC)
        with suppress(StoreUnavailable):
            if last and not cause:
                self._files.discard([self._path])
                self._written = None
            elif cause and not (last and last.cause == cause and now - last.at < _RENEWED_AFTER):
                note = Trouble(
                    name=self._name, cause=cause, since=last.since if last else now, at=now
                )
                self._files.write(self._path, note.model_dump_json().encode())
                self._written = note
