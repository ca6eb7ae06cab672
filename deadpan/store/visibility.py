"""Which stored rows are current.

It is worked out from hashes of a few columns. A query then gets the table minus the hidden rows,
so it reads only the columns that it needs and sorts nothing.
"""

import polars as pl

from deadpan.store.deletions import IS_WITHDRAWAL, find_deleted
from deadpan.store.identity import KEY, ROW, among_rows, post_identity
from deadpan.store.schema import ERASED

_LATEST_LAST = ["edited_at", "processed_at"]
_IS_ERASED = pl.col("status").eq_missing(ERASED)


class Visibility:
    """`posts` are all post rows, or some with all that bear on them, as `Related` gives them."""

    def __init__(
        self, posts: pl.LazyFrame, deletions: pl.LazyFrame, all_posts: pl.LazyFrame | None = None
    ) -> None:
        asked, identity = deletions.collect(engine="streaming"), post_identity(posts)
        withdrawn = asked.filter(IS_WITHDRAWAL).group_by(KEY).agg(until=pl.max("edited_at"))
        versions = _versions(posts, identity, withdrawn["key"])
        everything = posts if all_posts is None else all_posts
        found = find_deleted(posts, asked, identity, versions["post"], everything)
        is_deleted = pl.col("post").is_in(found.posts["post"].implode())

        self.deleted = pl.concat([found.posts["row"], versions.filter(is_deleted)["row"]])
        """The `ROW` of every row of each deleted post."""
        self.orphans = found.orphans.unique()
        """And of each row whose `reply_to_text` is a deleted post's."""

        is_withdrawn = pl.col("until").is_not_null() & (
            pl.col("edited_at").is_null() | (pl.col("edited_at") < pl.col("until"))
        )
        is_out = is_deleted | pl.col("erased") | is_withdrawn
        versions = versions.join(withdrawn, on="key", how="left").with_columns(out=is_out)
        ordered = versions.filter(~pl.col("out")).sort("post", *_LATEST_LAST)
        is_latest = pl.col("post").ne_missing(pl.col("post").shift(-1))
        out = versions.filter("out", ~is_deleted)
        self.outdated = pl.concat([out["row"], ordered.filter(~is_latest)["row"]])
        """And of each other row that is hidden, as by a later version."""
        self._hidden = pl.concat([self.deleted, self.outdated])
        latest = ordered.filter(is_latest)
        # It takes two writers that store one post in the same microsecond.
        self._tied = latest["row"].filter(latest["row"].is_in(self._hidden.implode()))
        self._watches = _joint_watches(ordered, latest)

    def current(self, posts: pl.LazyFrame, wanted: pl.Expr | bool = True) -> pl.LazyFrame:
        """Those of these rows that users may see, as they may see them."""
        shown = posts.filter(wanted)
        if len(self._hidden):
            shown = among_rows(shown, self._hidden, "anti")
        if len(self._tied):
            tied = posts.filter(ROW.is_in(self._tied.implode())).sort(_LATEST_LAST)
            shown = pl.concat([shown, tied.unique("key", keep="last").filter(wanted)])
        if len(self.orphans):
            is_kept = ~ROW.is_in(self.orphans.implode())
            shown = shown.with_columns(reply_to_text=pl.when(is_kept).then("reply_to_text"))
        if len(self._watches):
            shown = shown.with_columns(ROW).join(self._watches.lazy(), on="row", how="left")
            shown = shown.with_columns(watches=pl.coalesce("joint", "watches")).drop("row", "joint")
        return shown


def _versions(posts: pl.LazyFrame, identity: pl.Expr, withdrawn: pl.Series) -> pl.DataFrame:
    """The rows of the posts that have several, or one that is erased or may be withdrawn."""
    is_odd = _IS_ERASED | KEY.is_in(withdrawn.implode())
    stored = posts.select(identity, odd=is_odd).collect(engine="streaming")
    ordered = stored["post"].sort()
    chosen = pl.concat([ordered.filter(ordered == ordered.shift()), stored.filter("odd")["post"]])
    rows = posts.select(identity, ROW, KEY, *_LATEST_LAST, "watches", erased=_IS_ERASED)
    rows = (
        rows.join(chosen.to_frame().lazy(), on="post", how="semi") if len(chosen) else rows.clear()
    )
    return rows.collect(engine="streaming")


def _joint_watches(ordered: pl.DataFrame, latest: pl.DataFrame) -> pl.DataFrame:
    """Where replays stored one version of a post under different watches, all of them."""
    version = ["post", "edited_at"]
    others = pl.col("watches").ne_missing(pl.col("watches").shift())
    mixed = ordered.filter(others, pl.col("post") == pl.col("post").shift())
    names = ordered.join(mixed, on="post", how="semi").explode("watches").drop_nulls("watches")
    joint = names.group_by(version).agg(joint=pl.col("watches").unique().sort())
    return latest.join(joint, on=version, nulls_equal=True).select("row", "joint")
