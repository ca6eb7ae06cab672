"""Opening compressed files and containers, however they are nested, down to plain files."""

import io
import posixpath
import shutil
import stat
import sys
import tempfile
import zipfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from deadpan.errors import StreamError
from deadpan.inputs.archives.disk import Meter, MeteredFile, may_hold_posts
from deadpan.inputs.archives.folders import Folder, Place, ZipFolder
from deadpan.inputs.archives.streams import UNPACKING_ERRORS, Stream, compression_of, decompressed
from deadpan.inputs.archives.tars import TarFolder, is_tar, members_of
from deadpan.inputs.formats.decoding import valid_unicode

MAX_PACKINGS = 8
MEMBER_SEPARATOR = "!"


@dataclass(frozen=True)
class Entry:
    """A file, wherever it lies. It can be read until the next one is asked for."""

    source: str
    stream: Stream
    place: Place
    is_member: bool
    """Found in a folder or archive, rather than named by the user."""
    kind: str = "text"
    """Or `xlsx` or `parquet`, which come as `file`."""
    file: IO[bytes] | None = None
    """The same bytes as `stream`, where they can be read in any order."""
    reread: Callable[[], Stream] | None = None
    layers: int = 0
    is_piped: bool = False


def entries_of_file(
    path: Path, place: Place, meter: Meter, is_member: bool
) -> Generator[Entry, None, None]:
    try:
        file = io.BufferedReader(MeteredFile(path, meter))
    except OSError as error:
        raise StreamError(f"Cannot read {path}: {error.strerror}.") from None
    with file, ExitStack() as others:
        entry = Entry(valid_unicode(str(path)), Stream(file.read1), place, is_member, is_piped=True)
        if path.is_file():
            again = lambda: Stream(others.enter_context(path.open("rb")).read)  # noqa: E731
            entry = replace(entry, file=file, reread=again, is_piped=False)
        yield from _unpack(entry, meter)


def entries_of_stdin(place: Place, meter: Meter) -> Iterator[Entry]:
    stream = Stream(getattr(sys.stdin.buffer, "read1", sys.stdin.buffer.read), meter.count_read)
    return _unpack(Entry("-", stream, place, is_member=False, is_piped=True), meter)


def _unpack(entry: Entry, meter: Meter) -> Iterator[Entry]:
    if entry.layers > MAX_PACKINGS:
        raise StreamError(
            f"{entry.source} is nested deeper than the limit of {MAX_PACKINGS} layers of packing."
        )
    head = entry.stream.head(512)
    with ExitStack() as files:
        if compression := compression_of(head):
            yield from _unpack(_decompressed(entry, compression, meter), meter)
        elif is_tar(head):
            folder = TarFolder(entry.stream, entry.reread, files)
            for name, member in members_of(folder.stream):
                if may_hold_posts(name):
                    yield from _unpack(_member(entry, name, member, folder), meter)
            if folder.stream.damage:
                yield _damaged(entry, folder.stream.damage)
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06", b"PAR1\x15")):
            if not (file := entry.file):  # These are read from their end.
                file = files.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(entry.stream, file)
            if head.startswith(b"PK"):
                yield from _unpack_zip(entry, file, meter)
            else:
                yield replace(entry, kind="parquet", file=file)
        else:
            yield entry


def _decompressed(entry: Entry, compression: str, meter: Meter) -> Entry:
    def reread() -> Stream:
        assert entry.reread
        return decompressed(entry.reread(), compression, meter.for_second_pass().count_unpacked)

    stream = decompressed(entry.stream, compression, meter.count_unpacked)
    return replace(
        entry, stream=stream, file=None, reread=entry.reread and reread, layers=entry.layers + 1
    )


def _unpack_zip(entry: Entry, file: IO[bytes], meter: Meter) -> Iterator[Entry]:
    try:
        archive = zipfile.ZipFile(file)
    except UNPACKING_ERRORS:
        yield _damaged(entry, "it is a zip whose index is missing, as after a broken download")
        return
    with archive:
        folder = ZipFolder(archive)
        if "xl/workbook.xml" in folder.members:
            # Its reader takes the parts itself, and zipfile stops each at the size declared.
            meter.count_read(sum(part.compress_size for part in archive.infolist()))
            meter.count_unpacked(sum(part.file_size for part in archive.infolist()))
            yield replace(entry, kind="xlsx", file=file)
            return
        for name, member in sorted(folder.members.items()):
            if may_hold_posts(name) and not stat.S_ISLNK(member.external_attr >> 16):
                inner = _member(entry, name, entry.stream, folder)
                try:
                    part = archive.open(member)
                except UNPACKING_ERRORS as error:
                    cause = "a password protects it" if member.flag_bits & 1 else error
                    yield _damaged(inner, f"it cannot be unzipped ({cause})")
                    continue
                with part:
                    stream = Stream(part.read, meter.count_unpacked, "zip")
                    yield from _unpack(replace(inner, stream=stream), meter)


def _member(container: Entry, name: str, stream: Stream, folder: Folder) -> Entry:
    place = Place(folder, posixpath.dirname(name), container.place.image_root)
    source = f"{container.source}{MEMBER_SEPARATOR}{valid_unicode(name)}"
    return Entry(source, stream, place, is_member=True, layers=container.layers + 1)


def _damaged(entry: Entry, damage: str) -> Entry:
    nothing = Stream(lambda size: b"")
    nothing.fail(entry.stream.damage or damage)
    return replace(entry, stream=nothing, file=None)
