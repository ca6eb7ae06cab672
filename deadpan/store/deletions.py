"""What a delete row deletes. docs/reference/results.md gives the same rules in words and SQL."""

from dataclasses import dataclass

import polars as pl

from deadpan.store.identity import (
    AUTHOR,
    FROM_FILE,
    IS_ROUNDED,
    IS_RUINED,
    OWNERS,
    PARENTS,
    PARENTS_OWNERS,
    ROW,
    is_among,
    is_numbered,
)

FORGET = "forget"
"""The `source` of the delete rows that `deadpan forget` writes."""

_PLACE = ["platform", "server", "source", "partition"]
DELETION_COLUMNS = [*_PLACE, "key", "id", "author", "created_at", "edited_at", "processed_at"]
IS_WITHDRAWAL = pl.col("edited_at").is_not_null() & pl.all_horizontal(
    pl.col("id", "author").is_null()
)
"""It stands for an edit that no watch wanted, and hides only earlier versions."""

IS_SCOPED = pl.col("key").str.starts_with(pl.col("id") + "#")
"""Its id holds only in one file or topic, so its key has a digest too."""

_IS_MASTODON = pl.col("platform").eq_missing("mastodon")
_MAY_BE_TWEET = (pl.col("platform").fill_null("x") == "x") & pl.col("id").str.contains(
    "^[1-9][0-9]{16,19}$"
)
_HOST = pl.col("key").str.extract("://([^/]+)")


@dataclass(frozen=True)
class Deleted:
    posts: pl.DataFrame
    """The `row` and `post` hashes of at least one row of each deleted post."""
    orphans: pl.Series
    """The rows whose `reply_to_text` is a deleted post's."""


def find_deleted(
    posts: pl.LazyFrame,
    deletions: pl.DataFrame,
    identity: pl.Expr,
    repeated: pl.Series,
    all_posts: pl.LazyFrame,
) -> Deleted:
    """`repeated` holds the posts that have several rows. `posts` may be part of `all_posts`."""
    deletions = deletions.filter(~IS_WITHDRAWAL)
    if deletions.is_empty():
        nothing = pl.DataFrame(schema={"row": pl.UInt64, "post": pl.UInt64})
        return Deleted(nothing, nothing["row"])
    named, accounts = deletions.drop_nulls("id"), _accounts(deletions)
    has_key = is_among(pl.col("key"), deletions["key"])
    tests = [has_key, _names(named["id"])]
    columns = [ROW, identity, pl.col(*_PLACE, "key", "id", "repost_of"), *PARENTS]
    if len(accounts):  # Reading who wrote each post is the dearest part.
        tests += [is_among(owner, accounts["name"]) for owner in OWNERS]
        tests.append(PARENTS_OWNERS.list.eval(is_among(pl.element(), accounts["name"])).list.any())
        columns += [pl.concat_list(OWNERS).alias("owners"), PARENTS_OWNERS.alias("parents_owners")]
        columns.append(pl.col("created_at", "processed_at"))

    def read(test: pl.Expr) -> pl.DataFrame:
        return posts.filter(test).select(columns).collect(engine="streaming")

    suspects = read(pl.any_horizontal(tests))
    found = [suspects.filter(has_key), _meant_by_id(suspects, named, all_posts)]
    found.append(_in_accounts(suspects, "owners", accounts))
    if len(with_versions := repeated.filter(repeated.is_in(_joined(found)["post"].implode()))):
        found.append(read(identity.is_in(with_versions.implode())))

    gone = pl.concat(rows.select("key", "id", *_PLACE) for rows in [named, *found])
    twins = _twins(gone)
    gone = pl.concat([gone.filter(~IS_RUINED), twins])
    if len(unnamed := gone.join(named, on="id", how="anti")["id"]):
        suspects = pl.concat([suspects, read(_names(unnamed))])
    found.append(suspects.join(twins, on=["platform", "id"], how="semi", nulls_equal=True))
    found.append(_referring(suspects, "repost_of", gone))
    orphans = [_referring(suspects, parent, gone) for parent in ("reply_to", "quote_of")]
    orphans.append(_in_accounts(suspects, "parents_owners", accounts))
    return Deleted(_joined(found), _joined(orphans)["row"])


