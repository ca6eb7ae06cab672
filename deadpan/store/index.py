"""For each large file, the sorted hashes of the names by which other rows refer to its rows.

They say which files need not be read. Upkeep keeps them beside the table, as a cache.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from deadpan.store.files import STATE_FOLDER, Files
from deadpan.store.identity import AUTHOR, OWNERS, PARENTS, PARENTS_OWNERS
from deadpan.store.log import DataFile

LARGE_FILE_BYTES = 64 << 10
FOLDER = f"{STATE_FOLDER}/index"
VERSION = f"1-{pl.__version__}"
"""Of the names, and of polars, whose hashes may change."""

# Without its platform, a key is mostly the id again, which halves the hashes.
BARE_KEY = pl.col("key").str.slice(pl.col("key").str.find(":", literal=True).fill_null(-1) + 1)
KNOWN_BY = {"post": [BARE_KEY, pl.col("id")], "delete": [BARE_KEY, pl.coalesce("id", AUTHOR)]}
OWN_NAMES = [BARE_KEY, pl.col("id"), *OWNERS]
"""Of a post: those of its other rows, and of the deletions that may mean it."""
REFERENCES = [pl.col("repost_of"), *PARENTS, PARENTS_OWNERS.explode()]

Index = NDArray[np.uint64]
"""Hashes of names: sorted, and each only once."""


def hashes(rows: pl.LazyFrame, names: Sequence[pl.Expr]) -> Index:
    named = rows.select(
        name.drop_nulls().hash().implode().alias(str(at)) for at, name in enumerate(names)
    )
    lists = named.collect(engine="streaming")
    ordered = np.sort(np.concatenate([column[0].to_numpy() for column in lists]))
    return ordered[np.flatnonzero(np.diff(ordered, prepend=~ordered[:1]))]


def contains(index: Index, names: Index) -> NDArray[np.bool_]:
    if not len(index):
        return np.zeros(len(names), bool)
    found: NDArray[np.bool_] = index.take(index.searchsorted(names), mode="clip") == names
    return found


def is_known_by(kind: str, names: Index) -> pl.Expr:
    wanted = pl.Series(names).implode()
    return pl.any_horizontal(name.hash().is_in(wanted) for name in KNOWN_BY[kind])


def is_large(file: DataFile) -> bool:
    return file.kind in KNOWN_BY and file.size >= LARGE_FILE_BYTES


def index_of(files: Files, file: DataFile, *, save: bool = False) -> Index:
    # Its length comes last, so that one which is cut short is not believed.
    content = files.mapped(index_name(file)) or b""
    if content and int.from_bytes(content[-8:]) == len(content) - 8:
        return np.frombuffer(content[:-8], np.uint64)
    index = hashes(files.scan([file.name]), KNOWN_BY[file.kind])
    if save:
        files.write(index_name(file), index.tobytes() + index.nbytes.to_bytes(8))
    return index


def index_name(file: DataFile) -> str:
    return f"{FOLDER}/{file.name.rpartition('/')[2]}.{VERSION}"
