"""What lies beside a file of posts, on disk or in a zip or tar. Nothing outside it is reachable."""

import os
import posixpath
import re
import stat
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from deadpan.errors import PictureUnavailable
from deadpan.inputs.archives.streams import UNPACKING_ERRORS
from deadpan.inputs.formats.limits import MAX_PICTURE_BYTES, MIB


class Folder(Protocol):
    def read(self, path: str, limit: int) -> bytes:
        """Up to `limit` bytes of a file, or `PictureUnavailable`."""


@dataclass(frozen=True)
class Place:
    """Where a file lies, and so what its posts' paths mean."""

    folder: Folder
    directory: str = ""
    image_root: Path | None = None

    def read(self, name: str, limit: int) -> bytes:
        name = name.replace("\\", "/")
        if re.match(r"/|[A-Za-z]:/|file:", name) and not isinstance(self.folder, DiskFolder):
            return DiskFolder(None, self.image_root).read(name, limit)
        return self.folder.read(posixpath.join(self.directory, name), limit)

    def has(self, name: str) -> bool:
        try:
            self.read(name, 0)
        except PictureUnavailable:
            return False
        return True

    def load_picture(self, name: str) -> bytes:
        data = self.read(name, MAX_PICTURE_BYTES + 1)
        if len(data) > MAX_PICTURE_BYTES:
            raise PictureUnavailable("too_large", f"{name} is over {MAX_PICTURE_BYTES // MIB} MiB")
        return data


class DiskFolder:
    def __init__(self, root: Path | None, image_root: Path | None) -> None:
        """Standard input has no `root`."""
        self._allowed = [Path(os.path.realpath(path)) for path in (root, image_root) if path]

    def read(self, path: str, limit: int) -> bytes:
        try:
            if not self._allowed or re.search(r"(^|/)([A-Za-z]:/|file:)", path):
                raise blocked(path)
            target = Path(os.path.realpath(self._allowed[0] / path))
            if not any(target.is_relative_to(root) for root in self._allowed):
                raise blocked(path)
            if not stat.S_ISREG(target.stat().st_mode):
                raise PictureUnavailable("blocked", f"{path} is not an ordinary file")
            # Should it have become a pipe since, opening it still returns.
            with open(os.open(target, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                return file.read(min(limit, os.fstat(file.fileno()).st_size)) or b""
        except (OSError, ValueError):
            raise gone(path) from None


class ZipFolder:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.members = {
            member_name(member.filename): member
            for member in archive.infolist()
            if not member.is_dir()
        }

    def read(self, path: str, limit: int) -> bytes:
        member = self.members.get(inside(path))
        if member is None:
            raise gone(path)
        if stat.S_ISLNK(member.external_attr >> 16):
            raise blocked(path)
        try:
            with self._archive.open(member) as file:
                return file.read(limit)
        except UNPACKING_ERRORS:
            raise gone(path) from None


def member_name(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/")


def inside(path: str) -> str:
    name = posixpath.normpath(path)
    if name.partition("/")[0] == "..":
        raise blocked(path)
    return name


def blocked(path: str) -> PictureUnavailable:
    return PictureUnavailable("blocked", f"{path} is outside the archive and the image root")


def gone(path: str) -> PictureUnavailable:
    return PictureUnavailable("gone", f"{path} is missing or unreadable")