def _names(ids: pl.Series) -> pl.Expr:
    """Whether a post has one of these ids, or refers to one."""
    own = [pl.col("id"), pl.col("repost_of"), *PARENTS]
    return pl.any_horizontal(is_among(id, ids) for id in own)


def _twins(gone: pl.DataFrame) -> pl.DataFrame:
    """Tweets as a file that names no platform has them, and the other way round.

    Two snowflakes are never equal by chance. Shorter ids may be, and so may rounded ones.
    """
    other = pl.when(pl.col("platform").is_null()).then(pl.lit("x"))
    return gone.filter(_MAY_BE_TWEET, ~IS_ROUNDED).with_columns(platform=other)


def _joined(found: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(rows.select("row", "post") for rows in found)


def _same(column: str) -> pl.Expr:
    return pl.col(column).eq_missing(pl.col(f"{column}_right"))


_ONE_SERVER = pl.col("server") == pl.col("server_right")
"""Null unless both rows name theirs."""
_EITHER_FROM_FILE = FROM_FILE | pl.col("from_file")


def _meant_by_id(posts: pl.DataFrame, named: pl.DataFrame, all_posts: pl.LazyFrame) -> pl.DataFrame:
    """Posts can share an id: a deletion means the one with its key, or else the nearest."""
    deletions = named.select("id", "key", *_PLACE, from_file=FROM_FILE, is_scoped=IS_SCOPED)
    pairs = posts.join(deletions.with_row_index("deletion"), on="id").filter(
        _same("platform") | (pl.col("platform_right").is_null() & _same("source")),
        _ONE_SERVER.fill_null(True),
        _same("key") | ~pl.col("is_scoped"),
    )
    closeness = pl.when(_same("key")).then(2).otherwise(_ONE_SERVER.fill_null(_same("source")))
    pairs = pairs.filter(closeness == closeness.max().over("deletion"))
    is_doubtful = _IS_MASTODON & (closeness == 0)
    sure, doubtful = pairs.filter(~is_doubtful), pairs.filter(is_doubtful, _EITHER_FROM_FILE)
    if doubtful.is_empty():
        return sure
    # An archive may be the same server's, if the deletion came with posts from that post's host.
    hosts = all_posts.filter(_IS_MASTODON).select("source", host=_HOST).unique()
    known = hosts.collect(engine="streaming")
    near = doubtful.join(known, left_on=["source_right", _HOST], right_on=known.columns, how="semi")
    return pl.concat([sure, near])


def _referring(posts: pl.DataFrame, column: str, gone: pl.DataFrame) -> pl.DataFrame:
    """The posts whose `column` is one of those ids, in a place where it means the same."""
    ids = gone.select("platform", "server", "source", "id", from_file=FROM_FILE).unique()
    anywhere = _EITHER_FROM_FILE | pl.col("source_right").eq_missing(FORGET)
    is_near = _same("source") | pl.when(_IS_MASTODON).then(anywhere).otherwise(~is_numbered(column))
    pairs = posts.join(ids, left_on=column, right_on="id")
    return pairs.filter(_same("platform"), _ONE_SERVER.fill_null(is_near))


def _accounts(deletions: pl.DataFrame) -> pl.DataFrame:
    # Release 0.1 stored Bluesky's takedowns, which can end, as it did its deletions.
    may_end = (pl.col("platform") == "bluesky") & ~pl.col("key").str.contains(":account:")
    until = pl.when(may_end).then(pl.coalesce("created_at", "processed_at"))
    accounts = deletions.filter(pl.col("id").is_null(), pl.col("author") != "")
    return accounts.select("platform", name=AUTHOR, until=until).unique()


def _in_accounts(posts: pl.DataFrame, names: str, accounts: pl.DataFrame) -> pl.DataFrame:
    """The posts that have one of the accounts in that list."""
    if accounts.is_empty():
        return posts.clear()
    is_later = (pl.col("created_at") > pl.col("until")) & (pl.col("processed_at") > pl.col("until"))
    pairs = posts.explode(names).join(accounts, left_on=names, right_on="name")
    on_platform = pl.col("platform_right").is_null() | _same("platform")
    return pairs.filter(on_platform, ~is_later.fill_null(False))
