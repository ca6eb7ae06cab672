"""Reading archives in a process of its own, so that no record can kill or hang a replay.

The worker notes each step in a file. When it breaks, another reads from the start, and a step
that has broken two of them is refused, which makes it a rejected record.
"""

import mmap
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from deadpan.errors import StreamError
from deadpan.inputs.archives.record import Outcome
from deadpan.inputs.formats.decoding import Unreadable
from deadpan.streaming.chunks import Chunk, Cutter
from deadpan.streaming.workers import NO_LIMIT, Workers, dying_after, seconds_to_read

_BREAKS_BEFORE_BLAME = 2
_NOTE_BYTES = 4096
_BETWEEN_RECORDS = b"opening a file"
_DESCRIPTORS = (Path("/dev/fd"), Path("/proc/self/fd"))  # As the shell's <(command) gives.


class IsolatedCutter:
    def __init__(self, cutter: Cutter) -> None:
        self.total_bytes = cutter.archives().total_bytes
        self._note = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._note.truncate(_NOTE_BYTES)
        pipes = [int(path.name) for path in cutter.paths if path.parent in _DESCRIPTORS]
        cutting = partial(_Cutting, cutter, self._note.fileno(), self.total_bytes)
        shared = [self._note.fileno(), *pipes]
        self._worker = Workers("reading", cutting, 1, attempts=1, descriptors=shared)

    def chunks(self) -> Iterator[Chunk]:
        """After a break, the earlier ones come again."""
        breaks, refused = Counter[bytes](), dict[bytes, str]()
        while answer := self._worker.do(refused, NO_LIMIT):
            if isinstance(answer, StreamError):
                raise answer
            if isinstance(answer, Chunk):
                yield answer
                continue
            self._note.seek(0)
            step = self._note.read().partition(b"\0")[0]
            trouble = f"The reader broke while {step.decode(errors='replace')}: {answer.reason}."
            if self.total_bytes is None:
                raise StreamError(f"{trouble} Replay a file instead: a pipe cannot be read again.")
            if step in refused:
                raise StreamError(trouble)
            breaks[step] += 1
            if breaks[step] == _BREAKS_BEFORE_BLAME:
                refused[step] = answer.reason

    def close(self) -> None:
        self._worker.close()
        self._note.close()


class _Cutting:
    """Runs in the worker."""

    def __init__(self, cutter: Cutter, note: int, total_bytes: int | None) -> None:
        self._chunks, self._total_bytes = cutter.chunks(self._guard), total_bytes
        self._note = mmap.mmap(note, _NOTE_BYTES)
        self._refused: Mapping[bytes, str] = {}
        self._write(_BETWEEN_RECORDS)

    def __call__(self, refused: Mapping[bytes, str]) -> Chunk | StreamError | None:
        self._refused = refused
        try:
            return next(self._chunks, None)
        except StreamError as error:
            return error

    def _guard(self, step: str, size: int | None, work: Callable[[], Outcome]) -> Outcome:
        if reason := self._refused.get(self._write(step.encode(errors="replace"))):
            raise Unreadable(f"it broke its reader each time that it was read: {reason}")
        size = self._total_bytes if size is None else size
        with dying_after(NO_LIMIT if size is None else seconds_to_read(size)):
            outcome = work()
        self._write(_BETWEEN_RECORDS)
        return outcome

    def _write(self, step: bytes) -> bytes:
        step = step[1 - _NOTE_BYTES :]
        self._note[: len(step) + 1] = step + b"\0"
        return step
