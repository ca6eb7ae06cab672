"""Working out which stored posts a request means. Erasure is final, so doubt is an error."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from deadpan.errors import StreamError
from deadpan.records import make_key
from deadpan.store.deletions import DELETION_COLUMNS, FORGET
from deadpan.store.identity import IS_RUINED, ROW, did, is_among
from deadpan.store.location import Where
from deadpan.store.reader import TableReader
from deadpan.store.schema import SCHEMA, Row
from deadpan.store.view import deleted_posts

_X = r"(?:https?://)?(?:\w+\.)?(?:x|twitter)\.com"
_X_POST = re.compile(rf"{_X}/[\w/]+?/status(?:es)?/(\d+)", re.IGNORECASE)
_PROFILE = re.compile(rf"(?:{_X}|(?:https?://)?bsky\.app/profile)/([^/?#]+)", re.IGNORECASE)
_MASTODON_PROFILE = re.compile(r"https?://([^/]+)/@([^/@?#]+)")
_COLUMNS = ("kind", "key", "platform", "id", "author")
_AUTHOR = pl.col("author").str.to_lowercase().str.strip_prefix("@")
_DID = did("id").str.to_lowercase()
_TELLING = 12
"""A post's id or words are sought in unreadable records only if they are at least this long."""


@dataclass(frozen=True)
class Request:
    """One id or author to forget."""

    value: str
    platform: str | None = None


@dataclass(frozen=True)
class Plan:
    posts: pl.DataFrame
    """The `key` and `row` of every stored row to erase, reposts included."""
    accounts: list[tuple[str | None, str]]
    deletions: list[Row]
    """The rows that will hide them, for good."""
    unknown: list[str]
    traces: list[str]
    """In lower case, what gives away an unreadable record as one of these posts."""


def plan(results: Where, ids: Sequence[Request], authors: Sequence[Request]) -> Plan:
    table = TableReader(results)
    # Delete rows match too: a request made twice is not for something unknown.
    rows = table.rows().filter(pl.col("kind") != "rejected")
    by_id, unknown_ids = _by_id(rows, ids)
    accounts, unknown_authors = _accounts(rows, authors)
    of_accounts: list[Row] = [
        {"key": make_key(on, f"account:{name}"), "platform": on, "author": name}
        for on, name in accounts
    ]
    types = {name: pl.Schema(SCHEMA)[name] for name in DELETION_COLUMNS}
    asked = pl.DataFrame([*by_id.select("key").to_dicts(), *of_accounts], types)
    columns = ["key", "platform", "server", "id", pl.col("text").str.head(40), ROW]
    posts = deleted_posts(table, asked).select(columns).collect(engine="streaming")
    hidden = _tombstones(rows.filter(kind="post"), posts) + of_accounts
    names = [name for entry in ids for name in _id_spellings(entry.value)]
    names += [name for entry in authors for name in _author_spellings(entry.value)]
    names += [name for _, name in accounts]
    names += [said for said in [*posts["id"], *posts["text"]] if said and len(said) >= _TELLING]
    return Plan(
        posts=posts.select("key", "row"),
        accounts=accounts,
        deletions=[row | {"kind": "delete", "source": FORGET} for row in hidden],
        unknown=unknown_ids + unknown_authors,
        traces=list({form.lower() for name in names for form in (name, json.dumps(name)[1:-1])}),
    )


def _by_id(rows: pl.LazyFrame, entries: Sequence[Request]) -> tuple[pl.DataFrame, list[str]]:
    asked = _asked([(entry, name) for entry in entries for name in _id_spellings(entry.value)])
    found = _match(rows, asked, [pl.col("key"), pl.col("id"), pl.col("url")])
    posts = found.filter(pl.col("kind") == "post")
    shared = posts.filter(
        pl.col("key").n_unique().over("entry", "on") > 1,
        pl.struct("platform", "author").n_unique().over("entry", "on") > 1,
    )
    if not shared.is_empty():
        entry = shared["entry"][0]
        keys = ", ".join(shared.filter(pl.col("entry") == entry)["key"].unique().sort().head(3))
        raise StreamError(
            f"Different posts have the id {entry}. Give --platform, or a post's key: {keys}."
        )
    return found.select(_COLUMNS), _unknown(entries, found)


