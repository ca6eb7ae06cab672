"""Taking posts out of the Parquet files, beside a run that goes on writing."""

from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet as pq
from deltalake.exceptions import DeltaError
from pyarrow import ArrowInvalid

from deadpan.analytics.forget.request import Plan
from deadpan.streaming.errors import StreamError
from deadpan.streaming.results.rewriting import COMPRESSED, post_predicates, rewrite
from deadpan.streaming.results.table import ResultTable


def forget(results: Path, plan: Plan) -> list[str]:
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
            remains.append(f"the files of {day} ({str(error)[:200]})")
    try:
        table.refresh()
        # Not `full`: that would also take the files that a writer is about to commit.
        table.delta.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    except (OSError, DeltaError) as error:
        raise StreamError(f"The posts are hidden, but their old files remain: {error}") from None
    strays = _strays(table, {row["key"] for row in plan.deletions})
    return remains + [f"{path}, which is not committed" for path in strays]


def _erase(table: ResultTable, predicate: str) -> None:
    rewrite(table, lambda: table.delta.delete(predicate, COMPRESSED))


def _strays(table: ResultTable, keys: set[str]) -> list[Path]:
    """Files outside the table that hold these posts: left by a crash, or about to be committed."""
    on_disk = list(table.folder.glob("kind=post/*/*.parquet"))
    table.refresh()
    live = {Path(uri).name for uri in table.delta.file_uris()}
    return sorted(path for path in on_disk if path.name not in live and _holds(path, keys))


def _holds(path: Path, keys: set[str]) -> bool:
    try:
        return not keys.isdisjoint(pq.read_table(path, columns=["key"])["key"].to_pylist())
    except (OSError, ArrowInvalid):  # Gone, or still being written.
        return False
