"""Working out which stored posts a request means. Erasure is final, so doubt is an error."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from deadpan.cli.forget.names import (
    AUTHOR,
    DID,
    MAY_BE_TWEET,
    POST_NAMES,
    account,
    author_spellings,
    id_spellings,
)
from deadpan.cli.forget.traces import has_trace
from deadpan.errors import StreamError
from deadpan.inputs.archives.keys import FileKeys
from deadpan.inputs.lists import Request
from deadpan.records import Post, make_key
from deadpan.store.deletions import DELETION_COLUMNS, FORGET, IS_SCOPED
from deadpan.store.identity import (
    IS_ROUNDED,
    IS_RUINED,
    ROW,
    among_rows,
    is_among,
    is_numbered,
    post_identity,
)
from deadpan.store.location import Where
from deadpan.store.reader import TableReader
from deadpan.store.schema import SCHEMA, Row
from deadpan.store.visibility import Visibility

_BLUESKY_HANDLE = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+")
_COLUMNS = ("kind", "key", "platform", "id", "author")
_IS_OLD = (is_numbered() & (pl.col("key") == pl.col("id"))).fill_null(False)


@dataclass(frozen=True)
class Plan:
    posts: pl.DataFrame
    """The `key` and `row` of every stored row to erase, reposts included."""
    accounts: list[tuple[str | None, str]]
    deletions: list[Row]
    """The rows that will hide them, for good."""
    unknown: list[str]
    spared: list[str]
    """Asked for on one platform, and also the name of posts that state none."""
    handles: list[str]
    """Unknown accounts that may have posts under their Bluesky DID."""
    traces: pl.Expr
    """Whether an unreadable record looks like one of these posts."""


def plan(results: Where, ids: Sequence[Request], authors: Sequence[Request]) -> Plan:
    # Delete rows match too: a request made twice is not for something unknown.
    rows = _with_todays_keys(TableReader(results).rows().filter(pl.col("kind") != "rejected"))
    stored = rows.filter(kind="post")
    by_id, by_author = _posts_named(rows, ids), _accounts_named(rows, authors)
    accounts = _accounts(by_author, authors)
    of_accounts: list[Row] = [
        {"key": make_key(on, f"account:{name}"), "platform": on, "author": name}
        for on, name in accounts
    ]
    asked = pl.LazyFrame([*by_id.select("key").to_dicts(), *of_accounts], pl.Schema(SCHEMA))
    meant = among_rows(stored, Visibility(stored, asked.select(DELETION_COLUMNS)).deleted, "semi")
    columns = ["key", "platform", "server", "id", "row", "is_old", pl.col("text").str.head(40)]
    posts = meant.select(columns).collect(engine="streaming")
    hidden = _tombstones(stored, posts) + of_accounts
    names = [name for entry in ids for name in id_spellings(entry.value)]
    names += [name for entry in authors for name in author_spellings(entry.value)]
    names += [name for _, name in accounts]
    return Plan(
        posts=posts.select("key", "row"),
        accounts=accounts,
        deletions=[row | {"kind": "delete", "source": FORGET} for row in hidden],
        unknown=_unknown(ids, by_id) + _unknown(authors, by_author),
        spared=_spared(stored, posts, ids, authors),
        handles=_handles(stored, authors, by_author),
        traces=has_trace(names, [*posts["id"], *posts["text"]]),
    )


def _with_todays_keys(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Release 0.1 took a row number for a key. Forgetting that would take other files' posts."""

    def as_replayed(columns: Row) -> str | None:
        post = FileKeys(note=lambda _: None).scoped(Post(**columns))
        return post.key if isinstance(post, Post) else None

    posts = rows.filter(kind="post")
    content = pl.struct("key", "id", "author", "created_at", "text", "images")
    old = posts.filter(_IS_OLD).select(
        ROW, post_identity(posts), "processed_at", key=content.map_elements(as_replayed, pl.String)
    )
    first_key = pl.first("key").over("post", order_by="processed_at")
    keys = old.collect(engine="streaming").select("row", first_key).unique("row")
    key = ROW.replace_strict(keys["row"], keys["key"], default=pl.col("key"))
    return rows.with_columns(ROW, is_old=_IS_OLD, key=key if len(keys) else "key")


def _posts_named(rows: pl.LazyFrame, entries: Sequence[Request]) -> pl.DataFrame:
    found = _match(rows, entries, id_spellings, POST_NAMES)
    # One post can have two keys, if it came both with its link and without.
    writer = pl.struct("platform", "author", pl.when(IS_SCOPED).then("key"))
    if (shared := _ambiguous(found.remove(MAY_BE_TWEET), pl.col("key"), writer)) is not None:
        raise StreamError(
            f"Different posts have the id {shared['entry'][0]}. Give --platform, or a post's "
            f"key: {', '.join(shared['key'].unique().sort().head(3))}."
        )
    return found


