"""The filtered stream sends only what matches rules stored at X. Each watch becomes one."""

import re

import httpx

from deadpan.errors import StreamError
from deadpan.inputs.formats.values import Json, objects_at, text_at
from deadpan.streaming.bridges.connection import Note, peek
from deadpan.streaming.selection.watch import Term, Watch

_PATH = "/2/tweets/search/stream/rules"
_OUR_TAG = "deadpan:"


def to_rule(watch: Watch) -> str:
    wanted = [operator for term in watch.wanted for operator in _operators(term)]
    if not wanted:
        raise StreamError(
            f"X cannot stream the watch {watch.name}: it needs a word, a hashtag or an X handle."
        )
    languages = [operator for term in watch.languages for operator in _operators(term)]
    excluded = [f"-{operator}" for term in watch.excluded for operator in _operators(term)]
    either = [f"({' OR '.join(g)})" if len(g) > 1 else g[0] for g in (wanted, languages) if g]
    return " ".join(either + excluded)


def _operators(term: Term) -> list[str]:
    if term.kind == "language":
        return [f"lang:{term.text}"]
    if term.kind == "handle":  # Other platforms' handles cannot occur on X.
        is_on_x = re.fullmatch(r"\w{1,15}", term.text, re.ASCII)
        return [f"@{term.text}", f"from:{term.text}"] if is_on_x else []
    if term.kind == "hashtag" and not re.search(r'[():"\\]', term.spelling):
        return [f"#{term.spelling}"]
    # In quotes, a term is never read as one of X's operators.
    return ['"{}"'.format(re.sub(r'["\\]', " ", term.spelling))]


async def set_rules(client: httpx.AsyncClient, wanted: dict[str, str], note: Note) -> None:
    """Make deadpan's rules those in `wanted`, from rule to watch name. Others are left alone.

    With nothing wanted, the stream runs on whatever rules it has.
    """
    stored = await _stored_rules(client)
    if not wanted:
        if not stored:
            raise StreamError("This X app has no stream rules. Give at least one --watch.")
        note(f"Using the rules stored at X: {'; '.join(text_at(r, 'value') for r in stored)}")
        return
    ours = [rule for rule in stored if text_at(rule, "tag").startswith(_OUR_TAG)]
    if stale := [rule for rule in ours if text_at(rule, "value") not in wanted]:
        await _change(client, {"delete": {"ids": [rule.get("id") for rule in stale]}})
        note(f"Removed rules at X: {'; '.join(text_at(rule, 'value') for rule in stale)}")
    if missing := sorted(wanted.keys() - {text_at(rule, "value") for rule in stored}):
        await _change(client, {"add": [{"value": v, "tag": _OUR_TAG + wanted[v]} for v in missing]})
        note(f"Added rules at X: {'; '.join(missing)}")


async def _stored_rules(client: httpx.AsyncClient) -> list[Json]:
    rules: list[Json] = []
    query: dict[str, str] = {}
    while True:
        page = peek((await client.get(_PATH, params=query)).content)
        rules += objects_at(page, "data")
        if not (next_page := text_at(page, "meta", "next_token")):
            return rules
        query = {"pagination_token": next_page}


async def _change(client: httpx.AsyncClient, change: Json) -> None:
    answer = peek((await client.post(_PATH, json=change)).content)
    if errors := objects_at(answer, "errors"):  # These come with a status of success.
        raise StreamError(f"X did not accept a rule: {describe_error(errors[0])}")


def describe_error(error: Json) -> str:
    parts = (error.get(name) for name in ("title", "value", "detail", "details", "message"))
    return ": ".join(" ".join(map(str, p)) if isinstance(p, list) else str(p) for p in parts if p)
