"""Opening compressed files and containers, however they are nested, down to plain files."""

import io
import posixpath
import stat
import sys
import zipfile
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from deadpan.errors import StreamError
from deadpan.inputs.archives.chunks import Chunks, Damaged, chunks_from, failing, peek, spool
from deadpan.inputs.archives.compression import compression_of, decompress
from deadpan.inputs.archives.disk import Meter, MeteredFile, may_hold_posts
from deadpan.inputs.archives.folders import ZIP_ERRORS, Folder, Place, ZipFolder
from deadpan.inputs.archives.tars import TarFolder, is_tar
from deadpan.inputs.formats.decoding import valid_unicode

MAX_LAYERS = 8
MEMBER_SEPARATOR = "!"


@dataclass(frozen=True)
class Entry:
    """A file, wherever it lies. It can be read until the next one is asked for."""

    source: str
    chunks: Chunks
    place: Place
    is_member: bool
    """Found in a folder or archive, rather than named by the user."""
    kind: str = "text"
    """Or `xlsx` or `parquet`, which come as `file`."""
    file: IO[bytes] | None = None
    """The same bytes as `chunks`, where they can be read in any order."""
    reread: Callable[[], Chunks] | None = None
    layers: int = 0


def entries_of_file(
    path: Path, place: Place, meter: Meter, is_member: bool
) -> Generator[Entry, None, None]:
    try:
        file = io.BufferedReader(MeteredFile(path, meter))
    except OSError as error:
        raise StreamError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        entry = Entry(valid_unicode(str(path)), chunks_from(file.read1), place, is_member)
        if path.is_file():  # Not a pipe.
            entry = replace(entry, file=file, reread=partial(_reread, path))
        yield from _unpack(entry, meter)


def entries_of_stdin(place: Place, meter: Meter) -> Iterator[Entry]:
    def chunks() -> Chunks:
        for chunk in chunks_from(getattr(sys.stdin.buffer, "read1", sys.stdin.buffer.read)):
            meter.count_read(len(chunk))
            yield chunk

    return _unpack(Entry("-", chunks(), place, is_member=False), meter)


def _unpack(entry: Entry, meter: Meter) -> Iterator[Entry]:
    if entry.layers > MAX_LAYERS:
        raise StreamError(
            f"{entry.source} is nested deeper than the limit of {MAX_LAYERS} layers of packing."
        )
    head, chunks = peek(entry.chunks, 512)
    entry = replace(entry, chunks=chunks)
    try:
        if compression := compression_of(head):
            yield from _unpack(_decompressed(entry, compression, meter), meter)
        elif is_tar(head):
            yield from _unpack_tar(entry, meter)
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06", b"PAR1\x15")):
            with nullcontext(entry.file) if entry.file else spool(chunks) as file:
                if head.startswith(b"PK"):
                    yield from _unpack_zip(entry, file, meter)
                else:
                    yield replace(entry, kind="parquet", file=file)
        else:
            yield entry
    except Damaged as error:
        yield replace(entry, chunks=failing(error), file=None)


def _decompressed(entry: Entry, compression: str, meter: Meter) -> Entry:
    def reread(again: Callable[[], Chunks]) -> Chunks:
        return _metered(decompress(again(), compression), meter.for_second_pass())

    return replace(
        entry,
        chunks=_metered(decompress(entry.chunks, compression), meter),
        file=None,
        reread=partial(reread, entry.reread) if entry.reread else None,
        layers=entry.layers + 1,
    )


def _unpack_zip(entry: Entry, file: IO[bytes], meter: Meter) -> Iterator[Entry]:
    try:
        archive = zipfile.ZipFile(file)
    except ZIP_ERRORS:
        raise Damaged("it is a zip whose index is missing, as after a broken download") from None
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
                chunks = _metered(_zip_member(archive, member), meter)
                yield from _unpack(_member(entry, name, chunks, folder), meter)


def _zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Chunks:
    if member.flag_bits & 1:
        raise Damaged("it is protected by a password")
    try:
        with archive.open(member) as file:
            yield from chunks_from(file.read)
    except ZIP_ERRORS as error:
        raise Damaged(f"it cannot be unzipped ({error})") from None


def _unpack_tar(entry: Entry, meter: Meter) -> Iterator[Entry]:
    with closing(TarFolder(entry.chunks, entry.reread)) as folder:
        for name, chunks in folder.members():
            if may_hold_posts(name):
                yield from _unpack(_member(entry, name, chunks, folder), meter)


def _member(container: Entry, name: str, chunks: Chunks, folder: Folder) -> Entry:
    place = Place(folder, posixpath.dirname(name), container.place.image_root)
    source = f"{container.source}{MEMBER_SEPARATOR}{valid_unicode(name)}"
    return Entry(source, chunks, place, is_member=True, layers=container.layers + 1)


def _metered(chunks: Chunks, meter: Meter) -> Chunks:
    for chunk in chunks:
        meter.count_unpacked(len(chunk))
        yield chunk


def _reread(path: Path) -> Chunks:
    with path.open("rb") as file:
        yield from chunks_from(file.read)