def _accounts_named(rows: pl.LazyFrame, entries: Sequence[Request]) -> pl.DataFrame:
    found = _match(rows, entries, author_spellings, [AUTHOR, DID])
    # A link to a profile on X does not mean a namesake elsewhere.
    linked = pl.col("entry").map_elements(lambda value: account(value)[0], pl.String)
    found = found.remove(
        pl.col("on").is_null(), linked != pl.col("platform"), ~AUTHOR.str.contains("://")
    )
    if (shared := _ambiguous(found, pl.col("platform"))) is not None:
        platforms = shared["platform"].fill_null("no platform").unique().sort()
        raise StreamError(
            f"{shared['entry'][0]} has posts on {' and '.join(platforms)}, and may be "
            "different people there. Give --platform."
        )
    return found


def _ambiguous(found: pl.DataFrame, *differing: pl.Expr) -> pl.DataFrame | None:
    """The posts of the first entry whose posts differ in all of these."""
    posts = found.filter(kind="post")
    shared = posts.filter(each.n_unique().over("entry", "on") > 1 for each in differing)
    return shared.filter(entry=shared["entry"][0]) if len(shared) else None


def _accounts(found: pl.DataFrame, entries: Sequence[Request]) -> list[tuple[str | None, str]]:
    # Bluesky's live stream knows an account only by its DID, whatever handle was asked for.
    names = pl.concat([found.select("platform", name=n) for n in (pl.col("author"), DID)])
    accounts, known = names.drop_nulls("name").unique().sort(pl.all()).rows(), set(found["entry"])
    for entry in entries:
        linked, name = account(entry.value)
        if (platform := entry.platform or linked) and entry.value not in known:
            accounts.append((platform, name))
    return list(dict.fromkeys(accounts))


def _tombstones(stored: pl.LazyFrame, posts: pl.DataFrame) -> list[Row]:
    """Delete rows that keep the posts out. They name no id that may be another post's."""
    others = stored.filter(
        is_among(pl.col("id"), posts["id"]), ~is_among(pl.col("key"), posts["key"])
    )
    shared = others.select("platform", "id", shared=True).unique().collect(engine="streaming")
    is_safe = pl.col("shared").is_null() & ~(IS_RUINED | IS_ROUNDED | IS_SCOPED)
    # Beside a scoped key an id hides nothing. It tells the hand-off which key 0.1 had sent.
    id = pl.when(is_safe | pl.col("is_old")).then("id")
    both = posts.join(shared, on=["platform", "id"], how="left", nulls_equal=True)
    return both.select("key", "platform", "server", id).unique().to_dicts()


def _match(
    rows: pl.LazyFrame,
    entries: Sequence[Request],
    spellings: Callable[[str], list[str]],
    names: list[pl.Expr],
) -> pl.DataFrame:
    """The rows that have an entry as one of these names, each with that `entry`."""
    spelled = [(one.value, one.platform, name) for one in entries for name in spellings(one.value)]
    asked = pl.DataFrame(spelled, dict.fromkeys(("entry", "on", "name"), pl.String), orient="row")
    rows = rows if entries else rows.clear()
    named = (
        rows.filter(is_among(name, asked["name"])).select(*_COLUMNS, name=name) for name in names
    )
    same_platform = pl.col("platform").str.to_lowercase() == pl.col("on").str.to_lowercase()
    matches = pl.concat(named).join(asked.lazy(), on="name")
    return matches.filter(pl.col("on").is_null() | same_platform).collect(engine="streaming")


def _unknown(entries: Sequence[Request], found: pl.DataFrame) -> list[str]:
    known = set(found["entry"])
    return list(dict.fromkeys(entry.value for entry in entries if entry.value not in known))


def _spared(
    stored: pl.LazyFrame, erased: pl.DataFrame, ids: Sequence[Request], authors: Sequence[Request]
) -> list[str]:
    def anywhere(entries: Sequence[Request]) -> list[Request]:
        return [Request(entry.value) for entry in entries if entry.platform]

    rows = among_rows(stored.filter(pl.col("platform").is_null()), erased["row"], "anti")
    by_id = _match(rows, anywhere(ids), id_spellings, POST_NAMES)
    by_author = _match(rows, anywhere(authors), author_spellings, [AUTHOR])
    return sorted({*by_id["entry"], *by_author["entry"]})


def _handles(stored: pl.LazyFrame, authors: Sequence[Request], found: pl.DataFrame) -> list[str]:
    asked = [one for one in authors if (one.platform or "bluesky").lower() == "bluesky"]
    names = (account(value)[1] for value in _unknown(asked, found))
    handles = list(filter(_BLUESKY_HANDLE.fullmatch, names))
    by_did = stored.filter(pl.col("author").str.starts_with("did:")).select("key").head(1)
    return handles if handles and len(by_did.collect()) else []
