"""Reading all of a table, to say which file is damaged."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
from deltalake.exceptions import DeltaError

from deadpan.errors import StoreUnavailable
from deadpan.store.damage import damaged_in_log, is_whole
from deadpan.store.files import Damaged, files_at
from deadpan.store.location import Location, Where
from deadpan.store.log import DataFile
from deadpan.store.reader import TableReader, brief

READ_ERRORS = (
    OSError,
    DeltaError,
    pa.ArrowException,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)
"""From a damaged file, or from one that upkeep removed after we had read the log."""


def check_table(folder: Where) -> None:
    files = files_at(folder)
    if names := damaged_in_log(files) or [f.name for f in damaged_data(TableReader(folder))]:
        raise Damaged(files, names) from None


def damaged_data(table: TableReader) -> list[DataFile]:
    files = table.files
    suspects = [
        file
        for file in table.data_files()
        if files.size(file.name) != file.size or not is_whole(files, file.name)
    ]
    table.refresh()  # A rewrite may have removed some meanwhile.
    return [file for file in table.data_files() if file in suspects]


@contextmanager
def naming_damage(folder: Where) -> Iterator[None]:
    """Where a read fails on a damaged file, raise one sentence that names it."""
    try:
        yield
    except READ_ERRORS as error:
        if not TableReader.exists(folder):
            raise
        if isinstance(error, FileNotFoundError) and Location(folder).is_local:
            TableReader(folder).rows()  # Quick, since most likely upkeep has only removed it.
        # An error with a number is the system's, such as a closed pipe or a full disk.
        elif not getattr(error, "errno", None):
            check_table(folder)
        raise


@contextmanager
def reading(folder: Where) -> Iterator[None]:
    """Any other failure to read is worth another attempt."""
    try:
        with naming_damage(folder):
            yield
    except READ_ERRORS as error:
        raise StoreUnavailable(f"Cannot use the results in {folder}: {brief(error)}") from error
