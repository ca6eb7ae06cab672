"""Tar files, which have no index: read in one pass, with a second one only if posts need it."""

import re
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, Self

from deadpan.inputs.archives.chunks import CHUNK_BYTES, ChunkReader, Chunks, Damaged
from deadpan.inputs.archives.folders import gone, inside, member_name
from deadpan.inputs.formats.limits import MAX_PICTURE_BYTES, MIB

MAX_KEPT_BYTES = 256 * MIB
"""Of a tar that passes only once (piped, or inside another archive), this much can be searched."""

_COMPANION = re.compile(r"(^|/)(account|note[-_]tweet[^/]*)\.js$")
_NEVER_ASKED_FOR = re.compile(r"\.(js|(nd)?jsonl?|[ct]sv|gz|bz2|xz|zst|zip|tar|parquet|mp4)$")


def is_tar(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head[:512], "utf-8", "replace")  # Checks the header's checksum.
    except tarfile.HeaderError:
        return False
    return True


class TarFolder:
    def __init__(self, chunks: Chunks, reread: Callable[[], Chunks] | None) -> None:
        self._files: list[IO[bytes]] = []
        self._store: IO[bytes] | None = None
        self._index: dict[str, tuple[int, int]] = {}
        self._chunks, self._reread = (chunks, reread) if reread else self._keep_start(chunks)

    def members(self) -> Iterator[tuple[str, Chunks]]:
        return _members(self._chunks)

    def read(self, path: str, limit: int) -> bytes:
        name = inside(path)
        store = self._store or self._copy_attachments()
        if name not in self._index:
            raise gone(path)
        start, size = self._index[name]
        store.seek(start)
        return store.read(min(size, limit))

    def close(self) -> None:
        for file in self._files:
            file.close()

    def _copy_attachments(self) -> IO[bytes]:
        store = self._store = self._temporary_file()
        with suppress(Damaged):  # The pass that reads the posts reports it.
            for name, chunks in _members(self._reread()):
                is_companion = _COMPANION.search(name)
                if is_companion or not _NEVER_ASKED_FOR.search(name):
                    start = store.tell()
                    for chunk in chunks:
                        if is_companion or store.tell() - start <= MAX_PICTURE_BYTES:
                            store.write(chunk)
                    self._index[name] = start, store.tell() - start
        return store

    def _keep_start(self, chunks: Chunks) -> tuple[Chunks, Callable[[], Chunks]]:
        kept = self._temporary_file()
        damage = None
        try:
            while kept.tell() < MAX_KEPT_BYTES and (chunk := next(chunks, b"")):
                kept.write(chunk)
        except Damaged as error:
            damage = error
        size = kept.tell()

        def start() -> Chunks:
            for position in range(0, size, CHUNK_BYTES):
                kept.seek(position)
                yield kept.read(CHUNK_BYTES)

        def whole() -> Chunks:
            yield from start()
            if damage:
                raise damage
            yield from chunks

        return whole(), start

    def _temporary_file(self) -> IO[bytes]:
        self._files.append(tempfile.TemporaryFile())  # noqa: SIM115
        return self._files[-1]


def _members(chunks: Chunks) -> Iterator[tuple[str, Chunks]]:
    """Ordinary files only: links are never followed, and nothing is extracted."""
    reader, reported, bad_headers = ChunkReader(chunks), False, 0

    class Header(tarfile.TarInfo):
        @classmethod
        def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
            # Told to read on past zeros, as joined tars need, tarfile also skips damage quietly.
            nonlocal bad_headers
            try:
                return super().fromtarfile(tar)
            except tarfile.InvalidHeaderError:  # type: ignore[attr-defined]
                bad_headers += 1
                raise

    def content(stream: Any, size: int) -> Chunks:
        # Unlike `extractfile`, this gives what there is of a member that is cut short.
        nonlocal reported
        while size and (chunk := stream.read(min(size, CHUNK_BYTES))):
            size -= len(chunk)
            yield chunk
        if size:
            reported = True
            raise reader.damage or Damaged("its tar is cut short")

    try:
        with tarfile.open(fileobj=reader, mode="r|", ignore_zeros=True, tarinfo=Header) as tar:
            while not reported and (member := tar.next()):
                tar.members.clear()  # type: ignore[attr-defined]  # It would remember them all.
                if member.isreg() and not member.issparse():
                    yield member_name(member.name), content(tar.fileobj, member.size)
            is_whole = not bad_headers and tar.fileobj.tell() % tarfile.BLOCKSIZE == 0
    except tarfile.TarError:
        is_whole = False
    if not reported and (reader.damage or not is_whole):
        raise reader.damage or Damaged("its tar is cut short or damaged")
