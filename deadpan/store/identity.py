"""Which rows are the same row, the same post, and the same account."""

import secrets
from collections.abc import Iterable
from typing import Literal

import polars as pl

from deadpan.records import UNIQUE_ID
from deadpan.store.log import DataFile

# Unknown to authors, who could otherwise choose an id whose hash hides someone else's post.
_SEED = secrets.randbits(62)
_FEW_ROWS = 20_000

KEY = pl.col("key").hash(_SEED)
ROW = (KEY ^ pl.col("processed_at").dt.epoch("us").hash(_SEED + 1)).alias("row")
"""Tells a post's stored rows apart."""
# The last part of a name is unique, and polars may spell the rest in its own way.
FILE = pl.col("file").str.slice(-52).str.split("/").list.last().hash()
"""Tells which file a scanned row is in."""


def file_ids(files: Iterable[DataFile]) -> pl.Series:
    names = pl.Series("file", [file.name for file in files], pl.String)
    return names.to_frame().select(FILE).to_series()


def is_among(name: pl.Expr, names: pl.Series) -> pl.Expr:
    """`is_in`, for a scan. polars would hold every name against each file's statistics."""
    return name.hash(_SEED).is_in(names.drop_nulls().hash(_SEED).implode())


def among_rows(posts: pl.LazyFrame, rows: pl.Series, how: Literal["semi", "anti"]) -> pl.LazyFrame:
    """Those that have one of these `ROW`s, or those that have none."""
    if len(rows) <= _FEW_ROWS:  # A join copies every column, which takes four times as long.
        return posts.filter(ROW.is_in(rows.implode()) == (how == "semi"))
    named = rows.to_frame("row").lazy()
    return posts.join(named, left_on=ROW.meta.undo_aliases(), right_on="row", how=how)


FROM_FILE = (pl.col("partition").abs() >= 1 << 31).fill_null(False)
"""A replay's chunk ids are far above Kafka's partitions."""
IS_RUINED = pl.col("id").str.contains(r"[eE]\+[0-9]+$")
"""A spreadsheet has made the id into one that many posts share."""
IS_ROUNDED = pl.col("id").str.contains(r"^\d{15}0+$") & ~pl.col("key").str.contains(
    pl.col("id"), literal=True
)
"""A spreadsheet may have replaced the id's last digits with zeros."""


def is_numbered(column: str = "id") -> pl.Expr:
    """Whether an id means something only in its own file, as a row number does."""
    is_unique = pl.col(column).str.contains(f"^({UNIQUE_ID})$")
    return pl.col("platform").is_null() & FROM_FILE & ~is_unique


def post_identity(posts: pl.LazyFrame) -> pl.Expr:
    """A hash that all of these rows which are one post share. Nearly always, it is the key's.

    Release 0.1 took a row number for a key. Under such a number, the content tells posts apart.
    """
    numbered = posts.filter(pl.col("platform").is_null()).filter(is_numbered())
    is_bare, is_edit = pl.col("key") == pl.col("id"), pl.col("edited_at").is_not_null()
    found = numbered.filter(is_bare | is_edit).select("id", is_edit).collect(engine="streaming")
    ids = found.filter(~pl.col("edited_at").any().over("id"))["id"]
    if ids.is_empty():
        return KEY.alias("post")
    content = pl.struct("id", "author", "created_at", "text").hash(_SEED)
    by_content = is_numbered() & is_among(pl.col("id"), ids)
    return pl.when(by_content).then(content).otherwise(KEY).alias("post")


def did(column: str) -> pl.Expr:
    """The account in a Bluesky id. A regular expression is several times slower."""
    path = pl.when(pl.col(column).str.starts_with("at://")).then(pl.col(column).str.slice(5))
    return path.str.slice(0, path.str.find("/", literal=True))


AUTHOR = pl.col("author").str.to_lowercase()
OWNERS = [AUTHOR, did("id"), did("repost_of")]
"""The accounts whose words a post's `text` may be."""


_HAS_PARENT = pl.col("reply_to_text").is_not_null()
PARENTS = [pl.when(_HAS_PARENT).then(column) for column in ("reply_to", "quote_of")]
PARENTS_OWNERS = pl.when(_HAS_PARENT).then(
    pl.concat_list(did("reply_to"), did("quote_of"), pl.col("mentions").fill_null([]))
)
"""A list of the accounts whose words `reply_to_text` may be. A reply mentions whom it answers."""