def _accounts(
    rows: pl.LazyFrame, entries: Sequence[Request]
) -> tuple[list[tuple[str | None, str]], list[str]]:
    asked = _asked([(entry, name) for entry in entries for name in _author_spellings(entry.value)])
    found = _match(rows, asked, [_AUTHOR, _DID])
    posts = found.filter(pl.col("kind") == "post")
    shared = posts.filter(pl.col("platform").n_unique().over("entry", "on") > 1)
    if not shared.is_empty():
        entry = shared["entry"][0]
        platforms = shared.filter(pl.col("entry") == entry)["platform"].fill_null("no platform")
        raise StreamError(
            f"{entry} has posts on {' and '.join(platforms.unique().sort())}, and may be "
            "different people there. Give --platform."
        )
    # Bluesky's live stream knows an account only by its DID, whatever handle was asked for.
    names = pl.concat([found.select("platform", name=n) for n in (pl.col("author"), _DID)])
    accounts = dict.fromkeys(names.drop_nulls("name").unique().sort("platform", "name").rows())
    unknown = _unknown(entries, found)
    missing = set(unknown)
    for entry in entries:
        if entry.platform and entry.value in missing:
            accounts[entry.platform, _author_spellings(entry.value)[0]] = None
    return list(accounts), unknown


def _tombstones(stored: pl.LazyFrame, posts: pl.DataFrame) -> list[Row]:
    """Delete rows that keep the posts out. They name no key or id that may be another post's."""
    is_alike = pl.any_horizontal(is_among(pl.col(n), posts[n]) for n in ("key", "id"))
    others = stored.filter(is_alike, ~ROW.is_in(posts["row"].implode()))
    shared = others.select("key", "platform", "id", shared=True).collect(engine="streaming")
    is_scoped = pl.col("key").str.starts_with(pl.col("id") + "#")
    is_rounded = pl.col("id").str.contains(r"^\d{15}0+$") & ~pl.col("key").str.contains(
        pl.col("id"), literal=True
    )
    is_safe = pl.col("shared").is_null() & ~(IS_RUINED | is_rounded | is_scoped)
    return (
        posts.join(shared, on="key", how="anti")
        .join(shared.drop("key"), on=["platform", "id"], how="left", nulls_equal=True)
        .select("key", "platform", "server", id=pl.when(is_safe).then("id"))
        .unique()
        .to_dicts()
    )


def _asked(spellings: list[tuple[Request, str]]) -> pl.DataFrame:
    rows = [(entry.value, entry.platform, name) for entry, name in spellings]
    return pl.DataFrame(rows, dict.fromkeys(("entry", "on", "name"), pl.String), orient="row")


def _match(rows: pl.LazyFrame, asked: pl.DataFrame, names: list[pl.Expr]) -> pl.DataFrame:
    if asked.is_empty():
        rows = rows.clear()
    same_platform = pl.col("platform").str.to_lowercase() == pl.col("on").str.to_lowercase()
    matches = [
        rows.filter(is_among(name, asked["name"]))
        .select(*_COLUMNS, name=name)
        .join(asked.lazy(), on="name")
        for name in names
    ]
    on_platform = pl.concat(matches).filter(pl.col("on").is_null() | same_platform)
    return on_platform.collect(engine="streaming")


def _unknown(entries: Sequence[Request], found: pl.DataFrame) -> list[str]:
    known = set(found["entry"])
    return list(dict.fromkeys(entry.value for entry in entries if entry.value not in known))


def _id_spellings(value: str) -> list[str]:
    if match := _X_POST.match(value):
        return [value, make_key("x", match[1])]
    if value.startswith(("https://", "http://")):
        return [value, re.split("[?#]", value)[0].rstrip("/")]
    return [value]


def _author_spellings(value: str) -> list[str]:
    name = unicodedata.normalize("NFC", value).lower()
    if match := _PROFILE.match(name):
        return [match[1].removeprefix("@"), name]
    if match := _MASTODON_PROFILE.match(name):
        return [f"{match[2]}@{match[1]}", name]
    return [name.removeprefix("@"), value.lower().removeprefix("@")]
