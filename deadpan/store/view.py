"""Reading the table: its raw rows, and the view of current posts.

Which rows to hide is worked out once, from 64-bit hashes of a few columns. What is returned is
the table minus those rows, so a query reads only the columns that it needs and sorts nothing.
docs/reference/results.md gives the same rules in SQL.
"""

import secrets
from datetime import datetime

import polars as pl

from deadpan.moments import as_utc
from deadpan.store.location import Where
from deadpan.store.sieve import did, relevant_deletions
from deadpan.store.table import ResultTable

# Unknown to authors, who could otherwise choose an id whose hash hides someone else's post.
_SEED = secrets.randbits(63)

_KEY = pl.col("key").hash(_SEED)
_SOURCE = pl.col("source").hash(_SEED)
_LATEST_LAST = ["edited_at", "processed_at"]
_ROW = ["key", "processed_at"]


def raw_rows(folder: Where) -> pl.LazyFrame:
    """Every stored row of every kind, as of now."""
    return ResultTable(folder).rows()


def scan(folder: Where, since: datetime | None = None) -> pl.LazyFrame:
    """The latest row of each post that is not deleted, created at or after `since`.

    The call itself reads the table's ids, so reuse its result. Rows come in no set order.
    """
    table = ResultTable(folder)
    return _current(table.rows(), relevant_deletions(table), since)


def current_posts(rows: pl.LazyFrame, since: datetime | None = None) -> pl.LazyFrame:
    """`scan`, for raw rows that the caller already holds."""
    return _current(rows, rows.filter(kind="delete"), since)


def _current(rows: pl.LazyFrame, deletions: pl.LazyFrame, since: datetime | None) -> pl.LazyFrame:
    posts = rows.filter(kind="post")
    # Posts of any time count: an old one tells whose words a recent repost repeats.
    hidden, tied = _hidden_rows(posts, deletions)
    in_period = pl.lit(True) if since is None else pl.col("created_at") >= as_utc(since)
    if hidden.is_empty():
        return posts.filter(in_period)
    current = posts.filter(in_period).join(
        hidden.lazy(), left_on=[_KEY, "processed_at"], right_on=_ROW, how="anti", nulls_equal=True
    )
    if tied.is_empty():
        return current
    restored = posts.filter(_KEY.is_in(tied.implode())).sort(_LATEST_LAST, maintain_order=True)
    return pl.concat([current, restored.unique("key", keep="last").filter(in_period)])


def deleted_posts(table: ResultTable) -> pl.LazyFrame:
    """Every row of each deleted post. Memory grows with the deletions, not with the table."""
    posts, asked = table.rows().filter(kind="post"), _deletions(relevant_deletions(table))
    if asked.is_empty():
        return posts.clear()
    hashed = posts.select(_KEY, *_matched_on(asked))

    def matching(*tests: pl.Expr) -> pl.DataFrame:
        return hashed.filter(pl.any_horizontal(tests)).collect(engine="streaming")

    named = (pl.col(name).is_in(asked[name].implode()) for name in ("key", "id"))
    is_suspect = pl.col("key").is_in(matching(pl.col("account_deleted"), *named)["key"].implode())
    ids = pl.concat([asked["id"], matching(is_suspect)["id"]])
    stored = matching(is_suspect, pl.col("repost_of").is_in(ids.implode()))
    return posts.filter(_KEY.is_in(_deleted_keys(stored, asked).implode()))


def _deletions(delete_rows: pl.LazyFrame) -> pl.DataFrame:
    account = pl.when(pl.col("id").is_null()).then(pl.col("author"))
    deletes = delete_rows.select(_KEY, _SOURCE, _on_platform("id"), "platform", account=account)
    return deletes.collect(engine="streaming")


def _matched_on(asked: pl.DataFrame) -> list[pl.Expr]:
    by_account = _in_accounts(asked.drop_nulls("account")).alias("account_deleted")
    return [_SOURCE, _on_platform("id"), _on_platform("repost_of"), by_account]


def _hidden_rows(posts: pl.LazyFrame, delete_rows: pl.LazyFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The key hash and time of each row to hide, and the keys whose latest row shares them.

    The latter takes two writers that store one post in the same microsecond.
    """
    asked = _deletions(delete_rows)
    columns = [_KEY, *map(pl.col, _LATEST_LAST), *([] if asked.is_empty() else _matched_on(asked))]
    stored = posts.select(columns).collect(engine="streaming")

    deleted = stored.clear() if asked.is_empty() else _rows_of(stored, _deleted_keys(stored, asked))
    keys = stored["key"].sort()
    repeated = _rows_of(stored.select("key", *_LATEST_LAST), keys.filter(keys == keys.shift()))
    ordered = repeated.join(deleted, on="key", how="anti").sort("key", *_LATEST_LAST)
    is_latest = pl.col("key").ne_missing(pl.col("key").shift(-1))
    superseded = ordered.filter(~is_latest).select(_ROW)
    tied = ordered.filter(is_latest).join(superseded, on=_ROW, how="semi", nulls_equal=True)
    return pl.concat([deleted.select(_ROW), superseded]), tied["key"]


def _deleted_keys(stored: pl.DataFrame, asked: pl.DataFrame) -> pl.Series:
    """The keys of deleted posts, of deleted accounts' posts, and of reposts of either."""
    by_account = stored["key"].filter(stored["account_deleted"])
    originals = _rows_of(stored, pl.concat([asked["key"], _keys_by_id(stored, asked), by_account]))
    ids = pl.concat([asked["id"], originals["id"]])
    reposts = stored["key"].filter(stored["repost_of"].is_in(ids.implode()))
    return pl.concat([originals["key"], reposts])


def _keys_by_id(stored: pl.DataFrame, asked: pl.DataFrame) -> pl.Series:
    """Posts can share an id: a deletion means the one with its key, or else from its source."""
    deletions = asked.select("id", "key", "source").with_row_index("deletion")
    matches = stored.filter(pl.col("id").is_in(asked["id"].implode())).join(deletions, on="id")
    same_key, same_source = (pl.col(name) == pl.col(f"{name}_right") for name in ("key", "source"))
    closeness = pl.when(same_key).then(2).when(same_source).then(1).otherwise(0)
    return matches.filter(closeness == closeness.max().over("deletion"))["key"]


def _in_accounts(accounts: pl.DataFrame) -> pl.Expr:
    """Whether a post is by one of the accounts, or repeats a Bluesky post of theirs."""
    owners = [pl.col("author").str.to_lowercase(), did("id"), did("repost_of")]
    name = pl.col("account").str.to_lowercase()
    on_one = accounts.drop_nulls("platform").select(_with_platform(name)).to_series()
    on_all = accounts.filter(pl.col("platform").is_null()).select(name.hash(_SEED)).to_series()
    tests = [_with_platform(owner).is_in(on_one.implode()) for owner in owners if len(on_one)]
    tests += [owner.hash(_SEED).is_in(on_all.implode()) for owner in owners if len(on_all)]
    return pl.any_horizontal(tests) if tests else pl.lit(False)


def _rows_of(stored: pl.DataFrame, keys: pl.Series) -> pl.DataFrame:
    return stored.filter(pl.col("key").is_in(keys.implode()))


def _on_platform(name: str) -> pl.Expr:
    """A hash of an id together with its platform, or null where there is no id."""
    return pl.when(pl.col(name).is_not_null()).then(_with_platform(pl.col(name))).alias(name)


def _with_platform(value: pl.Expr) -> pl.Expr:
    return value.hash(_SEED).xor(pl.col("platform").hash(_SEED + 1))
