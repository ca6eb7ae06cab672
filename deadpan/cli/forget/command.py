"""`deadpan forget`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from deadpan.cli import options
from deadpan.cli.forget import erasure, request
from deadpan.errors import SettingsError, StreamError
from deadpan.inputs.lists import collect
from deadpan.printable import counted
from deadpan.terminal import say

_LISTED = 10


def forget(
    results: options.Results,
    author: Annotated[
        list[str] | None, Option(metavar="NAME", help="An account: its posts, now and in future.")
    ] = None,
    post: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="A post's id, key or link.")
    ] = None,
    authors: Annotated[Path | None, Option(metavar="FILE", help="A list of accounts.")] = None,
    ids: Annotated[
        Path | None, Option(metavar="FILE", help="A list of ids, keys or links.")
    ] = None,
    platform: options.Platform = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    if not (author or post or authors or ids):
        raise SettingsError("Say what to forget, with --author, --id, --authors or --ids.")
    plan = request.plan(
        results, collect("id", post, ids, platform), collect("author", author, authors, platform)
    )
    _say_what_stays(plan)
    posts = counted(plan.posts["key"].n_unique(), "post")
    accounts = counted(len(plan.accounts), "account")
    if dry_run:
        say(f"Would erase {posts}" + (f", and hide {accounts} for good." if plan.accounts else "."))
    elif remains := erasure.forget(results, plan):
        raise StreamError(
            f"Hid {posts}, but some are in files that are not committed: {_listed(remains)}. "
            "Upkeep removes them within two days, or `deadpan compact --erase-now` does at once."
        )
    elif plan.deletions:
        say(f"Erased {posts}. Only the ids and account names stay, to keep them out.")
        if plan.accounts:
            say(f"Later posts of {accounts} will be hidden as they arrive.")
    else:
        hint = " To keep an account's later posts out, give --platform."
        say("Nothing was left to erase." + (hint if author or authors else ""))
    if plan.handles:
        raise StreamError(
            f"Any live Bluesky posts of {_listed(plan.handles)} stay, since those name their "
            "author by DID alone. Give the account's did:plc:… as the author."
        )


def _say_what_stays(plan: request.Plan) -> None:
    if plan.unknown:
        say(f"No stored post matches {_listed(plan.unknown)}.")
    if any(re.fullmatch(r"\d{15}00+", value) for value in plan.unknown):
        say("A long id that ends in zeros was probably rounded by a spreadsheet.")
    if plan.spared:
        say(
            f"Posts of {_listed(plan.spared)} that state no platform stay. "
            "To erase them too, repeat this without --platform."
        )


def _listed(names: list[str]) -> str:
    more = len(names) - _LISTED
    return ", ".join(names[:_LISTED]) + (f" and {more:,} more" if more > 0 else "")
