"""Starting a table."""

from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.store.files import Files
from deadpan.store.log import LAST_CHECKPOINT, entry_name
from deadpan.store.parquet import STATISTICS
from deadpan.store.reader import brief
from deadpan.store.schema import FORMAT_PROPERTY, FORMAT_VERSION, PARTITIONS, SCHEMA

_PROPERTIES = {
    FORMAT_PROPERTY: str(FORMAT_VERSION),
    "delta.dataSkippingStatsColumns": ",".join(STATISTICS),
    "delta.deletedFileRetentionDuration": "interval 1 days",
    "delta.logRetentionDuration": "interval 1 days",
}


def holds_table(files: Files) -> bool:
    """Raises if it holds something else: that is most likely a mistyped folder."""
    names = files.children()
    # A launcher that died, or is a moment ahead of us, has made the log's folder and no entry.
    if any(files.stamp(name) for name in (entry_name(0), LAST_CHECKPOINT)):
        return True
    if any(not name.startswith((".", "_")) and name != "lost+found" for name in names):
        raise StreamError(f"{files.location} holds other files. Choose a new or empty folder.")
    return False


def start_table(files: Files) -> None:
    try:
        if files.location.is_local:
            files.location.path.mkdir(parents=True, exist_ok=True)
        files.create(entry_name(0), first_entry())  # Unless another launcher is first.
    except (OSError, DeltaError) as error:
        reason = brief(error)
        raise StoreUnavailable(f"Cannot create results in {files.location}: {reason}") from None


def first_entry() -> bytes:
    """Made aside: delta-rs, on losing the race for it, would commit a second table after it."""
    with TemporaryDirectory() as scratch:
        DeltaTable.create(
            scratch,
            SCHEMA,
            partition_by=PARTITIONS,
            name="deadpan",
            configuration=_PROPERTIES,
            raise_if_key_not_exists=False,
        )
        lines = Path(scratch, entry_name(0)).read_bytes().splitlines()
    # That line only describes the scratch folder.
    return b"\n".join(line for line in lines if "commitInfo" not in orjson.loads(line))
