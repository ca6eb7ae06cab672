"""Tar files, which have no index: read in one pass, with a second one only if posts need it."""

import os
import re
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import IO, Self

from deadpan.inputs.archives.folders import gone, inside, member_name
from deadpan.inputs.archives.streams import CHUNK_BYTES, Stream
from deadpan.inputs.formats.limits import MAX_HELD_BYTES, MAX_PICTURE_BYTES

_COMPANION = re.compile(r"(^|/)(account|note[-_]tweet[^/]*)\.js$")
_NEVER_ASKED_FOR = re.compile(r"\.(js|(nd)?jsonl?|[ct]sv|gz|bz2|xz|zst|zip|tar|parquet|mp4)$")


def is_tar(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head[:512], "utf-8", "replace")  # Checks the header's checksum.
    except tarfile.HeaderError:
        return False
    return True


class TarFolder:
    def __init__(
        self, stream: Stream, reread: Callable[[], Stream] | None, files: ExitStack
    ) -> None:
        self._files = files
        self._store: IO[bytes] | None = None
        self._index: dict[str, tuple[int, int]] = {}
        self.stream, self._reread = (stream, reread) if reread else self._keep_start(stream)

    def read(self, path: str, limit: int) -> bytes:
        name = inside(path)
        store = self._store or self._copy_attachments()
        if name not in self._index:
            raise gone(path)
        start, size = self._index[name]
        store.seek(start)
        return store.read(min(size, limit))

    def _copy_attachments(self) -> IO[bytes]:
        store = self._store = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        for name, member in members_of(self._reread()):
            is_companion = _COMPANION.search(name)
            if is_companion or not _NEVER_ASKED_FOR.search(name):
                data = member.read(MAX_HELD_BYTES if is_companion else MAX_PICTURE_BYTES + 1)
                self._index[name] = store.tell(), store.write(data)
        return store

    def _keep_start(self, stream: Stream) -> tuple[Stream, Callable[[], Stream]]:
        """Of a tar that passes only once, as a piped one does, only this can be searched."""
        kept = self._files.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        while kept.tell() < MAX_HELD_BYTES and kept.write(stream.read(CHUNK_BYTES)):
            pass

        def start() -> Stream:
            places = iter(range(0, MAX_HELD_BYTES + CHUNK_BYTES, CHUNK_BYTES))
            return Stream(
                lambda _: os.pread(kept.fileno(), CHUNK_BYTES, next(places, MAX_HELD_BYTES))
            )

        first = start()
        return Stream(lambda size: first.read(size) or stream.read(size), within=stream), start


def members_of(stream: Stream) -> Iterator[tuple[str, Stream]]:
    """Ordinary files only: links are never followed, and nothing is extracted."""
    left, is_sound, is_reported = 0, True, False

    class Header(tarfile.TarInfo):
        @classmethod
        def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
            # Told to read on past zeros, as joined tars need, tarfile also skips damage quietly.
            nonlocal is_sound
            try:
                return super().fromtarfile(tar)
            except tarfile.InvalidHeaderError:  # type: ignore[attr-defined]
                is_sound = False
                raise

    def read(size: int) -> bytes:
        # Unlike `extractfile`, this gives what there is of a member that is cut short.
        nonlocal left, is_reported
        chunk = tar.fileobj.read(min(size, left))
        if is_reported := left > 0 and not chunk:
            raise EOFError
        left -= len(chunk)
        return chunk

    try:
        with tarfile.open(fileobj=stream, mode="r|", ignore_zeros=True, tarinfo=Header) as tar:
            while not is_reported and (member := tar.next()):
                tar.members.clear()  # type: ignore[attr-defined]  # It would remember them all.
                if member.isreg() and not member.issparse():
                    left = member.size
                    yield member_name(member.name), Stream(read, packing="tar", within=stream)
            is_sound &= tar.fileobj.tell() % tarfile.BLOCKSIZE == 0
    except tarfile.TarError:
        is_sound = False
    if is_reported:
        stream.damage = None
    elif not is_sound:
        stream.fail("its tar is cut short or damaged")
