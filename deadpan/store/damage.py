"""Finding the files that a power cut, a failing disk or a careless copy has damaged."""

from contextlib import suppress

import orjson
import pyarrow as pa

from deadpan.store.files import Damaged, Files
from deadpan.store.log import LAST_CHECKPOINT, LOG_FOLDER, Entry, entry_name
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
    first = 0 if files.location.is_local else version  # A power cut empties no object on S3.
    with suppress(ValueError, KeyError):
        first = max(first, orjson.loads(files.read(LAST_CHECKPOINT) or b"")["version"] + 1)
    names = map(entry_name, range(first, version + 1))
    return [name for name in names if files.size(name) == 0]


def damaged_in_log(files: Files) -> list[str]:
    """The checkpoints and entries that cannot be read, and those needed entries that are gone."""
    names = [name for name in sorted(files.children(LOG_FOLDER)) if name[:20].isdigit()]
    damaged, first_needed = [], 0
    for name in reversed([name for name in names if name.endswith(".checkpoint.parquet")]):
        if is_whole(files, f"{LOG_FOLDER}/{name}"):
            first_needed = int(name[:20]) + 1
            break
        damaged.append(f"{LOG_FOLDER}/{name}")
    stored = {int(name[:20]) for name in names if name[20:] == ".json"}
    if first_needed or 0 in stored:  # Otherwise upkeep removed them, trusting a checkpoint.
        damaged += map(entry_name, set(range(first_needed, max(stored, default=0))) - stored)
    for version in stored:
        try:
            Entry.read(files, version)
        except Damaged:
            damaged.append(entry_name(version))
    return sorted(damaged)
