"""Finding the files that a power cut, a failing disk or a careless copy has damaged."""

from contextlib import suppress

import orjson
import pyarrow as pa

from deadpan.store.files import Damaged, Files
from deadpan.store.log import CHECKPOINT, LAST_CHECKPOINT, Entry, entry_name, versions
from deadpan.store.parquet import opened


def is_whole(files: Files, name: str) -> bool:
    """Whether all of a Parquet file can be read."""
    try:
        with opened(files, name) as file:
            rows = 0
            for batch in file.iter_batches(use_threads=False):
                batch.validate(full=True)
                rows += len(batch)
            return bool(rows == file.metadata.num_rows)
    except (PermissionError, MemoryError):  # These say nothing of the file.
        raise
    except (OSError, ValueError, pa.ArrowException):
        return False


def emptied_in_log(files: Files, version: int) -> list[str]:
    """Quickly, the entries up to `version` that delta-rs takes for commits of nothing."""
    # A power cut empties no object on S3.
    first = _last_checkpoint(files) + 1 if files.location.is_local else version
    return [name for name in map(entry_name, range(first, version + 1)) if files.size(name) == 0]


def damaged_in_log(files: Files) -> list[str]:
    """The checkpoints and entries that cannot be read, and those needed ones that are gone."""
    checkpoints, stored = versions(files, CHECKPOINT), versions(files, ".json")
    # With no checkpoint left, the entry before the oldest one has to make the table.
    damaged, first_needed = [], max(min(stored, default=0) - 1, 0)
    for version in sorted({*checkpoints, _last_checkpoint(files)} - {-1}, reverse=True):
        if is_whole(files, name := entry_name(version, CHECKPOINT)):
            first_needed = version + 1
            break
        damaged.append(name)
    last = max(stored, default=0 if damaged else -1)
    damaged += map(entry_name, set(range(first_needed, last + 1)) - stored)
    for version in stored:
        try:
            Entry.read(files, version)
        except Damaged:
            damaged.append(entry_name(version))
    return sorted(damaged)


def _last_checkpoint(files: Files) -> int:
    with suppress(ValueError, LookupError, TypeError):
        return int(orjson.loads(files.read(LAST_CHECKPOINT) or b"")["version"])
    return -1
