"""Taking posts out of the Parquet files, beside a run that goes on writing."""

from datetime import UTC, datetime

from deltalake.exceptions import DeltaError
from pyarrow import ArrowInvalid

from deadpan.errors import StreamError
from deadpan.store.forget.request import Plan
from deadpan.store.location import Where
from deadpan.store.parquet import opened
from deadpan.store.rewriting import COMPRESSED, PATIENT, post_predicates, rewrite
from deadpan.store.table import ResultTable, brief


def forget(results: Where, plan: Plan) -> list[str]:
    """Hide the posts, then erase them. Returns, in words, the places that still hold any.

    Running it again finishes one that was cut short.
    """
    if not plan.deletions:
        return []
    table = ResultTable(results)
    table.append(plan.deletions)
    hidden_at = datetime.now(UTC)
    remains = []
    for day, keys in plan.posts.group_by("day").agg("key").sort("day").iter_rows():
        try:
            for predicate in post_predicates(day, keys, hidden_at):
                _erase(table, predicate)
        except (OSError, DeltaError) as error:
            remains.append(f"the files of {day} ({brief(error)})")
    try:
        table.refresh()
        # Not `full`: that would also take the files that a writer is about to commit.
        table.delta.vacuum(
            retention_hours=0,
            enforce_retention_duration=False,
            dry_run=False,
            commit_properties=PATIENT,
        )
    except (OSError, DeltaError) as error:
        raise StreamError(f"The posts are hidden, but their old files remain: {error}") from None
    strays = _strays(table, {row["key"] for row in plan.deletions})
    return remains + [f"{path}, which is not committed" for path in strays]


def _erase(table: ResultTable, predicate: str) -> None:
    rewrite(table, lambda: table.delta.delete(predicate, COMPRESSED, commit_properties=PATIENT))


def _strays(table: ResultTable, keys: set[str]) -> list[str]:
    """Files outside the table that hold these posts: left by a crash, or about to be committed."""
    files = table.files
    days = [f"kind=post/{day}" for day in files.children("kind=post") if day.startswith("day=")]
    stored = {f"{day}/{name}" for day in days for name in files.children(day)}
    table.refresh()
    unused = stored - {file.name for file in table.data_files()}
    return sorted(files.uri(name) for name in unused if _holds(table, name, keys))


def _holds(table: ResultTable, name: str, keys: set[str]) -> bool:
    try:
        with opened(table.files, name) as file:
            return not keys.isdisjoint(file.read(["key"], use_threads=False)["key"].to_pylist())
    except (OSError, ArrowInvalid):  # Gone, or still being written.
        return False
