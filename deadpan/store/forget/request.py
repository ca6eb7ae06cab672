"""Working out which stored posts a request means. Erasure is final, so doubt is an error."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from deadpan.errors import StreamError
from deadpan.records import make_key
from deadpan.store.forget.lists import Entry
from deadpan.store.location import Where
from deadpan.store.schema import Row
from deadpan.store.view import raw_rows

_X = r"(?:https?://)?(?:\w+\.)?(?:x|twitter)\.com"
_X_POST = re.compile(rf"{_X}/[\w/]+?/status(?:es)?/(\d+)", re.IGNORECASE)
_PROFILE = re.compile(rf"(?:{_X}|(?:https?://)?bsky\.app/profile)/([^/?#]+)", re.IGNORECASE)
_MASTODON_PROFILE = re.compile(r"https?://([^/]+)/@([^/@?#]+)")
_COLUMNS = ("kind", "key", "platform", "id", "author", "day")
_AUTHOR = pl.col("author").str.to_lowercase().str.strip_prefix("@")


@dataclass(frozen=True)
class Plan:
    posts: pl.DataFrame
    """The `key` and `day` of every stored row to erase, reposts included."""
    accounts: list[tuple[str | None, str]]
    deletions: list[Row]
    """The rows that will hide them, for good."""
    unknown: list[str]


def plan(results: Where, ids: Sequence[Entry], authors: Sequence[Entry]) -> Plan:
    # Delete rows match too: a request made twice is not for something unknown.
    rows = raw_rows(results).filter(pl.col("kind") != "rejected")
    by_id, unknown_ids = _by_id(rows, ids)
    accounts, unknown_authors = _accounts(rows, authors)
    matches = pl.concat([by_id, _by_account(rows, accounts)])
    stored = rows.filter(pl.col("kind") == "post")
    originals = _with_safe_ids(stored, matches)
    reposts = stored.join(
        originals.lazy().select("platform", repost_of="id").drop_nulls("repost_of"),
        on=["platform", "repost_of"],
        how="semi",
        nulls_equal=True,
    )
    repost_keys = reposts.select("key", "platform").collect(engine="streaming")
    gone = pl.concat([originals, repost_keys], how="diagonal").unique("key", keep="first")
    hidden = pl.concat(
        [
            gone,
            pl.DataFrame(
                [(make_key(on, f"account:{name}"), on, name) for on, name in accounts],
                dict.fromkeys(("key", "platform", "author"), pl.String),
                orient="row",
            ),
        ],
        how="diagonal",
    )
    posts = stored.filter(pl.col("key").is_in(gone["key"].to_list())).select("key", "day")
    return Plan(
        posts=posts.unique().collect(engine="streaming"),
        accounts=accounts,
        deletions=hidden.with_columns(kind=pl.lit("delete"), source=pl.lit("forget")).to_dicts(),
        unknown=unknown_ids + unknown_authors,
    )


def _by_id(rows: pl.LazyFrame, entries: Sequence[Entry]) -> tuple[pl.DataFrame, list[str]]:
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
    rows: pl.LazyFrame, entries: Sequence[Entry]
) -> tuple[list[tuple[str | None, str]], list[str]]:
    asked = _asked([(entry, name) for entry in entries for name in _author_spellings(entry.value)])
    found = _match(rows, asked, [_AUTHOR, _did("id")])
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
    names = pl.concat([found.select("platform", name=n) for n in (pl.col("author"), _did("id"))])
    accounts = dict.fromkeys(names.drop_nulls("name").unique().sort("platform", "name").rows())
    unknown = _unknown(entries, found)
    missing = set(unknown)
    for entry in entries:
        if entry.platform and entry.value in missing:
            accounts[entry.platform, _author_spellings(entry.value)[0]] = None
    return list(accounts), unknown


def _by_account(rows: pl.LazyFrame, accounts: list[tuple[str | None, str]]) -> pl.DataFrame:
    asked = _asked([(Entry(name, on), name.lower().removeprefix("@")) for on, name in accounts])
    posts = rows.filter(pl.col("kind") == "post")
    return _match(posts, asked, [_AUTHOR, _did("id"), _did("repost_of")]).select(_COLUMNS)


def _with_safe_ids(stored: pl.LazyFrame, matches: pl.DataFrame) -> pl.DataFrame:
    """Key, platform and id, but no id that other posts have or that a spreadsheet has ruined.

    A delete row hides posts by their id as well, so such an id would take them with it.
    """
    matches = matches.filter((pl.col("kind") == "post") | pl.col("id").is_not_null())
    others = stored.filter(
        pl.col("id").is_in(matches["id"].drop_nulls().to_list()),
        ~pl.col("key").is_in(matches["key"].to_list()),
    )
    shared = others.select("platform", "id", shared=True).unique().collect(engine="streaming")
    ruined = pl.col("id").str.contains(r"[eE]\+\d+$|^\d{15}0+$") & ~pl.col("key").str.contains(
        pl.col("id"), literal=True
    )
    return matches.join(shared, on=["platform", "id"], how="left", nulls_equal=True).select(
        "key", "platform", id=pl.when(pl.col("shared").is_null() & ~ruined).then("id")
    )


def _asked(spellings: list[tuple[Entry, str]]) -> pl.DataFrame:
    rows = [(entry.value, entry.platform, name) for entry, name in spellings]
    return pl.DataFrame(rows, dict.fromkeys(("entry", "on", "name"), pl.String), orient="row")


def _match(rows: pl.LazyFrame, asked: pl.DataFrame, names: list[pl.Expr]) -> pl.DataFrame:
    if asked.is_empty():
        rows = rows.clear()
    wanted = asked["name"].to_list()
    same_platform = pl.col("platform").str.to_lowercase() == pl.col("on").str.to_lowercase()
    matches = [
        rows.filter(name.is_in(wanted)).select(*_COLUMNS, name=name).join(asked.lazy(), on="name")
        for name in names
    ]
    on_platform = pl.concat(matches).filter(pl.col("on").is_null() | same_platform)
    return on_platform.collect(engine="streaming")


def _unknown(entries: Sequence[Entry], found: pl.DataFrame) -> list[str]:
    known = set(found["entry"])
    return list(dict.fromkeys(entry.value for entry in entries if entry.value not in known))


def _did(column: str) -> pl.Expr:
    return pl.col(column).str.extract("^at://([^/]+)").str.to_lowercase()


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
