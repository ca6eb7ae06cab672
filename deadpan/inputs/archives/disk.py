"""Files on disk: listing them in a fixed order, and counting what is read."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deadpan.errors import StreamError
from deadpan.inputs.formats.limits import MIB
from deadpan.store.location import Location

MAX_EXPANSION = 500
"""Posts compress 5 to 30 times."""
FREE_EXPANSION_BYTES = 256 * MIB

_MEDIA_NAME = re.compile(
    r"\.(jpe?g|png|gif|webp|avif|heic|bmp|tiff?|svg|ico|mp[34]|m4[av]|mov|webm|ogg|wav|woff2?|ttf)$",
    re.IGNORECASE,
)
_LITTER = re.compile(r"(^|/)(__MACOSX/|\.(git|venv|ipynb_checkpoints)/|(\._|~\$|\.DS_Store)[^/]*$)")


class Meter:
    """How much of one file was read, and what that has been unpacked to."""

    def __init__(self, name: str, size: int | None) -> None:
        self._name, self.size = name, size
        self._read = self._unpacked = 0

    @property
    def bytes_read(self) -> int:
        return self._read if self.size is None else min(self._read, self.size)

    def for_second_pass(self) -> "Meter":
        meter = Meter(self._name, self.size)
        meter.count_read(self.size or 0)
        return meter

    def count_read(self, size: int) -> None:
        self._read += size

    def count_unpacked(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * self.bytes_read):
            raise StreamError(
                f"{self._name} expands to more than the limit of {MAX_EXPANSION} times its size, "
                "like a decompression bomb. If it really holds posts, unpack it first."
            )


class MeteredFile(io.FileIO):
    def __init__(self, file: Path, meter: Meter) -> None:
        super().__init__(file)
        self._meter = meter

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer) or 0
        self._meter.count_read(size)
        return size


def absolute(path: Path) -> Path:
    return path if _is_on_s3(path) else Path(os.path.abspath(path))


def _is_on_s3(path: Path) -> bool:
    return path.parts[:1] == ("s3:",)


def is_results(path: Path) -> bool:
    """Results are all that is read from S3. `Path` spells their address s3:/bucket/prefix."""
    if _is_on_s3(path):
        try:
            return not Location(path).is_local
        except ValueError as error:
            raise StreamError(f"Cannot read {path}: {error}.") from None
    # `ResultTable.exists`, without importing Delta and Arrow for every file of posts.
    return (path / "_delta_log").is_dir()


def is_litter(name: str) -> bool:
    return bool(_LITTER.search(name))


def may_hold_posts(name: str) -> bool:
    """For what is found in a folder or archive. A file that the user names is always read."""
    return not _MEDIA_NAME.search(name) and not is_litter(name)


def files_under(folder: Path) -> Iterator[Path]:
    """Ordinary files only. Results are left out, or a replay could read its own output."""

    def refuse(error: OSError) -> None:
        raise StreamError(f"Cannot list {error.filename}: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(
            name
            for name in folders
            if not is_litter(f"{name}/") and not is_results(Path(parent, name))
        )
        for name in sorted(filter(may_hold_posts, names)):
            if (path := Path(parent, name)).is_file():
                yield path
