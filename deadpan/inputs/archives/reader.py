"""Reading the paths that a user gave, and deciding which files hold posts."""

import re
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from deadpan.errors import StreamError
from deadpan.inputs.archives.contents import DamageRecord, meaning_of, records_of
from deadpan.inputs.archives.disk import Meter, absolute, files_under, is_results
from deadpan.inputs.archives.folders import DiskFolder, Place
from deadpan.inputs.archives.record import Guard, NoPosts, NotPosts, Record, unguarded
from deadpan.inputs.archives.unpacking import Entry, entries_of_file, entries_of_stdin
from deadpan.inputs.formats.limits import MAX_RECORD_BYTES
from deadpan.inputs.formats.reading import Notes
from deadpan.inputs.registry import Registry
from deadpan.inputs.settings import InputSettings
from deadpan.records import Rejected

MAX_LEADING_REJECTS = 10_000
"""A file is taken to hold no posts when this many records at its start are all unreadable."""

_STDIN = Path("-")
_OTHER_FILES = "files without posts"
# Mastodon exports, X archives and most folders have these.
_UNREMARKABLE = re.compile(r"((actor|likes|bookmarks)\.json|\.(js|txt))$", re.I)


class Archives:
    """The records of some paths, streamed once, in an order that is the same on every run.

    Use a record before asking for the next: its file may be closed by then.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        settings: InputSettings | None = None,
        *,
        image_root: Path | None = None,
        guard: Guard = unguarded,
    ) -> None:
        settings = settings or InputSettings()
        self.skipped: Counter[str] = Counter()
        """How many records were left out, by reason."""
        self.notes: list[str] = []
        """What the user should know, such as the columns that were guessed."""
        self._notes = Notes(self.notes.append)
        self._context = replace(settings.context(), skipped=self.skipped)
        self._encoding, self._registry = settings.encoding, Registry(settings)
        # Absolute, so that stored rows still lead to their pictures from another directory.
        self._paths = [path if path == _STDIN else absolute(path) for path in paths]
        self._image_root, self._guard = image_root, guard
        self._finished_bytes, self._meter = 0, Meter("", 0)
        sizes = [_size(path) for path in paths]
        self.total_bytes = None if None in sizes else sum(filter(None, sizes))
        """The size on disk of all that will be read. Unknown for a pipe."""

    @property
    def bytes_read(self) -> int:
        return self._finished_bytes + self._meter.bytes_read

    def __iter__(self) -> Iterator[Record]:
        for path in self._paths:
            if path != _STDIN and is_results(path):
                from deadpan.inputs.archives.stored_results import stored_records

                meter = self._start(path, _size(path))
                yield from stored_records(path, self._image_root, meter)
            else:
                yield from self._read(path)
            self._start(path, 0)

    def _read(self, path: Path) -> Iterator[Record]:
        name = "standard input" if path == _STDIN else str(path)
        understood, is_empty, first_refusal = False, False, ""
        for entry in self._entries(path):
            try:
                has_records = yield from self._vetted(entry)
                understood |= has_records
                is_empty |= not has_records
            except NoPosts as refusal:
                where = f"{entry.source}: " if entry.is_member else ""
                first_refusal = first_refusal or f"{where}{refusal}"
                if isinstance(refusal, _Broken) and (entry.is_member or understood):
                    yield refusal.record  # It may have held posts, so it is a loss to record.
                elif entry.is_member:
                    self._pass_over(entry.source, refusal)
        if not understood and (first_refusal or not is_empty):
            cause = first_refusal or "It holds no files that could contain posts."
            raise StreamError(f"Nothing in {name} is understood. {cause}")
        if not understood:
            self._notes.add("has no records.", name)

    def _entries(self, path: Path) -> Iterator[Entry]:
        root = None if path == _STDIN else path if path.is_dir() else path.parent
        place = Place(DiskFolder(root, self._image_root), image_root=self._image_root)
        if root is None:
            yield from entries_of_stdin(place, self._start("Standard input", None))
            return
        for file in files_under(path) if path == root else [path]:
            beside = replace(place, directory=file.parent.relative_to(root).as_posix())
            meter = self._start(file, _size(file))
            yield from entries_of_file(file, beside, meter, is_member=path == root)

    def _vetted(self, entry: Entry) -> Generator[Record, None, bool]:
        """Holds a file's records back until they are understood. Returns whether it has any."""
        notes: dict[str, None] = {}
        held = deque[Record]()
        held_bytes, trusted = 0, False

        def note(message: str) -> None:
            if trusted:
                self._notes.add(message, entry.source)
            else:
                notes[message] = None

        context = replace(
            self._context, note=note, taken={}, has_file=entry.place.has, is_member=entry.is_member
        )
        records = records_of(entry, context, self._encoding, self._registry, self._guard)
        is_understood = False
        for record in records:
            held.append(record)
            held_bytes += len(record.raw)
            is_understood |= {type(item) for item in record.parse()} != {Rejected}
            is_full = len(held) >= MAX_LEADING_REJECTS or held_bytes > 2 * MAX_RECORD_BYTES
            if is_full or (is_understood and not context.unmet_choices()):
                break
        if held and not is_understood:
            raise _refusal(held)
        if held and (unmet := context.unmet_choices()):
            start = _start_of(held[0].raw.removeprefix(meaning_of(context)))
            raise StreamError(f"{unmet} names nothing in {entry.source}, which starts: {start}")
        trusted = True
        for message in notes:
            note(message)
        for record in chain((held.popleft() for _ in range(len(held))), records):
            if b"\xef\xbf\xbd" in record.raw:
                note("has damaged letters. If it is in another encoding, give --encoding.")
            yield record
        return is_understood

    def _pass_over(self, source: str, refusal: NoPosts) -> None:
        self.skipped[_OTHER_FILES] += 1
        if not isinstance(refusal, NotPosts) and not _UNREMARKABLE.search(source):
            self._notes.add(f"passed over. {refusal}", source)

    def _start(self, name: Path | str, size: int | None) -> Meter:
        self._finished_bytes += self._meter.size or self._meter.bytes_read
        self._meter = Meter(str(name), size)
        return self._meter


class _Broken(NoPosts):
    def __init__(self, message: str, record: Record) -> None:
        super().__init__(message)
        self.record = record


def _refusal(records: Sequence[Record]) -> NoPosts:
    first, last = (_rejection(records[at]) for at in (0, -1))
    if isinstance(records[0], DamageRecord):
        return _Broken(f"{first.error[0].upper()}{first.error[1:]}.", records[0])
    message = f"Its first record ({first.error}): {_start_of(first.raw)}"
    if isinstance(records[-1], DamageRecord):
        return _Broken(f"{message} After that, {last.error}.", records[-1])
    return NoPosts(message)


def _start_of(raw: bytes) -> str:
    return " ".join(raw[:300].decode(errors="replace").split()) + ("…" if len(raw) > 300 else "")


def _rejection(record: Record) -> Rejected:
    return next(item for item in record.parse() if isinstance(item, Rejected))


def _size(path: Path) -> int | None:
    if path == _STDIN:
        return None
    try:
        if is_results(path):
            from deadpan.inputs.archives.stored_results import stored_files

            return sum(size for _, _, size in stored_files(path))
        if path.is_dir():
            return sum(file.stat().st_size for file in files_under(path))
        size = path.stat().st_size
        return size if path.is_file() else None
    except FileNotFoundError:
        raise StreamError(f"{path} does not exist.") from None
    except OSError as error:
        raise StreamError(f"Cannot read {path}: {error.strerror}.") from None
